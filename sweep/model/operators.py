"""The operators that a stored graph may call. Each only computes tensors from tensors.

A graph is read from a file that anyone may have written. So what is not allowed here never runs:
nothing outside ATen, and none of ATen's operators for files, printing, raw memory or chance.
"""

from functools import cache

import torch
from torch._ops import OpOverload, OpOverloadPacket

# All that torch tags as pointwise are allowed too, and so is the in-place form of each.
_BY_KIND = {
    "layers": """
        linear bilinear embedding embedding_bag conv1d conv2d conv3d convolution conv_transpose1d
        conv_transpose2d conv_transpose3d scaled_dot_product_attention gru lstm rnn_tanh rnn_relu
        gru_cell lstm_cell rnn_tanh_cell rnn_relu_cell batch_norm layer_norm group_norm
        instance_norm rms_norm _weight_norm dropout feature_dropout alpha_dropout
        feature_alpha_dropout""",
    "pooling": """
        avg_pool1d avg_pool2d avg_pool3d max_pool1d max_pool2d max_pool3d adaptive_avg_pool1d
        adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool1d adaptive_max_pool2d
        adaptive_max_pool3d upsample_nearest1d upsample_nearest2d upsample_linear1d
        upsample_bilinear2d pixel_shuffle pixel_unshuffle im2col""",
    "activations": """
        relu relu6 leaky_relu prelu rrelu elu selu celu gelu glu silu mish softplus softshrink
        hardshrink hardtanh hardsigmoid hardswish log_sigmoid threshold softmax log_softmax
        special_softmax special_log_softmax special_expit special_logit special_erf special_ndtr""",
    "arithmetic": """
        absolute negative subtract multiply divide true_divide floor_divide rsub square clip
        arctan arctan2 arcsin arccos arcsinh arctanh fmax fmin heaviside where masked_fill
        isfinite isclose isin greater greater_equal less less_equal not_equal __and__ __or__
        __xor__ __iand__ __ior__ __ixor__ bucketize searchsorted one_hot""",
    "products": """
        matmul mm bmm mv dot inner outer addmm addmv baddbmm einsum tensordot kron cdist
        cosine_similarity pairwise_distance linalg_matmul linalg_vecdot linalg_cross
        linalg_matrix_exp linalg_inv linalg_solve linalg_solve_triangular
        linalg_householder_product fft_fft fft_ifft fft_rfft fft_irfft fft_fft2 fft_fftn real imag
        view_as_real view_as_complex complex conj vdot""",
    "reductions": """
        sum nansum mean nanmean prod std var std_mean var_mean median quantile max min amax amin
        aminmax argmax argmin all any count_nonzero logsumexp norm linalg_norm linalg_vector_norm
        linalg_matrix_norm renorm cumsum cumprod cummax cummin logcumsumexp diff sort argsort topk
        kthvalue trace _is_all_true""",
    "shapes": """
        view view_as reshape reshape_as flatten unflatten ravel squeeze unsqueeze expand expand_as
        broadcast_to broadcast_tensors atleast_1d atleast_2d permute transpose swapaxes swapdims
        movedim moveaxis t mT numpy_T contiguous cat concat concatenate stack hstack vstack
        column_stack split split_with_sizes tensor_split chunk unsafe_chunk unbind repeat
        repeat_interleave tile flip roll pad constant_pad_nd unfold tril triu diag diag_embed
        diagonal block_diag mH meshgrid""",
    "indexing": """
        select slice narrow index index_select index_put index_add index_copy index_fill gather
        take take_along_dim scatter scatter_add scatter_reduce""",
    "new tensors": """
        alias detach clone copy to _to_copy type_as fill fill_diagonal_ zero zeros zeros_like
        new_zeros ones ones_like new_ones full full_like new_full scalar_tensor arange linspace
        logspace eye tril_indices triu_indices""",
}
_ALLOWED = frozenset(name for names in _BY_KIND.values() for name in names.split())

# What an operator may be given, beside tensors and what JSON can hold.
CONSTANTS: dict[str, object] = {
    str(constant).removeprefix("torch."): constant
    for constant in (
        *(torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64),
        *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
        *(torch.contiguous_format, torch.preserve_format, torch.strided, torch.device("cpu")),
        *(float("inf"), float("-inf"), float("nan")),
    )
}


@cache
def allowed_operator(full_name: str) -> OpOverload | None:
    """The operator with a name such as `add.Tensor`, or None if a graph may not call it."""
    name, _, overload = full_name.partition(".")
    overloads = getattr(torch.ops.aten, name, None)
    if not isinstance(overloads, OpOverloadPacket) or overload not in overloads.overloads():
        return None
    operator = getattr(overloads, overload)
    is_listed = name in _ALLOWED or name.removesuffix("_") in _ALLOWED
    is_random = torch.Tag.nondeterministic_seeded in operator.tags
    is_pointwise = torch.Tag.pointwise in operator.tags and not is_random
    return operator if is_listed or is_pointwise else None

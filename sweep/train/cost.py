"""What a trial will cost, before it starts."""

from itertools import pairwise


def bfloat16_pays(sizes: list[int], rows: int) -> bool:
    """A bfloat16 matmul is about four times as fast, but takes 10 us longer to start."""
    return rows * sum(a * b for a, b in pairwise(sizes)) > 1.2e6 * (len(sizes) - 1)

"""Keeps sweep's scikit-learn models out of the runs of a caller who has turned on autologging."""

import sys
from contextlib import AbstractContextManager, nullcontext


def without_autologging() -> AbstractContextManager[None]:
    """It pauses autologging on every thread, so it goes around the fits and no more."""
    if "mlflow" not in sys.modules:  # then nobody has turned it on
        return nullcontext()
    from mlflow.utils.autologging_utils import disable_autologging

    return disable_autologging()

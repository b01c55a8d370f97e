"""How scores are written for people."""

import math


def number(value: float | None) -> str:
    """About four significant digits, in plain notation where that is short."""
    if value is None:
        return "-"
    if not 1e-3 <= abs(value) < 1e9:
        return f"{value:.3g}"
    return f"{value:,.{min(4, max(0, 3 - math.floor(math.log10(abs(value)))))}f}"

"""What all plots share: their look, and their way into a page or a file."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from sweep.messages import printable

INK, MUTED, FAINT = "#1c2430", "#5d6877", "#e4e8ee"
BLUE, ORANGE, GREEN, GREY = "#2563c9", "#e07b1a", "#12805c", "#a9b2bf"
WIDTH = 10  # inches: the page's column
MOST_VECTOR_POINTS = 150  # more are drawn as one image, which keeps the page small
UNITS = ((1e9, "B"), (1e6, "M"), (1e3, "k"))
Style = dict[str, Any]
STYLE = {
    "text.parse_math": False,  # a column may be named `$a_b$`
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "font.size": 9,
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": GREY,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.wspace": 0.05,
    "figure.constrained_layout.hspace": 0.07,
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save within this. It ignores the user's own settings, and leaves them alone."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def panels(n: int, across: int, height: float, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    down = -(-n // across)
    figure = Figure((WIDTH, height * down))
    grid = list(figure.subplots(down, across, sharey=sharey, squeeze=False).flat)
    for spare in grid[n:]:
        spare.remove()
    return figure, grid[:n]


def label(text: object, longest: int = 30) -> str:
    shown = printable(text)
    return shown if len(shown) <= longest else shown[: longest - 1] + "…"


def plain_ticks(axis: Axis, log: bool = False, whole: bool = False) -> None:
    """Ticks as people write numbers. Call it once the data is drawn."""
    if log:
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    low, high = sorted(axis.get_view_interval())
    if log and high > 5 * low:
        steps = (1,) if high > 150 * low else (1, 3) if high > 20 * low else (1, 2, 5)
        axis.set_major_locator(LogLocator(subs=steps, numticks=6))
    else:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10], integer=whole))
    axis.set_minor_locator(NullLocator())
    largest = max(abs(low), abs(high))
    size, unit = next((pair for pair in UNITS if 10 <= largest / pair[0] < 10**4), (1, ""))
    noise = 0 if log else 1e-9 * (high - low)
    axis.set_major_formatter(lambda v, _: f"{v / size:,.7g}{unit}" if abs(v) > noise else "0")


def svg(figure: Figure) -> Markup:
    buffer = io.StringIO()
    blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    with matplotlib.rc_context({"svg.hashsalt": "sweep"}):  # the same page every time
        figure.savefig(buffer, format="svg", dpi=160, metadata=blank)
    drawn = buffer.getvalue()
    return Markup(drawn[drawn.index("<svg") :])


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=85)
    return buffer.getvalue()

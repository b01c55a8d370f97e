"""What all plots share: their look, and their way into a page or a file."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.image
import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from sweep.messages import readable

INK, MUTED, FAINT = "#1c2430", "#5d6877", "#e4e8ee"
BLUE, ORANGE, GREEN, GREY = "#2563c9", "#e07b1a", "#12805c", "#a9b2bf"
# Widths in inches. A phone's column is about 350 pixels wide, and text of 9 points must come to
# 10 pixels there. The style sheet puts as many panels in a row as the page has room for.
SMALL = 2.1  # two fill a phone's column
MEDIUM = 3.3  # three fill a laptop's column
LARGE = 4.2  # the most that a phone can show
WIDE = 8.8  # for laptops and paper only
SQUARE_HEIGHT = 3.1  # of a medium panel whose plot is about square
MOST_VECTOR_POINTS = 150  # more are drawn as one image, which keeps the page small
UNITS = ((1e9, "B"), (1e6, "M"), (1e3, "k"))
Style = dict[str, Any]
STYLE = {
    "text.parse_math": False,  # a column may be named `$a_b$`
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],  # each piece of text in an SVG repeats this list
    "figure.dpi": 100,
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
}


@dataclass(frozen=True)
class Panel:
    """One plot. Each is an image of its own, so that a narrow page can stack them."""

    axes: Axes
    description: str  # what it shows and its main figures, for those who cannot see it


@dataclass(frozen=True)
class Chart:
    """Panels that are shown together."""

    panels: list[Panel]
    note: str = ""  # what they leave out

    @property
    def key(self) -> list[tuple[str, str, str]]:
        """The name, symbol and colour of each labelled line, for one legend above all panels."""
        symbols = {"o": "●", "v": "▼", "*": "★", "s": "□", "D": "◇", "-": "━", "--": "╍"}
        found = {}
        for panel in self.panels:
            for line in panel.axes.lines:
                has_stroke = line.get_linestyle() != "None"
                shape = line.get_linestyle() if has_stroke else line.get_marker()
                if not (name := str(line.get_label())).startswith("_"):
                    found[name] = (name, symbols[str(shape)], str(line.get_color()))
        return list(found.values())


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save within this. It ignores the user's own settings, and leaves them alone."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def new_axes(width: float, height: float) -> Axes:
    figure = Figure((width, height))
    FigureCanvasAgg(figure)
    return figure.subplots()


def finished(axes: Axes, description: str) -> Panel:
    """Makes room for the labels once. A figure with a layout engine would at every save."""
    TightLayoutEngine(pad=0.4).execute(_figure(axes))
    return Panel(axes, description)


def _figure(axes: Axes) -> Figure:
    assert isinstance(axes.figure, Figure)
    return axes.figure


def plain_ticks(axis: Axis, log: bool = False, whole: bool = False, most: int = 5) -> None:
    """Ticks as people write numbers. Call it once the data is drawn."""
    if log:
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    low, high = sorted(axis.get_view_interval())
    if log and high > 5 * low:
        decades = np.log10(high / low)
        steps = next((each for each in ((1, 2, 5), (1, 3)) if len(each) * decades < most), (1,))
        axis.set_major_locator(LogLocator(subs=steps, numticks=most))
    else:
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole))
    axis.set_minor_locator(NullLocator())
    largest = max(abs(low), abs(high))
    size, unit = next((pair for pair in UNITS if 10 <= largest / pair[0] < 10**4), (1, ""))
    noise = 0 if log else 1e-9 * (high - low)
    axis.set_major_formatter(lambda v, _: readable(v / size, 7) + unit if abs(v) > noise else "0")


def svg(panel: Panel) -> Markup:
    buffer, figure = io.StringIO(), _figure(panel.axes)
    blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    # The salt makes the ids. They must be the same at every build, and differ between panels,
    # since a browser does not draw a shape that it finds first in a hidden panel.
    salt = f"{figure.get_figwidth()} {panel.description}"
    with matplotlib.rc_context({"svg.hashsalt": salt}):
        figure.savefig(buffer, format="svg", dpi=160, metadata=blank)
    drawn = buffer.getvalue().partition("<svg")[2]
    drawn = re.sub(r'<g id="[^"]*"', "<g", drawn)  # nothing refers to these, and they would repeat
    drawn = re.sub(r"\n *", " ", drawn)
    return Markup('<svg role="img" aria-label="{}"').format(panel.description) + Markup(drawn)


def png(panels: list[Panel]) -> bytes:
    """Side by side. They must be of one height."""
    images = []
    for panel in panels:
        surface = FigureCanvasAgg(_figure(panel.axes))
        surface.draw()
        images.append(np.asarray(surface.buffer_rgba()))
    buffer = io.BytesIO()
    matplotlib.image.imsave(buffer, np.hstack(images), format="png")
    return buffer.getvalue()

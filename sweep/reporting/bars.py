"""Bar charts. The page writes them as HTML, in which a long name can wrap."""

from collections.abc import Callable
from dataclasses import dataclass

from sweep.messages import counted
from sweep.reporting import canvas
from sweep.reporting.canvas import BLUE, INK, MUTED, Panel
from sweep.reporting.columns import Reliance
from sweep.reporting.names import shortened
from sweep.tracking.text import number

MOST_BARS = 20
LEAST_SHARE = 0.005  # a smaller one would be written as 0%
LONGEST_NAME = 100


@dataclass(frozen=True)
class Bar:
    name: str
    length: float  # from 0 to 1, which is the longest
    value: str


@dataclass(frozen=True)
class Bars:
    bars: list[Bar]  # longest first
    measure: str  # what a bar's length stands for
    note: str  # what is left out

    @property
    def description(self) -> str:
        values = "; ".join(f"{bar.name} {bar.value}" for bar in self.bars)
        return f"Bars of the {self.measure}: {values}."


def of_columns(reliance: Reliance, rows_name: str) -> Bars:
    bars = _bars(reliance.rises, number)
    n_columns = len(reliance.rises) + reliance.n_untested
    note = f"These {len(bars)} matter most, of the model's {n_columns:,} columns."
    measure = f"rise in {rows_name} {reliance.loss} when the column is shuffled"
    return Bars(bars, measure, note if len(bars) < n_columns else "")


def of_hyperparameters(shares: dict[str, float]) -> Bars:
    visible = {name: share for name, share in shares.items() if share >= LEAST_SHARE}
    bars = _bars(visible, "{:.0%}".format)
    n_left_out = len(shares) - len(bars)
    note = f"Not shown: {counted(n_left_out, 'hyperparameter')} that mattered less."
    return Bars(bars, "share of what the hyperparameters explain", note if n_left_out else "")


def _bars(values: dict[str, float], written: Callable[[float], str]) -> list[Bar]:
    """`values` are largest first. One below 0 is luck, and counts as 0."""
    names = shortened(list(values)[:MOST_BARS], LONGEST_NAME)
    sizes = [max(value, 0) for value in values.values()][:MOST_BARS]
    largest = max(sizes) or 1
    return [
        Bar(name, size / largest, written(size)) for name, size in zip(names, sizes, strict=True)
    ]


def drawn(chart: Bars) -> Panel:
    """For MLflow, which shows a run's plots as images."""
    bars, places = chart.bars, range(len(chart.bars))
    axes = canvas.new_axes(canvas.WIDE, 0.7 + 0.24 * len(bars))
    shapes = axes.barh(places, [bar.length for bar in bars], 0.68, color=BLUE)
    axes.bar_label(shapes, [bar.value for bar in bars], padding=4, color=MUTED)
    axes.set_yticks(places, shortened([bar.name for bar in bars], 40), color=INK)
    axes.set(xlabel=f"{chart.measure}\n{chart.note}".strip(), xticks=[], xlim=(0, 1.15))
    axes.set_ylim(len(bars) - 0.4, -0.6)
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines["bottom"].set_visible(False)
    return canvas.finished(axes, chart.description)

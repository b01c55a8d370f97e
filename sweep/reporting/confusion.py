"""Which classes the winner takes for which: the counts, and a drawing of them."""

from dataclasses import dataclass

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from sklearn.metrics import confusion_matrix

from sweep.messages import counted
from sweep.reporting import canvas
from sweep.reporting.canvas import BLUE, INK, Panel, Style
from sweep.reporting.names import shortened

MOST_CLASSES = 25  # the rarer ones share the last row and column
MOST_IN_A_PANEL = 4  # with more classes, the page writes a table, which a phone can rearrange
LONGEST_NAME = 60
DARK_SHARE = 0.75  # a cell that holds more of its row is too dark for black text
SHADES = LinearSegmentedColormap.from_list("shades", ["white", BLUE])


@dataclass(frozen=True)
class Confusion:
    names: list[str]
    counts: np.ndarray  # (actual, predicted)
    description: str
    note: str  # which classes share a row

    @property
    def fits_a_panel(self) -> bool:
        return len(self.names) <= MOST_IN_A_PANEL

    @property
    def shares(self) -> np.ndarray:
        """Each count's share of its row."""
        return self.counts / np.maximum(self.counts.sum(1, keepdims=True), 1)

    @property
    def is_dark(self) -> np.ndarray:
        return self.shares > DARK_SHARE

    def is_right(self, row: int, column: int) -> bool:
        """Whether a cell holds only right answers. That of the rarer classes holds mix-ups too."""
        is_shared = bool(self.note) and row == len(self.names) - 1
        return row == column and not is_shared

    @property
    def short_names(self) -> list[str]:
        return shortened(self.names, 12 if self.fits_a_panel else 24)


def count(actual: np.ndarray, given: np.ndarray, classes: tuple[object, ...]) -> Confusion:
    """From each row's class and the class that it was given, as indexes."""
    description, note = _in_words(actual, given, classes), ""
    if len(classes) > MOST_CLASSES:
        commonest_first = np.argsort(-np.bincount(actual, minlength=len(classes)))
        kept = np.sort(commonest_first[: MOST_CLASSES - 1])
        place = np.full(len(classes), len(kept))
        place[kept] = range(len(kept))
        actual, given = place[actual], place[given]
        note = (
            f"The {len(kept)} commonest of {len(classes):,} classes are named. The others share "
            "the last row and column, whose common cell also holds mix-ups among them."
        )
        classes = (*(classes[i] for i in kept), f"{len(classes) - len(kept):,} others")
    counts = confusion_matrix(actual, given, labels=range(len(classes)))
    return Confusion(shortened(classes, LONGEST_NAME), counts, description, note)


def _in_words(actual: np.ndarray, given: np.ndarray, classes: tuple[object, ...]) -> str:
    is_wrong = actual != given
    right = f"{np.sum(~is_wrong):,} of {counted(len(actual), 'row')} got the right class."
    if not is_wrong.any():
        return right
    mistakes, counts = np.unique(np.c_[actual, given][is_wrong], axis=0, return_counts=True)
    was, taken_for = shortened([classes[i] for i in mistakes[counts.argmax()]], LONGEST_NAME)
    return (
        f"{right} The commonest mistake, in {counted(counts.max(), 'row')}, "
        f'was to take "{was}" for "{taken_for}".'
    )


def drawn(matrix: Confusion) -> Panel:
    names, is_small = matrix.short_names, matrix.fits_a_panel
    if is_small:
        axes = canvas.new_axes(canvas.MEDIUM, canvas.SQUARE_HEIGHT)
    else:
        axes = canvas.new_axes(canvas.WIDE, 2.6 + 0.23 * len(names))
    axes.pcolormesh(matrix.shares, cmap=SHADES, vmin=0, vmax=1, edgecolors=canvas.FAINT, lw=0.4)
    is_dark, centred = matrix.is_dark, dict(ha="center", va="center")
    for (row, column), n in np.ndenumerate(matrix.counts):
        if n or is_small:
            style: Style = dict(color="white" if is_dark[row, column] else INK, **centred)
            axes.text(column + 0.5, row + 0.5, f"{n:,}", size=9 if is_small else 8, **style)
    is_long = len(names) * max(map(len, names)) > (20 if is_small else 80)
    slant: Style = dict(rotation=40, ha="right", rotation_mode="anchor") if is_long else {}
    axes.set_xticks(np.arange(len(names)) + 0.5, names, **slant)
    axes.set_yticks(np.arange(len(names)) + 0.5, names)
    axes.set(title="Confusion matrix", xlabel="predicted", ylabel="actual", ylim=(len(names), 0))
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return canvas.finished(axes, f"Confusion matrix. {matrix.description}")

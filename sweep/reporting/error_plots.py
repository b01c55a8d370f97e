"""Plots of where the winner is right and wrong, on rows that it did not train on."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix, roc_auc_score, roc_curve

from sweep.model.task import Classification, Task
from sweep.reporting import canvas
from sweep.reporting.canvas import BLUE, GREY, INK, MUTED, ORANGE, Style, label, panels, plain_ticks
from sweep.train.dataset import sample_rows

MOST_POINTS = 5000
MOST_CLASSES = 25  # the rarer ones share the confusion matrix's last row and column
SHADES = LinearSegmentedColormap.from_list("shades", ["white", BLUE])


def diagnose(y: np.ndarray, predicted: np.ndarray, task: Task, target: str) -> dict[str, Figure]:
    """Figures by name, from standardised values or from class indexes and probabilities."""
    if not isinstance(task, Classification):
        [actual], [given] = task.answers(y[:, None]), task.answers(predicted)
        return {"predictions": _residuals(actual, given, label(target, 24))}
    names = [label(name, 24) for name in task.classes]
    if len(names) <= 4:
        figure, (matrix, roc, calibration) = panels(3, 3, 3.3)
        figures = {"predictions": figure}
    else:
        large, (matrix,) = panels(1, 1, 2.6 + 0.23 * min(len(names), MOST_CLASSES))
        figure, (roc, calibration) = panels(2, 2, 3.8)
        figures = {"confusion": large, "probabilities": figure}
    _confusion(matrix, y, predicted.argmax(1), names)
    _roc(roc, y, predicted, names)
    _calibration(calibration, y, predicted, names)
    return figures


def _residuals(actual: Any, predicted: Any, name: str) -> Figure:
    figure, (fit, residuals, counts) = panels(3, 3, 3.2)
    rows, errors = sample_rows(np.arange(len(actual)), MOST_POINTS), actual - predicted
    # Always an image: a vector drawing would carry each row's target, digit for digit.
    dots: Style = dict(color=BLUE, mew=0, rasterized=True, ms=4 if len(rows) < 1000 else 2.5)
    dots["alpha"] = float(np.clip(10 / np.sqrt(len(rows)), 0.2, 0.9))
    fit.plot(actual[rows], predicted[rows], "o", **dots)
    ends = [min(actual.min(), predicted.min()), max(actual.max(), predicted.max())]
    fit.plot(ends, ends, color=MUTED, lw=1, ls="--")
    fit.set(title="Predicted against actual", xlabel=f"actual {name}", ylabel="predicted")
    residuals.plot(predicted[rows], errors[rows], "o", **dots)
    residuals.axhline(0, color=MUTED, lw=1, ls="--")
    residuals.set(title="Residuals", xlabel="predicted", ylabel="actual - predicted")
    counts.hist(errors, int(np.clip(np.sqrt(len(errors)) * 1.5, 5, 50)), color=BLUE, alpha=0.85)
    counts.set(title="Their spread", xlabel="actual - predicted", ylabel="rows")
    for axes in (fit, residuals, counts):
        plain_ticks(axes.xaxis)
        plain_ticks(axes.yaxis, whole=axes is counts)
    return figure


def _confusion(axes: Axes, y: np.ndarray, given: np.ndarray, names: list[str]) -> None:
    if len(names) > MOST_CLASSES:
        kept = np.sort(np.argsort(-np.bincount(y, minlength=len(names)))[: MOST_CLASSES - 1])
        place = np.full(len(names), len(kept))
        place[kept] = range(len(kept))
        y, given = place[y], place[given]
        names = [*(names[i] for i in kept), f"{len(names) - len(kept):,} others"]
    counts = confusion_matrix(y, given, labels=range(len(names)))
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes.pcolormesh(shares, cmap=SHADES, vmin=0, vmax=1, edgecolors=canvas.FAINT, lw=0.4)
    for row, column in np.argwhere(counts if len(names) > 4 else counts >= 0):
        colour = "white" if shares[row, column] > 0.6 else INK
        place_text: Style = dict(ha="center", va="center", size=8 if len(names) > 4 else 10)
        axes.text(column + 0.5, row + 0.5, f"{counts[row, column]:,}", c=colour, **place_text)
    shown = names if len(names) > 4 else [label(name, 12) for name in names]
    is_long = len(shown) * max(map(len, shown)) > (20 if len(names) <= 4 else 80)
    slant: Style = dict(rotation=40, ha="right", rotation_mode="anchor") if is_long else {}
    axes.set_xticks(np.arange(len(shown)) + 0.5, shown, **slant)
    axes.set_yticks(np.arange(len(shown)) + 0.5, shown)
    axes.set(title="Confusion matrix", xlabel="predicted", ylabel="actual", ylim=(len(shown), 0))
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _unit_square(axes: Axes, **texts: str) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, lw=1, ls="--")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), **texts)


def _roc(axes: Axes, y: np.ndarray, predicted: np.ndarray, names: list[str]) -> None:
    _unit_square(axes, title="ROC", xlabel="false positive rate", ylabel="true positive rate")
    present = np.unique(y)
    if len(present) < 2:
        axes.text(0.5, 0.6, "These rows are all of one class.", ha="center", color=MUTED)
        return
    shown = present[1:] if len(names) == 2 else present
    areas = {k: roc_auc_score(y == k, predicted[:, k]) for k in shown}
    hardest = sorted(areas, key=areas.__getitem__)[:MOST_CLASSES]
    colours, named = [BLUE, ORANGE, canvas.GREEN, "#8e4ec6"], []
    for i, k in enumerate(hardest):
        colour, width = (colours[i], 1.7) if i < 4 else (GREY, 0.7)
        named += axes.plot(
            *roc_curve(y == k, predicted[:, k])[:2], c=colour, lw=width, zorder=30 - i
        )
    if len(names) == 2:
        axes.set_title(f"ROC, AUC {areas[1]:.3f}")
        return
    texts = [f"{label(names[k], 18)}: {areas[k]:.3f}" for k in hardest[:4]]
    title = "AUC, the hardest classes" if len(hardest) > 4 else "AUC"
    axes.legend(named[:4], texts, title=title, loc="lower right", alignment="left")


def _calibration(axes: Axes, y: np.ndarray, predicted: np.ndarray, names: list[str]) -> None:
    if len(names) == 2:
        hits, said = y == 1, predicted[:, 1]
        texts = dict(xlabel=f"probability of {label(names[1], 18)}", ylabel="share that were")
    else:
        hits, said = y == predicted.argmax(1), predicted.max(1)
        texts = dict(xlabel="probability of the chosen class", ylabel="share that were right")
    _unit_square(axes, title="Calibration", **texts)
    n_bins = int(np.clip(len(y) // 25, 3, 10))
    happened, promised = calibration_curve(
        hits, said.clip(0, 1), pos_label=True, n_bins=n_bins, strategy="quantile"
    )
    axes.plot(promised, happened, "o-", color=BLUE, lw=1.7, ms=5)

"""Plots of where the winner is right and wrong, on rows that it did not train on."""

import numpy as np
from matplotlib.axes import Axes
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score, roc_curve

from sweep.messages import counted
from sweep.model.task import Task
from sweep.reporting import canvas
from sweep.reporting.canvas import BLUE, GREEN, GREY, MUTED, ORANGE, Chart, Panel, Style, finished
from sweep.reporting.names import shortened
from sweep.tracking.text import number
from sweep.train.dataset import sample_rows

MOST_POINTS = 5000
MOST_ROC_CURVES = 25
ROC_COLOURS = (BLUE, ORANGE, GREEN, "#8e4ec6")  # of the hardest classes; the others are grey


def residuals(y: np.ndarray, outputs: np.ndarray, task: Task, target: str) -> Chart:
    """From a regression's standardised values, in the target's own units."""
    [actual], [predicted] = task.answers(y[:, None]), task.answers(outputs)
    rows, errors = sample_rows(np.arange(len(actual)), MOST_POINTS), actual - predicted
    [name] = shortened([target], 24)
    # Always an image: a vector drawing would carry each row's target, digit for digit.
    dots: Style = dict(color=BLUE, mew=0, rasterized=True, ms=4 if len(rows) < 1000 else 2.5)
    dots["alpha"] = float(np.clip(10 / np.sqrt(len(rows)), 0.2, 0.9))

    fit = _square(title="Predicted against actual", xlabel=f"actual {name}", ylabel="predicted")
    fit.plot(actual[rows], predicted[rows], "o", **dots)
    ends = [min(actual.min(), predicted.min()), max(actual.max(), predicted.max())]
    fit.plot(ends, ends, color=MUTED, lw=1, ls="--")
    scatter = _square(title="Residuals", xlabel="predicted", ylabel="actual - predicted")
    scatter.plot(predicted[rows], errors[rows], "o", **dots)
    scatter.axhline(0, color=MUTED, lw=1, ls="--")
    spread = _square(title="Their spread", xlabel="actual - predicted", ylabel="rows")
    spread.hist(errors, int(np.clip(np.sqrt(len(errors)) * 1.5, 5, 50)), color=BLUE, alpha=0.85)
    for axes in (fit, scatter, spread):
        canvas.plain_ticks(axes.xaxis)
        canvas.plain_ticks(axes.yaxis, whole=axes is spread)

    low, high = map(number, np.quantile(errors, [0.05, 0.95]))
    panels = [
        finished(
            fit,
            f"Predicted against actual {name}, on {counted(len(actual), 'row')}. "
            f"Half of the predictions are within {number(np.median(np.abs(errors)))}.",
        ),
        finished(
            scatter,
            f"Residuals against predictions. Their mean is {number(errors.mean())}, "
            f"and {np.mean(errors < 0):.0%} of the predictions are too high.",
        ),
        finished(spread, f"A histogram of the residuals. 90% lie between {low} and {high}."),
    ]
    note = f"The dots are a random {len(rows):,} of the {len(actual):,} rows. The bars count all."
    return Chart(panels, note if len(rows) < len(actual) else "")


def probabilities(
    y: np.ndarray, predicted: np.ndarray, classes: tuple[object, ...], positive: int | None
) -> Chart:
    """ROC and calibration, from class indexes and each class's probability."""
    present = np.unique(y)
    scored = present.tolist() if positive is None else [positive]
    areas = {k: roc_auc_score(y == k, predicted[:, k]) for k in scored if len(present) > 1}
    hardest = dict(sorted(areas.items(), key=lambda pair: pair[1])[:MOST_ROC_CURVES])
    notes = []
    if len(classes) > 2 and 0 < len(hardest) < len(classes):
        which = "with the lowest AUC" if len(hardest) < len(areas) else "that these rows hold"
        notes.append(f"The ROC curves are of the {len(hardest)} classes {which},")
        notes.append(f"out of {len(classes):,}.")
    if len(hardest) > len(ROC_COLOURS):
        notes.append(f"The {len(ROC_COLOURS)} hardest classes are named, and the others are grey.")
    panels = [_roc(y, predicted, hardest, classes), _calibration(y, predicted, classes, positive)]
    return Chart(panels, " ".join(notes))


def _square(**texts: str) -> Axes:
    axes = canvas.new_axes(canvas.MEDIUM, canvas.SQUARE_HEIGHT)
    axes.set(**texts)
    return axes


def _unit_square(**texts: str) -> Axes:
    axes = _square(**texts)
    axes.plot([0, 1], [0, 1], color=GREY, lw=1, ls="--")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return axes


def _roc(
    y: np.ndarray, predicted: np.ndarray, areas: dict[int, float], classes: tuple[object, ...]
) -> Panel:
    """`areas` has the AUC of each class to draw, lowest first."""
    axes = _unit_square(title="ROC", xlabel="false positive rate", ylabel="true positive rate")
    if not areas:
        axes.text(0.5, 0.6, "These rows are all of one class.", ha="center", color=MUTED)
        return finished(axes, "There is no ROC curve, since these rows are all of one class.")
    lines = []
    for rank, k in enumerate(areas):
        colour, width = (ROC_COLOURS[rank], 1.7) if rank < len(ROC_COLOURS) else (GREY, 0.7)
        false_rate, true_rate, _ = roc_curve(y == k, predicted[:, k])
        lines += axes.plot(false_rate, true_rate, c=colour, lw=width, zorder=30 - rank)
    if len(classes) == 2:
        [area] = areas.values()
        axes.set_title(f"ROC, AUC {area:.3f}")
        return finished(axes, f"The ROC curve. The area under it is {area:.3f}.")
    named = list(areas)[: len(ROC_COLOURS)]
    names = shortened([classes[k] for k in areas], 18)
    texts = [f"{name}: {areas[k]:.3f}" for k, name in zip(named, names, strict=False)]
    title = "AUC, the hardest classes" if len(named) < len(areas) else "AUC"
    box: Style = dict(frameon=True, edgecolor="none", handlelength=1, alignment="left")
    legend = axes.legend(lines[: len(named)], texts, title=title, loc="lower right", **box)
    legend.set(zorder=31, in_layout=False)
    return finished(axes, f"ROC curves of {len(areas)} classes. {title}: {'; '.join(texts)}.")


def _calibration(
    y: np.ndarray, predicted: np.ndarray, classes: tuple[object, ...], positive: int | None
) -> Panel:
    if positive is not None:
        hits, said = y == positive, predicted[:, positive]
        subject, outcome = f"probability of {shortened(classes, 18)[positive]}", "share that were"
    else:
        hits, said = y == predicted.argmax(1), predicted.max(1)
        subject, outcome = "probability of the chosen class", "share that were right"
    axes = _unit_square(title="Calibration", xlabel=subject, ylabel=outcome)
    n_bins = int(np.clip(len(y) // 25, 3, 10))
    happened, promised = calibration_curve(
        hits, said.clip(0, 1), pos_label=True, n_bins=n_bins, strategy="quantile"
    )
    axes.plot(promised, happened, "o-", color=BLUE, lw=1.7, ms=5)
    worst = np.abs(happened - promised).argmax()
    return finished(
        axes,
        f"Calibration: the {subject} against how often it came true. They are furthest apart "
        f"where the model said {promised[worst]:.0%}, and {happened[worst]:.0%} came true.",
    )

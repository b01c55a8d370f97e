"""The drawing of a trial's network, and where its inputs come from."""

from collections import Counter
from itertools import pairwise

import numpy as np
from matplotlib.collections import LineCollection

from sweep.columns.encoder import Encoder
from sweep.messages import counted
from sweep.model.layers import EMBEDDING_SIZE
from sweep.model.storage import Member, StoredModel
from sweep.reporting import canvas
from sweep.reporting.canvas import BLUE, GREEN, GREY, MUTED, Chart, Panel
from sweep.tracking.records import TrialRecord
from sweep.tracking.standings import Standings
from sweep.tracking.text import architecture

MOST_UNITS = 11  # that are drawn in a layer
# In a network of more layers than these, the hidden ones have no room for that label.
MOST_WITH_ACTIVATION, MOST_WITH_WIDTH = 6, 8


def network(sweep: Standings, trial: TrialRecord, model: StoredModel | None) -> Chart:
    spec = trial.spec
    sizes = [trial.n_inputs, *spec.widths, sweep.record.task_kind.n_outputs]
    drawn = [min(n, MOST_UNITS, 2 + round(np.log2(n))) for n in sizes]
    units = [[(x, y - (n - 1) / 2) for y in range(n)] for x, n in enumerate(drawn)]
    axes = canvas.new_axes(canvas.LARGE, 2.4)
    axes.set_position((0, 0, 1, 1))
    last, is_deep = len(sizes) - 1, len(sizes) > MOST_WITH_WIDTH
    links = [(a, b) for left, right in pairwise(units) for a in left for b in right]
    axes.add_collection(LineCollection(links, color=GREY, lw=0.5, alpha=0.8, rasterized=is_deep))
    for x, (size, dots) in enumerate(zip(sizes, units, strict=True)):
        ends = {0: (MUTED, "input"), last: (GREEN, "output")}
        colour, kind = ends.get(x, (BLUE, spec.activation))
        axes.plot(*np.transpose(dots), "o", color=colour, mec="white", ms=4 if is_deep else 9)
        if x in ends:
            caption = counted(size, kind).replace(" ", "\n")
        elif len(sizes) <= MOST_WITH_ACTIVATION:
            caption = f"{size:,}\n{kind}"
        else:
            caption = "" if is_deep else f"{size:,}"
        axes.text(x, -max(drawn) / 2 - 0.3, caption, ha="center", va="top", color=colour)
    axes.set(xlim=(-0.1 * last, 1.1 * last), ylim=(-max(drawn) * 0.75 - 0.6, max(drawn) / 2))
    axes.set_axis_off()
    description = f"The network of {trial.name}: {architecture(sweep.record, trial)}."
    notes = ["Wide layers are drawn with fewer units."] if drawn != sizes else []
    if model:
        member = next(member for member in model.members if member.name == trial.name)
        notes.append(inputs_in_words(Encoder.from_dict(model.encoder), member))
    return Chart([Panel(axes, description.replace("->", "to"))], " ".join(notes).strip())


def inputs_in_words(encoder: Encoder, member: Member) -> str:
    """Why a network has more inputs than the table has columns. Empty if each column is one."""

    def length(tensor: str) -> int:
        return len(member.tensors.get(f"features.{tensor}", ()))  # format 1 has no `hinted`

    numbers_by_kind: Counter[str] = Counter()
    for column in encoder.columns:
        numbers_by_kind[column.kind] += len(column.feature_names)
    curve = "ramp" if member.spec.embedding == "piecewise" else "cosine"
    n_learnt = EMBEDDING_SIZE * length("embedded")
    parts = [
        (numbers_by_kind["number"], "plain number", ""),
        (numbers_by_kind["date"], "date part", ""),
        (numbers_by_kind["text"], "text length", ""),
        (length("flagged"), "flag", " for missing values"),
        (length("basis_source"), curve, " that spread numbers out (a numeric embedding)"),
        (length("hot_source"), "one-hot level", ""),
        (n_learnt, "number", f" in learnt embeddings, {EMBEDDING_SIZE} to a column"),
        (length("hinted"), "hint", " (what the training rows say of a level or a text)"),
    ]
    n_inputs, n_columns = sum(n for n, _, _ in parts), len(encoder.columns)
    if n_inputs == n_columns == numbers_by_kind["number"]:
        return ""
    listed = "; ".join(counted(n, noun) + rest for n, noun, rest in parts if n)
    return f"{counted(n_columns, 'column')} became {counted(n_inputs, 'input')}: {listed}."

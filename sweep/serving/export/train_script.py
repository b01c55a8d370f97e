"""`train.py`: one trial as a textbook script, which needs nothing else of the export."""

import ast
import inspect
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import pandas as pd

from sweep.messages import quoted
from sweep.model.layers import EMBEDDINGS, FIRST_SERVED
from sweep.model.predictor import Predictor
from sweep.model.spec import KEYS, Spec
from sweep.model.storage import Member
from sweep.model.task import RELATIVE_METRICS
from sweep.serving.export.literals import Call
from sweep.serving.export.origin import Origin
from sweep.serving.export.pages import render
from sweep.serving.export.reading import Reading, plan_reading
from sweep.serving.export.recipe import Recipe, recipe_of

_LINEAR = "linear"  # the member that scikit-learn fitted, whose spec says nothing of training
_SPEC_OF_LINEAR = Spec(optimizer="adam", lr=0.02, epochs=300)
_BUILT_IN_LOSSES = (*KEYS["loss"].words, "cross_entropy")
# Every name that a script may need, and the module that has it. It imports those that it uses.
_STANDARD_IMPORTS = {name: f"import {name}" for name in ("copy", "math", "sys")}
_STANDARD_IMPORTS["Path"] = "from pathlib import Path"
_LIBRARY_IMPORTS = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "torch": "import torch",
}
_IMPORTED_FROM = {
    "sparse": "scipy",
    "metrics": "sklearn",
    "TruncatedSVD": "sklearn.decomposition",
    "TfidfVectorizer": "sklearn.feature_extraction.text",
    "Ridge": "sklearn.linear_model",
    "GroupKFold": "sklearn.model_selection",
    "KFold": "sklearn.model_selection",
    "cross_val_predict": "sklearn.model_selection",
    "OneHotEncoder": "sklearn.preprocessing",
    "nn": "torch",
    "functional": "torch.nn",
}
_DOCSTRING = '''"""Trains the network again in plain PyTorch, and prints its score.

Run it as `python train.py DATA`. To experiment, change the settings below.
"""
'''
_LONGEST_LINE = 100  # that a linter is expected to allow
_LINTER_NOTE = "# The table's names may be long or not ASCII.\n# ruff: noqa: E501, RUF001, RUF100\n"


@dataclass(frozen=True)
class TrainScript:
    member: str  # the name of the trial that it trains
    has_test_rows: bool
    libraries: list[str]
    notes: list[str]


def obstacle(model: Predictor) -> str | None:
    """Why the model can have no `train.py`."""
    spec = _main_trial(model).spec
    if spec.model:
        return f"the network is built by your own {quoted(spec.model)}, which a model does not hold"
    if spec.loss not in _BUILT_IN_LOSSES:
        return f"it was trained with your own loss {quoted(spec.loss)}, which a model does not hold"
    return None


def write_train_script(model: Predictor, origin: Origin | None, folder: Path) -> TrainScript:
    member, notes = _main_trial(model), []
    if len(model.stored.members) > 1:
        notes.append(
            f"train.py trains {member.name}, the trial with the largest share of the blend."
        )
    if origin is None:
        notes.append(
            "The model's sweep is not in this store, so train.py splits the rows at random and "
            "counts them alike. For the sweep's own split, export by name, with its --store."
        )
    origin = origin or Origin()
    reading = plan_reading(model.encoder, origin)
    recipe = recipe_of(model, member, origin.order_column is not None)
    metric = model.tags.get("sweep.metric")
    metric = metric if metric in model.task.metrics else model.task.metrics[0]
    functions = dict.fromkeys(reader.function for reader in reading.readers.values())
    shared_readers, own_readers = _readers_by_kind(reading, recipe)
    # A split by time needs no list, since the latest rows are the same each time.
    has_test_rows = bool(origin.test_rows) and origin.order_column is None
    if has_test_rows:
        (folder / "test_rows.txt").write_text("".join(f"{row}\n" for row in origin.test_rows))
    body = render(
        "train.py",
        model=model,
        member=member,
        spec=_spec_of(member),
        origin=origin,
        has_test_rows=has_test_rows,
        folds=_n_folds(member, origin),
        recipe=recipe,
        reading=reading,
        reader_sources=list(map(inspect.getsource, functions)),
        shared_readers=shared_readers,
        own_readers=own_readers,
        metrics=list(dict.fromkeys([metric, model.task.plain_metric])),
        # A relative metric sets the shift, unless a trend's line may leave negative amounts.
        log_shift=RELATIVE_METRICS.get(metric) if not recipe.sloped else None,
    )
    (folder / "train.py").write_text(_with_head(body), "utf-8")
    reads_workbook = reading.file is not None and reading.file.function is pd.read_excel
    libraries = ["torch", "scikit-learn", *["python-calamine"] * reads_workbook]
    return TrainScript(member.name, has_test_rows, libraries, notes + reading.notes)


def _main_trial(model: Predictor) -> Member:
    return max(model.stored.members, key=lambda member: (member.name != _LINEAR, member.share))


def _spec_of(member: Member) -> Spec:
    spec = member.spec
    if member.name == _LINEAR:
        scaling = "log" if len(member.tensors["link"]) else "standard"
        return replace(_SPEC_OF_LINEAR, target_scaling=scaling)
    if not spec.widths:  # then Muon leaves every weight to AdamW
        optimizer = "adamw" if spec.optimizer == "muon" else spec.optimizer
        return replace(spec, optimizer=optimizer, dropout=0.0)
    return spec


def _n_folds(member: Member, origin: Origin) -> int:
    """By time, one window validates, and then the network is trained again on all the rows."""
    if origin.folds is None:
        return int(member.tensors.get(FIRST_SERVED, 0)) or len(member.tensors[EMBEDDINGS])
    return min(1, origin.folds) if origin.order_column else origin.folds


def _readers_by_kind(reading: Reading, recipe: Recipe) -> tuple[dict[str, Call], dict[str, Call]]:
    """The commonest reader of each of the script's lists, and the columns that need another."""
    shared, own = {}, dict(reading.readers)
    lists = {
        "NUMBERS": recipe.numbers,
        "DATES": list(recipe.dates),
        "CATEGORIES": recipe.categories,
        "TEXTS": recipe.texts,
    }
    for constant, names in lists.items():
        if readers := [own[name] for name in names]:
            shared[constant] = max(readers, key=readers.count)
            for name in names:
                if own[name] == shared[constant]:
                    del own[name]
    return shared, own


def _with_head(body: str) -> str:
    """With the docstring, and the imports of just the names that the body uses."""
    used = {node.id for node in ast.walk(ast.parse(body)) if isinstance(node, ast.Name)}
    standard = [line for name, line in _STANDARD_IMPORTS.items() if name in used]
    libraries = [line for name, line in _LIBRARY_IMPORTS.items() if name in used]
    names = [name for name in _IMPORTED_FROM if name in used]
    for module, of_module in groupby(names, _IMPORTED_FROM.get):
        libraries.append(f"from {module} import {', '.join(of_module)}")
    script = "\n".join([_DOCSTRING, *standard, "", *libraries, "", body])
    if script.isascii() and max(map(len, script.splitlines())) <= _LONGEST_LINE:
        return script
    return _LINTER_NOTE + script

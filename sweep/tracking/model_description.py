"""The description of a registered model, made from the tags of its champion."""

import json
from collections.abc import Mapping

from sweep.serving.markdown import code

_MOST_LISTED = 2000  # characters of column names, which leaves a user most of MLflow's 5,000


def description(name: str, tags: Mapping[str, str]) -> str:
    """Empty for a version that sweep did not make."""
    if "sweep.target" not in tags:
        return ""
    is_amount = tags.get("sweep.task") == "regression"
    answer = "an amount" if is_amount else "a class, with a probability for each"
    return (
        f"Predicts {code(tags['sweep.target'])} ({answer}) from {_columns(tags)}. "
        "Give every column as the training table had it; any value may be missing.\n\n"
        "```\n"
        f"sweep predict {name} rows.csv -o predictions.csv\n"
        f"sweep serve {name}    # over HTTP; /docs has each column's labels or range\n"
        f'sweep.load("{name}").predict(frame)    # in Python\n'
        "```"
    )


def _columns(tags: Mapping[str, str]) -> str:
    if "sweep.inputs" not in tags:  # they were too many for a tag
        return "the columns in its champion's schema"
    names = list(json.loads(tags["sweep.inputs"]))
    shown = list(map(code, names))
    while len(", ".join(shown)) > _MOST_LISTED:
        shown.pop()
    more = f" and {len(names) - len(shown):,} more" if len(shown) < len(names) else ""
    return ", ".join(shown) + more

"""A model's `Origin`. Its version keeps that in a tag, so that it outlasts the sweep's folder."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from sweep.columns.names import find_name
from sweep.messages import SweepError
from sweep.serving.export.origin import Origin
from sweep.tracking.folder import SweepFolder
from sweep.train.dataset import LEFT_OUT, TEST

ORIGIN_TAG = "sweep.origin"
_MOST_TAG = 5000  # characters that every MLflow store keeps in a tag


def origin_tags(folder: SweepFolder) -> dict[str, str]:
    text = json.dumps(asdict(replace(_origin_in(folder), test_rows=())))
    return {ORIGIN_TAG: text} if len(text) <= _MOST_TAG else {}


def find_origin(tags: Mapping[str, str], store: Path) -> Origin | None:
    """`tags` are a version's. One of format 1 has no origin but in its sweep's folder."""
    with suppress(SweepError):
        if folder := SweepFolder.with_id(store, tags.get("sweep.id")):
            return _origin_in(folder)
    with suppress(KeyError, ValueError, TypeError):  # anyone can edit a tag in MLflow
        return Origin(**json.loads(tags[ORIGIN_TAG]))
    return None


def _origin_in(folder: SweepFolder) -> Origin:
    table, seen = folder.record().data, folder.seen()
    fold = folder.dataset().fold[: table.rows]  # the rows of a --test file come after these
    columns = table.description["columns"]

    def named_in(option: str) -> dict[str, Any] | None:
        """A sweep of format 1 has only the option, in which the name may be spelt otherwise."""
        given = table.options.get(option)
        place = None if given is None else find_name(given, [each["name"] for each in columns])
        if place is None:
            return None
        kind = "date" if columns[place]["kind"] == "date" else "number"
        return {"name": columns[place]["name"], "kind": kind}

    group = named_in("group_by")
    return Origin(
        path=table.path,
        options={name: value for name, value in table.options.items() if value or value == 0},
        group_column=group["name"] if group else None,
        order_column=seen.order_column or named_in("order_by"),
        weight_column=seen.weight_column,
        test_share=float(f"{(fold == TEST).mean():.2g}"),
        folds=table.folds if table.has_validation else 0,
        has_wild_targets=bool((fold == LEFT_OUT).any()),
        n_rows=table.rows,
        test_rows=(fold == TEST).nonzero()[0].tolist(),
    )

"""Which columns a member's network takes, and in which form, as `train.py` needs to know it."""

from dataclasses import dataclass

import numpy as np

from sweep.columns.category import CategoryColumn
from sweep.columns.date import DateColumn
from sweep.model.predictor import Predictor
from sweep.model.storage import Member

_MOST_TOPICS = 12  # of one text


@dataclass(frozen=True)
class Recipe:
    """The lists hold the names of columns."""

    numbers: list[str]
    dates: dict[str, list[str]]  # each one's features
    categories: list[str]
    texts: list[str]
    one_hot: list[str]
    has_rare_levels: bool  # among those
    embedded: list[str]
    worded: dict[str, str]  # those that give topics, and whether by `char` or by `word`
    n_topics: int
    counted: list[str]  # each of their levels gives its count and its mean target
    coded: list[str]  # all that have levels, whole numbers included
    has_guess: bool  # of a ridge regression on all levels and words
    # These three are for a split by time, and call a date's feature as in "day trend".
    held: list[str]  # to their range in training
    frozen: list[str]  # at their greatest value in training
    sloped: list[str]  # past that, they act in a straight line


def recipe_of(model: Predictor, member: Member, is_by_time: bool) -> Recipe:
    """From its tensors, since a spec also has keys that this table gave nothing to act on."""
    encoder, tensors, columns = model.encoder, member.tensors, model.encoder.columns
    coded = encoder.coded_columns

    def of_kind(kind: str) -> list[str]:
        return [column.name for column in columns if column.kind == kind]

    def coded_at(places: np.ndarray) -> list[str]:
        return [coded[place].name for place in np.unique(places)]

    has_hints = len(tensors.get("features.hinted", ())) > 0
    has_guess = has_hints and member.spec.target_encoding != "none"
    worded = encoder.worded_columns if has_hints else []
    one_hot = coded_at(tensors["features.hot_source"])
    held = frozen = sloped = []
    if is_by_time and "trend.low" in tensors:
        names = np.array(
            [
                column.name if column.kind == "number" else f"{column.name} {feature}"
                for column in columns
                for feature in column.feature_names
            ]
        )
        low, high = tensors["trend.low"][-1, 0], tensors["trend.high"][-1, 0]
        held = names[np.isfinite(low) & (low < high)].tolist()
        frozen = names[low == high].tolist()
        sloped = names[tensors["trend.slope"][-1, :, 0] != 0].tolist()
    # The training rows of the script may have far fewer pieces than the model's had.
    fewest_pieces = min((column.n_pieces for column in worded), default=0)
    return Recipe(
        numbers=of_kind("number"),
        dates={c.name: list(c.features) for c in columns if isinstance(c, DateColumn)},
        categories=of_kind("category"),
        texts=of_kind("text"),
        one_hot=one_hot,
        has_rare_levels=any(
            isinstance(c, CategoryColumn) and (not c.complete or c.n_common_codes < c.n_codes)
            for c in columns
            if c.name in one_hot
        ),
        embedded=coded_at(tensors["features.embedded"]),
        worded={c.name: "char" if getattr(c, "by_letters", False) else "word" for c in worded},
        n_topics=max(1, min(_MOST_TOPICS, fewest_pieces // 4)),
        counted=coded_at(model.stored.hints["counted"]) if has_guess else [],
        coded=[column.name for column in coded] if has_guess else [],
        has_guess=has_guess,
        held=held,
        frozen=frozen,
        sloped=sloped,
    )

"""Whether two sweeps were tested on the same rows, and if not, why and what to do about it.

Each sweep has its own encoder, so nothing here relies on how amounts are scaled, or on the order
of classes and levels.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sweep.columns.encoder import Encoder
from sweep.columns.names import normalised
from sweep.columns.spellings import label_key
from sweep.messages import quoted
from sweep.model.decision import Decision
from sweep.model.metrics import Truth
from sweep.search.ensemble import blended
from sweep.tracking.records import SweepRecord
from sweep.tracking.standings import Standings
from sweep.train.dataset import Dataset

_ROUNDING = 1e-6  # of float32, as a share of a value
_SAME_TEST_FILE = "give both the same --test FILE, with rows that are in neither's table"
# These decide which of a table's rows are held out.
_OPTIONS_OF_SPLIT = ("group_by", "order_by", "shuffle")


@dataclass(frozen=True, eq=False)
class Tested:
    """A sweep's test rows, and what its winner predicted for them."""

    record: SweepRecord
    encoder: Encoder
    data: Dataset
    predicted: np.ndarray
    decision: Decision

    @classmethod
    def of(cls, sweep: Standings) -> "Tested":
        """`why_untested` must have no objection."""
        folder, winner = sweep.folder, sweep.winner
        assert winner
        record = sweep.record.but(name=sweep.name)  # its folder may have been renamed
        predicted = blended(folder, winner.members, "test")
        encoder = Encoder.from_dict(folder.encoder())
        return cls(record, encoder, folder.dataset(), predicted, winner.decision)

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def truth(self) -> Truth:
        return self.data.truth_of["test"]

    def score(self, metric: str, rows: np.ndarray | slice = slice(None)) -> float:
        """By a built-in metric, on some of the test rows."""
        truth, predicted = self.truth.rows(rows), self.predicted[rows]
        return self.data.task.score(metric, truth, predicted, self.decision)

    @cached_property
    def numbers(self) -> dict[str, np.ndarray]:
        """On the test rows, one of the encoded numbers of each column that has any."""
        columns = self.data.numbers[self.data.test_rows].T
        return dict(zip(map(normalised, self.encoder.number_sources), columns, strict=True))

    @cached_property
    def codes(self) -> dict[str, np.ndarray]:
        columns = self.data.codes[self.data.test_rows].T
        return dict(zip(map(normalised, self.encoder.code_sources), columns, strict=True))


def has_test_file(record: SweepRecord, data: Dataset) -> bool:
    """The rows of --test come after the table's."""
    return len(data.y) > record.data.rows


def why_untested(sweep: Standings) -> str | None:
    """Why a sweep has no test score, and how it gets one."""
    resume = f"`{sweep.folder.resume_command}`"
    if not sweep.record.data.test_rows:
        return "It has no test rows. Run it again with --test-size 0.2, or with --test FILE."
    if sweep.state == "running":
        return "It is running, and its test rows are scored when it ends. Wait for that."
    if not sweep.outcome:
        return f"It was cut off before its test rows were scored. End it with {resume}."
    if not sweep.winner:
        return f"It has no complete trial. `sweep show {sweep.name}` says why."
    return None


def why_not_shared(one: Tested, other: Tested) -> str | None:
    """None if they have the same test rows, with the same target and the same weights."""
    ours, theirs = one.record, other.record
    if normalised(ours.target) != normalised(theirs.target):
        targets = f"{quoted(ours.target)} and {quoted(theirs.target)}"
        return f"They predict different columns, {targets}. Give both the same --target."
    if one.data.task.name != other.data.task.name:
        return "One predicts amounts, and the other classes. Give both the same --task."
    if not (_has_same_truth(one, other) and _has_same_inputs(one, other)):
        return _why_other_rows(one, other)
    if not np.allclose(_weights(one), _weights(other), rtol=10 * _ROUNDING, atol=0):
        return "They weight their test rows differently. Give both the same --weight."
    return None


def _is_same_table(one: Tested, other: Tested) -> bool:
    ours, theirs = one.record.data, other.record.data
    is_same_file = ours.file_digest is not None and ours.file_digest == theirs.file_digest
    return is_same_file or ours.fingerprint == theirs.fingerprint


def _has_same_truth(one: Tested, other: Tested) -> bool:
    if len(one.truth.y) != len(other.truth.y):
        return False
    if not one.encoder.target.classes:
        (ours, our_error), (theirs, their_error) = _amounts(one), _amounts(other)
        return bool((np.abs(ours - theirs) <= our_error + their_error).all())
    return np.array_equal(_labels(one), _labels(other))


def _amounts(tested: Tested) -> tuple[np.ndarray, np.ndarray]:
    """In the target's own units, and how far standardising them may have rounded each."""
    target = tested.encoder.target
    from_mean = tested.truth.y.astype(np.float64) * target.scale
    amounts = from_mean + target.mean
    return amounts, _ROUNDING * np.abs(from_mean) + 4 * np.spacing(np.abs(amounts))


def _labels(tested: Tested) -> np.ndarray:
    return np.array([label_key(name) for name in tested.encoder.target.class_names])[tested.truth.y]


def _weights(tested: Tested) -> np.ndarray:
    weights = tested.truth.weights
    return np.ones(len(tested.truth.y)) if weights is None else weights / weights.mean()


def _has_same_inputs(one: Tested, other: Tested) -> bool:
    """Equal targets alone prove little, since any two tables in the order of their classes do."""
    from_files = [has_test_file(each.record, each.data) for each in (one, other)]
    is_same_table = _is_same_table(one, other)
    if is_same_table and not any(from_files) and len(one.data.y) == len(other.data.y):
        return np.array_equal(one.data.test_rows, other.data.test_rows)
    agree = [
        _are_in_same_order(one.numbers[name], other.numbers[name])
        for name in one.numbers.keys() & other.numbers.keys()
    ]
    agree += [
        _are_same_levels(one.codes[name], other.codes[name])
        for name in one.codes.keys() & other.codes.keys()
    ]
    if one.record.data.fingerprint == other.record.data.fingerprint:  # so both read cells alike
        return all(agree)
    # To try a column in another form is a common reason for a second sweep, so some may differ.
    return sum(agree) >= len(agree) / 2


def _are_in_same_order(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Which holds for one column under any scaling."""
    known = ~np.isnan(ours + theirs)
    ours, theirs = ours[known], theirs[known]
    return bool((np.diff(theirs[np.lexsort((theirs, ours))]) >= 0).all())


def _are_same_levels(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """But for the levels that either found too rare, which have the code 0."""
    known = (ours > 0) & (theirs > 0)
    pairs = np.unique([ours[known], theirs[known]], axis=1)
    return all(len(np.unique(codes)) == len(codes) for codes in pairs)


def _why_other_rows(one: Tested, other: Tested) -> str:
    from_files = [has_test_file(each.record, each.data) for each in (one, other)]
    if any(from_files):
        cause = "Their --test rows differ" if all(from_files) else "Only one has a --test file"
        return f"{cause}. To compare them, {_SAME_TEST_FILE}."
    options = _differing_options_of_split(one.record, other.record)
    same_options = f"give both the same {' and '.join(options)}"
    if _is_same_table(one, other):
        cause = (
            "They held out different rows of the table, so each may have trained on the other's "
            "test rows."
        )
        if options:
            return f"{cause} To compare them, {same_options}."
        return (
            f"{cause} The columns that are used can change a split, since they decide which rows "
            f"are copies, and if they are in order of time. To compare them, {_SAME_TEST_FILE}."
        )
    cause = "Their tables differ, and so do their test rows."
    if options and one.record.data.rows == other.record.data.rows:
        return f"{cause} If only the columns differ, {same_options}. Else {_SAME_TEST_FILE}."
    return f"{cause} To compare them, {_SAME_TEST_FILE}."


def _differing_options_of_split(ours: SweepRecord, theirs: SweepRecord) -> list[str]:
    def differ(name: str) -> bool:
        return (ours.data.options.get(name) or None) != (theirs.data.options.get(name) or None)

    options = [f"--{name.replace('_', '-')}" for name in _OPTIONS_OF_SPLIT if differ(name)]
    if ours.seed != theirs.seed and not (ours.data.is_by_time and theirs.data.is_by_time):
        options.append("--seed")
    # Whole groups and copies are held out, so one share can give somewhat different numbers.
    shares = [each.data.test_rows / each.data.rows for each in (ours, theirs)]
    if abs(shares[0] - shares[1]) > 0.02:
        options.append("--test-size")
    return options

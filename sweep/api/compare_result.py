"""Sweeps side by side, as Python, the terminal and `--json` give them."""

from dataclasses import asdict, dataclass
from typing import Any

from sweep.messages import quoted
from sweep.reporting import plain_text, side_by_side
from sweep.reporting.side_by_side import Facts
from sweep.search.head_to_head import Difference, differences
from sweep.search.shared_rows import Tested, why_not_shared, why_untested
from sweep.tracking.folder import Damaged, SweepFolder
from sweep.tracking.standings import Standings


@dataclass(frozen=True)
class Incomparable:
    sweeps: tuple[str, ...]  # two, or one that can be compared with no other
    reason: str  # and the fix

    @property
    def sentence(self) -> str:
        return f"{' and '.join(map(quoted, self.sweeps))} cannot be compared. {self.reason}"


class CompareResult:
    """The `sweeps`, the `differences` between their test scores, and those `incomparable`."""

    def __init__(self, folders: list[SweepFolder]) -> None:
        self.names = [folder.name for folder in folders]
        self.sweeps: list[Standings] = []  # but for damaged ones
        self.differences: list[Difference] = []
        self.incomparable: list[Incomparable] = []
        self._facts: list[dict[str, Facts]] = []
        self._groups: list[list[Tested]] = []  # each shares its test rows
        self._notes: list[str] = []
        for folder in folders:
            try:
                self._add(Standings(folder))
            except Damaged as error:
                self.incomparable.append(Incomparable((folder.name,), str(error)))
        for group in self._groups:
            if len(group) > 1:
                found, notes = differences(group)
                self.differences += found
                self._notes += notes

    def _add(self, sweep: Standings) -> None:
        facts, objection = side_by_side.facts_of(sweep), why_untested(sweep)
        if objection:
            self.incomparable.append(Incomparable((sweep.name,), objection))
        else:
            self._join_group(Tested.of(sweep))
        self.sweeps.append(sweep)
        self._facts.append(facts)

    def _join_group(self, tested: Tested) -> None:
        objections = []
        for group in self._groups:
            if not (objection := why_not_shared(group[0], tested)):
                group.append(tested)
                return
            objections.append(Incomparable((group[0].name, tested.name), objection))
        self._groups.append([tested])
        self.incomparable += objections[:1]  # ten sweeps would otherwise give 45 of these

    @property
    def verdict(self) -> list[str]:
        """In plain sentences."""
        sentences = [each.sentence for each in self.differences]
        sentences += [each.sentence for each in self.incomparable]
        return [*dict.fromkeys(self._notes), *sentences]

    def to_dict(self) -> dict[str, Any]:
        read = {sweep.name: _as_dict(sweep) for sweep in self.sweeps}
        return {
            "sweeps": [read.get(name, {"name": name, "state": "damaged"}) for name in self.names],
            "differs": {
                section: {name: dict(zip(read, cells, strict=True)) for name, cells in rows.items()}
                for section, rows in side_by_side.differences(self._facts).items()
            },
            "same_test_rows": [[each.name for each in group] for group in self._groups],
            "differences": [asdict(each) for each in self.differences],
            "incomparable": [asdict(each) for each in self.incomparable],
            "verdict": self.verdict,
        }

    def __repr__(self) -> str:
        tables = side_by_side.tables(self.sweeps, self._facts) if self.sweeps else []
        return plain_text.as_text(*tables, *self.verdict)


def _as_dict(sweep: Standings) -> dict[str, Any]:
    record = sweep.record
    return {
        "name": sweep.name,
        "state": sweep.state,
        "table": record.data.name,
        "fingerprint": record.data.fingerprint,
        "target": record.target,
        "task": record.task,
        "metric": record.metric,
        "rows": record.data.rows,
        "test_rows": record.data.test_rows,
        "folds": record.data.folds,
        "seed": record.seed,
        "tags": record.tags,
        "note": record.note,
        "trials": len(sweep.trials),
        "seconds": side_by_side.seconds_of(sweep),
        "winner": asdict(sweep.winner) if sweep.winner else None,
    }

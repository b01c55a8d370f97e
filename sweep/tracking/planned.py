"""`planned.json`, in the folder of a grid or a replay: the trials that it is to train."""

from collections.abc import Sequence

from pydantic import ValidationError

from sweep.tracking.disk import write_whole
from sweep.tracking.folder import SweepFolder
from sweep.tracking.records import PlannedTrial, Record

FILE = "planned.json"


class _File(Record):
    trials: Sequence[PlannedTrial]


def save_planned(folder: SweepFolder, trials: Sequence[PlannedTrial]) -> None:
    if trials:
        write_whole(folder.path / FILE, _File(trials=trials).model_dump_json().encode())


def load_planned(folder: SweepFolder) -> Sequence[PlannedTrial]:
    record = folder.record()
    if not record.cells and not record.replays:
        return []
    try:
        return _File.model_validate_json((folder.path / FILE).read_bytes()).trials
    except (OSError, ValidationError) as error:
        raise folder.damaged(FILE, "is missing or cut short") from error

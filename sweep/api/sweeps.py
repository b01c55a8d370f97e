"""Start and resume sweeps.

Heavy libraries are imported inside the functions, after the workers have begun to start.
"""

import shlex
import time as clock
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweep.api import options
from sweep.data.options import ReadOptions
from sweep.model.errors import InputError, SweepError
from sweep.search.keys import suggestion
from sweep.search.pool import LocalPool, Pool
from sweep.search.space_file import Settings, Source, load_space
from sweep.tracking.store import server

if TYPE_CHECKING:
    from sweep.api.result import SweepResult
    from sweep.tracking.folder import SweepFolder


def run(
    data: Any,
    target: str,
    *,
    name: str | None = None,
    time: str | float | None = None,
    trials: int | None = None,
    space: Source = "default",
    set: Settings = (),
    metric: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    device: str = "auto",
    folds: int | None = None,
    test_size: float | None = None,
    test: Any = None,
    prune: bool = True,
    ensemble: bool = True,
    store: str | Path | None = None,
    quiet: bool = False,
    **reading: Any,
) -> "SweepResult":
    """Find the best network for `target` in `data`, a path or a DataFrame.

    The options are those of `sweep run`. `reading` takes those on how the table is read, such as
    `task`, `drop`, `group_by` and `order_by`. Ctrl-C keeps the finished trials and returns.
    """
    zero, seconds = clock.monotonic(), options.parse_time(time)
    options.check_whole("trials", trials, 1, 10**6)
    options.check_whole("seed", seed, 0, 2**32 - 1)
    options.check_whole("folds", folds, 1, 100)
    options.check_test(test_size, test)
    options.check_workers(jobs, device)
    known = [field.name for field in fields(ReadOptions)]
    for option in reading.keys() - known:
        raise InputError(
            f'There is no option "{option}". {suggestion(option, [*run.__annotations__, *known])}'
        )
    with closing(LocalPool(jobs, trials)) as pool:
        searched = load_space(space, set).changed({} if ensemble else {"ensemble": False})
        from sweep.api import prepare
        from sweep.search.sizing import check_limits
        from sweep.tracking.folder import SweepFolder, check_name, slug, store_path
        from sweep.tracking.records import SweepRecord

        if name is not None:
            check_name(name, "sweep")
        read = ReadOptions(target=target, **reading)
        made = prepare.prepare(data, read, folds or searched.folds, test_size, test, seed)
        metric = prepare.choose_metric(metric, made.data)
        check_limits(searched, made.data)
        stem = f"{slug(made.record.name)}-{slug(made.encoder.target.name)}"
        folder = SweepFolder.create(store_path(store), name, stem)
        with _unlocking(folder):
            made.data.save(folder.arrays)
            folder.save_encoder(made.encoder.to_dict())
            chosen = dict(time=time, trials=trials, space=space, set=set, metric=metric, seed=seed)
            chosen |= dict(
                folds=folds, test_size=test_size, test=test, prune=prune, ensemble=ensemble
            )
            record = SweepRecord(
                id=uuid.uuid4().hex[:12],
                name=folder.name,
                model_name=stem,
                created=clock.time(),
                command=_command(data, {"target": target} | reading | chosen),
                data=made.record,
                target=made.encoder.target.name,
                task=made.encoder.target.task,
                metric=metric,
                seed=seed,
                space_name=str(space) if isinstance(space, str | Path) else "custom",
                space=searched.to_dict(),
                prune=prune,
                trials=trials,
                seconds=seconds or (None if trials else options.DEFAULT_SECONDS),
                versions=prepare.library_versions(),
                server=server(),
            )
            folder.save_record(record)
            del made
            return _coordinate(folder, pool, zero, device, quiet)


def resume(
    name: str,
    *,
    time: str | float | None = None,
    trials: int | None = None,
    jobs: int | None = None,
    device: str = "auto",
    stored_data: bool = False,
    store: str | Path | None = None,
    quiet: bool = False,
) -> "SweepResult":
    """Finish an interrupted sweep. With `time` or `trials`, run that much more."""
    zero, seconds = clock.monotonic(), options.parse_time(time)
    options.check_whole("trials", trials, 1, 10**6)
    options.check_workers(jobs, device)
    from sweep.tracking.folder import SweepFolder, store_path

    folder = SweepFolder.find(store_path(store), name)
    folder.lock()
    with _unlocking(folder), closing(LocalPool(jobs, trials)) as pool:
        from sweep.api.prepare import file_digest

        record, done, outcome = folder.record(), folder.trials(), folder.outcome()
        path = Path(record.data.path or "")
        if not stored_data and path.is_file() and file_digest(path) != record.data.file_digest:
            raise InputError(
                f'{path} has changed since "{name}" began. Start a new sweep with `sweep run`, or '
                "add --stored-data to go on with the rows as they were."
            )
        used = max([outcome.seconds if outcome else 0.0, *(trial.finished_at for trial in done)])
        if seconds or trials:
            record = record.but(
                seconds=seconds and used + seconds, trials=trials and len(done) + trials
            )
            folder.save_record(record)
        return _coordinate(folder, pool, zero - used, device, quiet)


@contextmanager
def _unlocking(folder: "SweepFolder") -> Iterator[None]:
    try:
        yield
    finally:
        folder.unlock()


def _coordinate(
    folder: "SweepFolder", pool: Pool, zero: float, device: str, quiet: bool
) -> "SweepResult":
    from sweep.api.progress import Progress
    from sweep.api.result import SweepResult
    from sweep.search.coordinator import Coordinator

    with Progress(folder, quiet) as progress:
        outcome = Coordinator(
            folder, pool, progress, zero, "cpu" if device == "auto" else device
        ).run()
    result = SweepResult(folder)
    if outcome.state == "failed":
        last = result.trials[-1]
        raise SweepError(
            f"None of {len(result.trials)} trials completed. The last one {last.state}: {last.note}"
        )
    return result


def _command(data: Any, chosen: dict[str, Any]) -> str:
    """The command line that repeats a sweep."""

    def text(value: Any) -> str:
        return str(value) if isinstance(value, str | Path | int | float) else "FILE"

    words = ["sweep", "run", text(data)]
    for option, value in chosen.items():
        flag = option.replace("_", "-")
        if isinstance(value, dict) and option != "space":
            value = [f"{key}={own}" for key, own in value.items()]
        if isinstance(value, bool):
            default = option in ("prune", "ensemble")
            words += [f"--{flag}" if value else f"--no-{flag}"] * (value != default)
        elif value is not None and not (option == "space" and value == "default"):
            values = value if isinstance(value, list | tuple) else [value]
            words += [word for own in values for word in (f"--{flag}", text(own))]
    return shlex.join(words)

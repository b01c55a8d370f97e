"""Start and resume sweeps.

Heavy libraries are imported inside the functions, after the workers have begun to start.
"""

import shutil
import time as clock
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweep.api import options, running
from sweep.data.options import ReadOptions
from sweep.model.errors import InputError
from sweep.search.keys import suggestion

if TYPE_CHECKING:
    from sweep.api.result import SweepResult
    from sweep.search.space_file import Settings, Source
    from sweep.tracking.folder import SweepFolder


def run(
    data: Any,
    target: str,
    *,
    name: str | None = None,
    time: str | float | None = None,
    trials: int | None = None,
    space: "Source" = "default",
    set: "Settings" = (),
    metric: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    device: str = "auto",
    cluster: str | None = None,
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
    `task`, `drop`, `group_by` and `order_by`. Ctrl-C keeps the finished trials, then raises.
    """
    zero, seconds = clock.monotonic(), options.parse_time(time)
    options.check_whole("trials", trials, 1, 10**6)
    options.check_whole("seed", seed, 0, 2**32 - 1)
    options.check_whole("folds", folds, 1, 100)
    options.check_test(test_size, test)
    device = options.check_workers(jobs, device)
    known = [field.name for field in fields(ReadOptions)]
    for option in reading.keys() - known:
        raise InputError(
            f'There is no option "{option}". {suggestion(option, [*run.__annotations__, *known])}'
        )
    with ExitStack() as stack:
        pool = stack.enter_context(running.workers(jobs, trials, device, cluster))
        from sweep.search.space_file import load_space
        from sweep.tracking.disk import flush
        from sweep.tracking.folder import SweepFolder, check_name, slug, store_path
        from sweep.tracking.store import check_ready_for_runs, server

        searched = load_space(space, set).changed({} if ensemble else {"ensemble": False})
        root = store_path(store)
        check_ready_for_runs(root)
        if name is not None:
            _free_name(SweepFolder(root / "sweeps" / check_name(name, "sweep")))
        from sweep.api import prepare
        from sweep.search.sizing import check_limits
        from sweep.tracking.records import SweepRecord

        read = ReadOptions(target=target, **reading)
        made = prepare.prepare(data, read, folds or searched.folds, test_size, test, seed)
        chosen = dict(time=time, trials=trials, space=space, set=set, metric=metric, seed=seed)
        chosen |= dict(folds=folds, test_size=test_size, test=test, prune=prune, ensemble=ensemble)
        chosen = {"target": target} | reading | chosen
        metric = prepare.choose_metric(metric, made.data)
        check_limits(searched, made.data)
        stem = f"{slug(made.record.name)}-{slug(made.encoder.target.name)}"
        stop = stack.enter_context(running.stop_on_ctrl_c())
        with running.writing(root):
            folder = stack.enter_context(_holding(SweepFolder.create(root, name, stem)))
            made.data.save(folder.arrays)
            flush(*folder.arrays.iterdir())
            folder.save_encoder(made.encoder.to_dict())
            folder.save_seen(made.seen)
            record = SweepRecord(
                id=uuid.uuid4().hex[:12],
                name=folder.name,
                model_name=stem,
                created=clock.time(),
                command=options.command_line(data, chosen, run.__kwdefaults__ or {}),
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
                server=server(root),
            )
            folder.save_record(record)
        del made  # from here on, the arrays are mapped from the disk and shared
        return running.coordinate(folder, pool, stop, zero, quiet)


def resume(
    name: str,
    *,
    time: str | float | None = None,
    trials: int | None = None,
    jobs: int | None = None,
    device: str = "auto",
    cluster: str | None = None,
    stored_data: bool = False,
    store: str | Path | None = None,
    quiet: bool = False,
) -> "SweepResult":
    """Finish an interrupted sweep. With `time` or `trials`, run that much more."""
    zero, seconds = clock.monotonic(), options.parse_time(time)
    options.check_whole("trials", trials, 1, 10**6)
    device = options.check_workers(jobs, device)
    from sweep.tracking.folder import SweepFolder, store_path
    from sweep.tracking.store import check_ready_for_runs, server

    folder = SweepFolder.find(store_path(store), name)
    check_ready_for_runs(folder.store)
    with ExitStack() as stack:
        with running.writing(folder.store):
            folder.lock()
        stack.enter_context(_holding(folder))
        record, done, outcome = folder.record(), folder.trials(), folder.outcome()
        if record.server != server(folder.store) and folder.experiment_id():
            from sweep.tracking.experiment import check_present

            check_present(folder)
        record = record.but(server=server(folder.store))
        if outcome and outcome.state == "finished" and not (seconds or trials):
            with running.writing(folder.store):
                folder.save_record(record)
            return _finished(folder, quiet)
        folder.check_whole(done)  # before the outcome is cleared
        used = max([outcome.seconds if outcome else 0.0, *(trial.finished_at for trial in done)])
        if seconds or trials:
            record = record.but(
                seconds=seconds and used + seconds, trials=trials and len(done) + trials
            )
        most = record.trials and max(1, record.trials - len(done))
        pool = stack.enter_context(running.workers(jobs, most, device, cluster))
        if not stored_data:
            _check_data(folder)
        stop = stack.enter_context(running.stop_on_ctrl_c())
        with running.writing(folder.store):
            folder.clear_outcome()  # first, or a kill here would leave the new budget unused
            folder.save_record(record)
        return running.coordinate(folder, pool, stop, zero - used, quiet)


@contextmanager
def _holding(folder: "SweepFolder") -> Iterator["SweepFolder"]:
    """Takes a locked folder. One that never became a sweep is removed."""
    try:
        yield folder
    finally:
        if not folder.exists():
            shutil.rmtree(folder.path, ignore_errors=True)
        folder.unlock()


def _free_name(folder: "SweepFolder") -> None:
    if folder.exists():
        from sweep.tracking.experiment import is_deleted

        if not is_deleted(folder):
            raise folder.name_taken()
        folder.set_aside()


def _check_data(folder: "SweepFolder") -> None:
    from sweep.api.prepare import file_digest

    data = folder.record().data
    if (path := Path(data.path or "")).is_file() and file_digest(path) != data.file_digest:
        raise InputError(
            f'{path} has changed since "{folder.name}" began. Start a new sweep with `sweep run`, '
            "or add --stored-data to go on with the rows as they were."
        )


def _finished(folder: "SweepFolder", quiet: bool) -> "SweepResult":
    """A finished sweep needs no workers."""
    from sweep.api.progress import Progress
    from sweep.api.result import SweepResult

    progress = Progress(folder, quiet)
    if (outcome := folder.outcome()) and outcome.run_id is None:
        running.log_what_is_left(folder, progress.warn)
    else:
        progress.say(f"{folder.name} is finished. To go on, give --time or --trials.")
    return SweepResult(folder)

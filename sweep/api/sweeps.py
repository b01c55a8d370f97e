"""Start and resume sweeps.

Heavy libraries are imported inside the functions, after the workers have begun to start.
"""

import threading
import time as clock
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweep import __version__
from sweep.api import options
from sweep.columns.options import ReadOptions
from sweep.messages import InputError, SweepError, did_you_mean
from sweep.search.workers.choice import workers
from sweep.search.workers.pool import Pool
from sweep.surroundings import stop_on_ctrl_c
from sweep.tracking.disk import writing
from sweep.tracking.scratch import is_scratch

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler

    from sweep.api.result import SweepResult
    from sweep.search.space_file import Settings, SpaceSource
    from sweep.tracking.folder import SweepFolder


def run(
    data: Any,
    target: str,
    *,
    name: str | None = None,
    time: str | float | None = None,
    trials: int | None = None,
    space: "SpaceSource" = "default",
    set: "Settings" = (),
    model: "str | Callable[..., Any] | None" = None,
    loss: "str | Callable[..., Any] | None" = None,
    metric: "str | Callable[..., Any] | None" = None,
    sampler: "str | BaseSampler" = "tpe",
    max_weights: int | None = None,
    replay: str | Path | None = None,
    tag: options.Tags = (),
    note: str = "",
    threshold: str | float | None = None,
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
    `task`, `positive`, `weight` and `order_by`. Ctrl-C keeps the finished trials, then raises.
    """
    started, seconds = clock.monotonic(), options.parse_time(time)
    options.check_whole("trials", trials, 1, 10**6)
    options.check_whole("seed", seed, 0, 2**32 - 1)
    options.check_whole("folds", folds, 1, 100)
    options.check_whole("max-weights", max_weights, 1, 10**12)
    tags = options.parse_tags(tag)
    options.check_note(note)
    options.check_test(test_size, test)
    to_use = options.check_workers(jobs, device)
    known = [field.name for field in fields(ReadOptions)]
    for option in reading.keys() - known:
        raise InputError(
            f'There is no option "{option}". {did_you_mean(option, [*run.__annotations__, *known])}'
        )
    typed = {"target": target} | reading
    typed |= dict(time=time, trials=trials, space=space, set=set, model=model, loss=loss)
    typed |= dict(metric=metric, threshold=threshold, sampler=sampler, max_weights=max_weights)
    typed |= dict(seed=seed, folds=folds, test_size=test_size, test=test)
    typed |= dict(prune=prune, ensemble=ensemble)
    arguments = options.command_line(data, typed, run.__kwdefaults__ or {})
    with workers(store, jobs, trials, to_use, cluster, __version__) as pool:
        from sweep.search import repeating
        from sweep.search.strategy import Strategy
        from sweep.tracking.folder import store_path
        from sweep.tracking.store import check_ready_for_runs, free_name
        from sweep.train.cuts import Cut

        root, cut = store_path(store), None if threshold is None else Cut.parse(threshold)
        if source := None if replay is None else repeating.find_replayed(root, replay, arguments):
            strategy = Strategy.of(source)
            loss, metric = source.user_code("loss"), source.user_code("metric")
            metric = metric or source.record().metric
        else:
            strategy = Strategy.chosen(
                space, set, model, sampler, prune=prune, ensemble=ensemble, max_weights=max_weights
            )
        check_ready_for_runs(root)
        free_name(root, name)
        from sweep.search.objective import choose_objective, implied_metric
        from sweep.search.prepare import create_sweep, library_versions, prepare

        metric = implied_metric(metric, loss)
        prepared = prepare(
            data,
            ReadOptions(target=target, **reading),
            folds or strategy.space.folds,
            test_size,
            test,
            seed,
            metric if isinstance(metric, str) else None,
            strategy.space.final_networks,
        )
        chosen = choose_objective(metric, loss, cut, strategy.space, prepared.data)
        own_loss = chosen.code.get("loss")
        with_loss = prepared.data.with_loss(own_loss) if own_loss else prepared.data
        strategy = replace(strategy, space=chosen.space).for_table(with_loss)
        planned = strategy.planned
        if source:
            planned = repeating.trials_to_replay(
                source, prepared.data, prepared.record.fingerprint, seed
            )
        if planned:
            trials = min(trials or len(planned), len(planned))
        seconds = seconds or (None if trials else options.DEFAULT_SECONDS)
        with stop_on_ctrl_c() as stop:
            folder = create_sweep(
                root,
                name,
                prepared,
                chosen.code | strategy.code,
                planned,
                **strategy.record_fields(),
                arguments=arguments,
                is_repeatable=not (seconds or source or repeating.has_objects(arguments)),
                replays=source and source.name,
                metric=chosen.metric,
                own_metric=chosen.own_metric,
                cut=chosen.cut,
                seed=seed,
                jobs=pool.jobs,
                given_jobs=None if cluster else jobs,
                device="auto" if cluster else device,
                tags=tags,
                note=note,
                versions=library_versions(__version__),
                trials=trials,
                seconds=seconds,
            )
            del prepared, with_loss  # from here on, the arrays are mapped from the disk and shared
            try:
                own_sampler = None if isinstance(sampler, str) else sampler
                return _coordinate(folder, pool, stop, started, quiet, own_sampler)
            finally:
                folder.unlock()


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
    """Finish an interrupted sweep. With `time` or `trials`, run that much more.

    `jobs` and `device` are the sweep's own, unless they are given.
    """
    started, seconds = clock.monotonic(), options.parse_time(time)
    options.check_whole("trials", trials, 1, 10**6)
    options.check_workers(jobs, device)
    from sweep.api.result import SweepResult
    from sweep.reporting.progress import Progress
    from sweep.search import resume as stored
    from sweep.search.repeating import with_command
    from sweep.tracking import reruns
    from sweep.tracking.folder import SweepFolder, store_path
    from sweep.tracking.store import check_ready_for_runs

    folder = SweepFolder.find(store_path(store), name)
    check_ready_for_runs(folder.store)
    with folder.locked():
        record, outcome = stored.reopened_record(folder), folder.outcome()
        is_whole_grid = record.cells == len(folder.trials())
        if outcome and outcome.state == "finished" and (is_whole_grid or not (seconds or trials)):
            with writing(folder.store):
                folder.save_record(record)
            progress = Progress(folder, quiet)
            if outcome.run_id is None or reruns.unlogged(folder):
                stored.log_what_is_left(folder, progress.warn)
            elif is_whole_grid:
                progress.say(f"{folder.name} has run every cell of its grid.")
            else:
                progress.say(f"{folder.name} is finished. To go on, give --time or --trials.")
            return SweepResult(folder)
        budget = stored.extended_budget(folder, record, seconds, trials)
        if not cluster:
            jobs, device = jobs or record.given_jobs, record.device if device == "auto" else device
        device = options.check_workers(jobs, device)
        with workers(store, jobs, budget.trials_left, device, cluster, __version__) as pool:
            if not stored_data:
                stored.check_data_unchanged(folder)
            with stop_on_ctrl_c() as stop:
                with writing(folder.store):
                    folder.clear_outcome()  # first, or a kill here would leave the budget unused
                    record = stored.for_workers(budget.record, pool.jobs)
                    folder.save_record(with_command(record, folder.path, None))
                return _coordinate(folder, pool, stop, started - budget.seconds_used, quiet)


class Stopped(KeyboardInterrupt):
    """Raised once a stopped sweep is saved, so that no script goes on as if it had finished."""

    def __init__(self, result: "SweepResult") -> None:
        super().__init__(f"the finished trials are kept: sweep.show({result.name!r})")
        self.result = result


def _coordinate(
    folder: "SweepFolder",
    pool: Pool,
    stop: threading.Event,
    started: float,
    quiet: bool,
    sampler: "BaseSampler | None" = None,
) -> "SweepResult":
    from sweep.api.result import SweepResult
    from sweep.reporting.progress import Progress
    from sweep.search.coordinator import Coordinator

    try:
        with writing(folder.store), Progress(folder, quiet) as progress:
            outcome = Coordinator(folder, pool, progress, stop, started, sampler).run()
    except SweepError as error:
        if is_scratch(folder.store):
            raise
        kept = f"The finished trials are kept, and `{folder.resume_command}` goes on from there."
        raise type(error)(f"{error}\n{kept}") from error
    result = SweepResult(folder)
    if outcome.state == "interrupted":
        if not is_scratch(folder.store):
            progress.warn(f"Stopped. To go on: {folder.resume_command}")
        raise Stopped(result)
    if outcome.state == "failed":
        last = result.trials[-1]
        raise SweepError(
            f"None of {len(result.trials)} trials completed. The last one {last.state}: {last.note}"
            + (f"\n{last.traceback}" if result.record.functions else "")
        )
    return result

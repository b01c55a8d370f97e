"""Prepares every sweep of a store for the UI, and each one again when it changes.

`sweep ui` does this in a process of its own, which it starts once its link is ready. A thread would
not do, since drawing changes settings that the caller's notebook shares.
"""

import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from sweep.messages import SweepError, one_line, printable
from sweep.surroundings import borrowed
from sweep.tracking.child import settings_from_parent
from sweep.tracking.folder import SweepFolder
from sweep.tracking.registry import Registry
from sweep.tracking.store import recorded_server

Step = Callable[[SweepFolder], None]
_PAUSE = 2  # seconds between looks at the store
_PAUSE_WHILE_RUNNING = 10  # seconds; each update takes time from the sweep's training


def prepare_store(steps: Sequence[Step]) -> None:
    """The whole life of that process. With the setting `watch`, it goes on until it is ended."""
    settings = settings_from_parent()
    asked_for = SweepFolder(Path(settings["folder"]))
    os.nice(5)  # the UI's pages, and any sweep that is training, come first
    prepared: dict[str, object] = {}  # each sweep's stamp when it was last prepared
    with borrowed():
        _describe_models(asked_for.store)
        while True:
            folders = _sweeps_beside(asked_for)
            stamps = {folder.name: _stamp(folder) for folder in folders}
            changed = [each for each in folders if stamps[each.name] != prepared.get(each.name)]
            _prepare(changed, steps)
            prepared = stamps
            if not settings["watch"]:
                return
            time.sleep(_PAUSE)


def _describe_models(store: Path) -> None:
    """Version 0.1 gave models no description. Those from other people's stores are left alone."""
    with suppress(SweepError):  # the registry may be out of reach, or not ours to write to
        registry = Registry(store)
        for name in registry.names():
            champion = registry.champion(name)
            if champion and SweepFolder.with_id(store, champion.tags.get("sweep.id")):
                registry.describe(champion)


def _prepare(folders: list[SweepFolder], steps: Sequence[Step]) -> None:
    """Each step is taken for all sweeps before the next, so that the quick ones show soon."""
    failed = set()
    for step in steps:
        for folder in folders:
            try:
                if folder.name not in failed:
                    step(folder)
            except Exception as error:  # whatever is wrong with one sweep must stop no other
                failed.add(folder.name)
                cause = error if isinstance(error, SweepError) else one_line(error)
                print(printable(f'"{folder.name}" was not prepared. {cause}'), file=sys.stderr)


def _sweeps_beside(asked_for: SweepFolder) -> list[SweepFolder]:
    """That sweep, and then the latest first of those whose runs are in the same MLflow."""
    found = [asked_for]
    for folder in reversed(SweepFolder.all(asked_for.store)):
        with suppress(SweepError):  # `sweep list` says what is wrong with it
            if folder.name != asked_for.name and (
                recorded_server(folder) == recorded_server(asked_for)
            ):
                found.append(folder)
    return found


def _stamp(folder: SweepFolder) -> object:
    """Differs once the sweep has stopped or resumed, and every so often while it runs."""
    paths = [folder.path / name for name in ("outcome.json", "experiment", "trials")]
    try:
        outcome, experiment, trials = (path.exists() and path.stat().st_mtime for path in paths)
        if not outcome and folder.exists() and folder.is_running():
            return experiment, trials // _PAUSE_WHILE_RUNNING, "running"
        return experiment, trials, outcome
    except OSError:  # it was moved or resumed between two of those calls
        return None

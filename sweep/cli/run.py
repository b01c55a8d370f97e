"""`sweep run` and `sweep resume`."""

import signal
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sweep
from sweep.cli.options import Json, Name, Store, Threshold, option, with_reading_options
from sweep.cli.reading import Data
from sweep.cli.show import print_result

if TYPE_CHECKING:
    from sweep.api.result import SweepResult

Jobs = Annotated[int | None, option("--jobs", "N", "Worker processes; else one a core, or a GPU.")]
Device = Annotated[str, option("--device", "NAME", "auto, cpu or cuda.")]
Cluster = Annotated[str | None, option("--cluster", "ADDRESS", "Train on this Dask cluster.")]
Quiet = Annotated[bool, option("--quiet", None, "Show no progress.")]


@with_reading_options
def run(
    data: Data,
    target: Annotated[str, option("--target", "COL", "The column to predict.")],
    name: Annotated[str | None, option("--name", "NAME", "Else <file>-<target>-<n>.")] = None,
    time: Annotated[
        str | None, option("--time", "T", "The budget: 30s, 10m, 1h30m. Else 60s.")
    ] = None,
    trials: Annotated[
        int | None, option("--trials", "N", "Stop after N; alone, no time limit.")
    ] = None,
    space: Annotated[
        str, option("--space", "NAME|FILE", "default, plain, tutorial or a file.")
    ] = "default",
    set: Annotated[
        list[str] | None,
        option(
            "--set", "KEY=VALUE", "Change the space: lr=0.01, optimizer=adam,sgd, width=16..64."
        ),
    ] = None,
    model: Annotated[
        str | None, option("--model", "FILE.py:NAME", "A function that builds your own network.")
    ] = None,
    loss: Annotated[
        str | None, option("--loss", "NAME", "mse, mae, huber, or your own as FILE.py:NAME.")
    ] = None,
    sampler: Annotated[
        str, option("--sampler", "NAME", "tpe, random, or grid, which needs no budget.")
    ] = "tpe",
    max_weights: Annotated[
        int | None, option("--max-weights", "N", "Of the winner, over all folds and members.")
    ] = None,
    replay: Annotated[
        str | None, option("--replay", "NAME|DIR", "Train that sweep's trials again, exactly.")
    ] = None,
    metric: Annotated[
        str | None,
        option(
            "--metric",
            "NAME",
            "rmse, mae, r2, mape, rmsle; or log_loss, accuracy, balanced_accuracy, f1, auc, "
            "average_precision; or a scikit-learn scorer, or FILE.py:NAME.",
        ),
    ] = None,
    threshold: Threshold = None,
    seed: Annotated[int, option("--seed", "N", "For the split and the trials; else 0.")] = 0,
    jobs: Jobs = None,
    device: Device = "auto",
    cluster: Cluster = None,
    folds: Annotated[
        int | None, option("--folds", "N", "Folds, or windows of time. 1 is one 80/20 split.")
    ] = None,
    test_size: Annotated[
        float | None, option("--test-size", "SHARE", "0 is none. Else 0.2, up to 10,000 rows.")
    ] = None,
    test: Annotated[
        str | None, option("--test", "FILE", "Take the test rows from this file.")
    ] = None,
    no_prune: Annotated[
        bool, option("--no-prune", None, "Train every trial for all its epochs.")
    ] = False,
    no_ensemble: Annotated[
        bool, option("--no-ensemble", None, "Let only single trials win.")
    ] = False,
    tag: Annotated[
        list[str] | None, option("--tag", "KEY=VALUE", "For MLflow, `list` and `show`.")
    ] = None,
    note: Annotated[str, option("--note", "TEXT", "What the sweep is for.")] = "",
    store: Store = None,
    quiet: Quiet = False,
    json: Json = False,
    **reading: Any,
) -> None:
    """Find the best network for a table."""
    given = {key: value for key, value in locals().items() if value is not None}
    given |= {key: value for key, value in given.pop("reading").items() if value is not None}
    given |= {"prune": not given.pop("no_prune"), "ensemble": not given.pop("no_ensemble")}
    del given["json"]
    _sweep(sweep.run, given, json)


def resume(
    name: Name,
    time: Annotated[str | None, option("--time", "T", "Run this much longer.")] = None,
    trials: Annotated[int | None, option("--trials", "N", "Run this many more trials.")] = None,
    jobs: Jobs = None,
    device: Device = "auto",
    cluster: Cluster = None,
    stored_data: Annotated[
        bool, option("--stored-data", None, "Go on although the data file has changed.")
    ] = False,
    store: Store = None,
    quiet: Quiet = False,
    json: Json = False,
) -> None:
    """Finish an interrupted sweep, or give one more budget."""
    given = {key: value for key, value in locals().items() if key != "json"}
    _sweep(sweep.resume, given, json)


def _sweep(verb: Callable[..., "SweepResult"], given: dict[str, Any], json: bool) -> None:
    from sweep.api.sweeps import Stopped

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        print_result(verb(**given), json, given.get("store"))
    except Stopped as stopped:
        print_result(stopped.result, json, given.get("store"))
        raise typer.Exit(130) from None

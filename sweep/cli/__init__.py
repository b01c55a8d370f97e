"""The `sweep` command. Each command imports heavy libraries only when it runs."""

import gc
import os
import sys
from typing import Annotated

import typer

from sweep import __version__
from sweep.cli import browse, experiments, inspect, predict, promote, run, show
from sweep.messages import InputError, SweepError, printable

app = typer.Typer(
    help="Find the best neural network for a table, browse every attempt, and serve the winner.",
    epilog="Start with: sweep run houses.csv --target price",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(run.run)
app.command()(run.resume)
app.command()(inspect.inspect)
app.command("list")(show.list_all)
app.command()(show.show)
app.command()(experiments.rerun)
app.command()(experiments.compare)
app.command()(browse.ui)
app.command()(browse.report)
app.command()(promote.promote)
app.command()(promote.rollback)
app.command()(predict.predict)
app.command()(predict.serve)
app.command()(predict.export)


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(200_000)  # with the default, collections take a quarter of the imports' time
    # OpenBLAS's idle threads would spin on the workers' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app()
    except SweepError as error:
        lines = map(printable, str(error).splitlines())
        print("Error:", "\n".join(lines), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except MemoryError:
        print("Error: Out of memory. Use fewer rows or columns, or allow more.", file=sys.stderr)
        sys.exit(1)
    finally:
        # This spares the interpreter a last collection of every library's objects. But Triton,
        # which an export to ONNX loads with torch's CUDA build, would then report its own as leaks.
        if "triton" not in sys.modules:
            gc.freeze()

"""Predictions for a file, a chunk at a time, so that memory stays flat."""

import re
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import pandas as pd
import torch
from rich.console import Console
from rich.progress import Progress, TextColumn

from sweep.columns.dialect import Dialect
from sweep.files import writers
from sweep.files.reader import Reader
from sweep.messages import quoted
from sweep.model.predictor import Predictor

_MOST_WARNINGS = 50
_MOST_THREADS = 8  # each holds a chunk in memory


@dataclass
class Predicted:
    output: str | None
    rows: int = 0
    warnings: list[str] = field(default_factory=list)


def predict_file(model: Predictor, reader: Reader, output: Path | None, quiet: bool) -> Predicted:
    """Writes each row with its answers to `output`, or to standard output: all of them or none."""
    suffix, result = writers.output_format(output), Predicted(str(output) if output else None)
    warnings: dict[str, str] = {}
    console = Console(stderr=True)
    bar = Progress(
        *Progress.get_default_columns(),
        TextColumn("{task.fields[rows]:,} rows"),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=quiet or not console.is_terminal,
    )
    bar_id = bar.add_task("Predicting", total=1.0, rows=0)

    def tables(answered: Iterator["Answered"]) -> Iterator[pd.DataFrame]:
        for frame, answers, found in answered:
            names = _free_names(model.task.answer_columns, set(frame.columns))
            if names != model.task.answer_columns:
                warnings[""] = f"The table has such columns already, so ours is {quoted(names[0])}."
            for warning in found:
                _keep(warning, warnings)
            if suffix in writers.SEPARATORS and _has_decimal_commas(reader.dialect):
                answers = answers.apply(_with_commas)
            yield pd.concat([frame, answers.set_axis(names, axis=1)], axis=1)
            result.rows += len(frame)
            bar.update(bar_id, completed=reader.fraction, rows=result.rows)

    with bar, closing(_answered(model, reader)) as answered:
        frames = tables(answered)
        frames = chain([next(frames)], frames)  # the first chunk tells how the input is written
        with writers.whole_or_nothing(output) as file:
            if suffix == ".parquet":
                writers.write_parquet(frames, file, reader.types)
            elif separator := writers.SEPARATORS.get(suffix):
                if separator == "," and reader.dialect.separator in (";", "|"):
                    separator = reader.dialect.separator
                writers.write_text(frames, file, separator)
            else:
                writers.write_json(frames, file)
    result.warnings = [*reader.notes, *list(warnings.values())[:_MOST_WARNINGS]]
    return result


Answered = tuple[pd.DataFrame, pd.DataFrame, list[str]]  # a chunk, its answers, its warnings


def _answered(model: Predictor, reader: Reader) -> Generator[Answered, None, None]:
    """A chunk to a core. Torch's own threads share no parsing, and stall on a busy machine."""

    def answer(frame: pd.DataFrame, first_row: int) -> Answered:
        parsed = model.encoder.parse(frame, reader.dialect, first_row)
        return frame, model.answers(parsed), parsed.warnings

    n_cores, first_row, running = torch.get_num_threads(), 1, deque[Future[Answered]]()
    n_threads = min(n_cores, _MOST_THREADS)
    try:
        with ThreadPoolExecutor(n_threads, "predict", torch.set_num_threads, (1,)) as pool:
            for frame in reader.chunks():
                running.append(pool.submit(answer, frame, first_row))
                first_row += len(frame)
                if len(running) > n_threads:
                    yield running.popleft().result()
            yield from (future.result() for future in running)
    finally:
        torch.set_num_threads(n_cores)


def _keep(warning: str, kept: dict[str, str]) -> None:
    """One warning a column, since every chunk may repeat it. Its count is of one chunk only."""
    column = warning.partition('", row')[0].partition('": ')[0]
    if column in kept:
        warning = re.sub(r"( \([^()]* too\))?\.$", " (later rows too).", kept[column])
    kept[column] = warning


def _has_decimal_commas(dialect: Dialect) -> bool:
    return set({**dialect.decimal.from_cells, **dialect.decimal.from_options}.values()) == {","}


def _with_commas(answers: pd.Series) -> pd.Series:
    """A spreadsheet that expects 0,25 would take 0.25 for text, or for 25."""
    return answers.astype("str").str.replace(".", ",") if answers.dtype.kind == "f" else answers


def _free_names(names: list[str], taken: set[str]) -> list[str]:
    free, n = names, 1
    while taken.intersection(free):
        n += 1
        free = [f"{name}_{n}" for name in names]
    return free

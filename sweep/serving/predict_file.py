"""Predictions for a file, a chunk at a time, so that memory stays flat."""

import re
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from rich.console import Console
from rich.progress import Progress, TextColumn

from sweep.columns.category import CategoryColumn
from sweep.columns.cells import is_blank
from sweep.columns.dialect import Dialect
from sweep.columns.encoder import Encoder
from sweep.columns.names import find_name
from sweep.columns.oddities import Oddity, summed_up
from sweep.files import writers
from sweep.files.reader import Reader
from sweep.messages import InputError, quoted
from sweep.model.predictor import Predictor

_MOST_THREADS = 8  # each holds a chunk in memory


@dataclass
class Predicted:
    output: str | None
    rows: int = 0
    warnings: list[str] = field(default_factory=list)


def predict_file(
    model: Predictor, reader: Reader, output: Path | None, quiet: bool, interval: float | None
) -> Predicted:
    """Writes each row with its answers to `output`, or to standard output: all of them or none."""
    suffix, result = writers.output_format(output), Predicted(str(output) if output else None)
    level = model.checked_level(interval)
    notes: set[str] = set()
    oddities: dict[tuple[str, str], Oddity] = {}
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
            names = _free_names(list(answers), set(frame.columns))
            if names != list(answers):
                notes.add(f"The table has such columns already, so ours is {quoted(names[0])}.")
            _keep(found, oddities)
            if suffix in writers.SEPARATORS and model.classes:  # as the training file spelt them
                spellings = dict(zip(model.classes, model.target.class_names, strict=True))
                answers["prediction"] = answers["prediction"].map(spellings)
            if suffix in writers.SEPARATORS and _has_decimal_commas(reader.dialect):
                answers = answers.apply(_with_commas)
            yield pd.concat([frame, answers.set_axis(names, axis=1)], axis=1)
            result.rows += len(frame)
            bar.update(bar_id, completed=reader.fraction, rows=result.rows)

    with bar, closing(_answered(model, reader, level)) as answered:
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
    result.warnings = [*reader.notes, *notes, *summed_up(list(oddities.values()))]
    return result


Answered = tuple[pd.DataFrame, pd.DataFrame, list[Oddity]]  # a chunk, and what it gave


def _answered(model: Predictor, reader: Reader, level: float | None) -> Generator[Answered]:
    """A chunk to a core. Torch's own threads share no parsing, and stall on a busy machine."""

    def answer(frame: pd.DataFrame, first_row: int) -> Answered:
        parsed = model.encoder.parse(frame, reader.dialect, first_row)
        return frame, model.answers(parsed, level=level), parsed.oddities

    n_cores, first_row, running = torch.get_num_threads(), 1, deque[Future[Answered]]()
    n_threads = min(n_cores, _MOST_THREADS)
    try:
        with ThreadPoolExecutor(n_threads, "predict", torch.set_num_threads, (1,)) as pool:
            for frame in reader.chunks(partial(_could_be_data, model.encoder)):
                running.append(pool.submit(answer, frame, first_row))
                first_row += len(frame)
                if len(running) > n_threads:
                    yield running.popleft().result()
            yield from (future.result() for future in running)
    finally:
        torch.set_num_threads(n_cores)


def _could_be_data(encoder: Encoder, row: pd.DataFrame) -> bool:
    """For a row that starts with a word such as Average, or that has nothing but its first cell."""
    name, word = next(
        (name, cells.iloc[0]) for name, cells in row.items() if not is_blank(cells)[0]
    )
    columns = [*encoder.columns, encoder.target_column]
    place = find_name(name, [column.name for column in columns])
    column = None if place is None else columns[place]
    if isinstance(column, CategoryColumn) and column.key(word) in column.level_codes:
        return True
    # The word may be a name or a new label, if the rest of the row is filled in and ordinary.
    try:
        parsed = encoder.parse(row)
    except InputError:
        return False
    is_ordinary = all(column and oddity.column == column.name for oddity in parsed.oddities)
    return is_ordinary and not np.isnan(encoder.encode(parsed.values).numbers).any()


def _keep(found: list[Oddity], kept: dict[tuple[str, str], Oddity]) -> None:
    """Each kind once for a column, since every chunk may repeat it."""
    for oddity in found:
        if first := kept.get((oddity.column, oddity.kind)):
            # The count that the first one ends with is of one chunk only.
            text = re.sub(r"( \([^()]* too\))?\.$", " (later rows too).", first.text)
            oddity = first._replace(text=text)
        kept[oddity.column, oddity.kind] = oddity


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

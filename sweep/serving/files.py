"""Predictions for a file, a chunk at a time, so that memory stays flat."""

import json
import re
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import pandas as pd
import torch

from sweep.data.files import Chunks
from sweep.model.columns import HINTS
from sweep.model.names import quoted
from sweep.model.predictor import Predictor
from sweep.serving import writers

_MOST_WARNINGS = 50
_MOST_THREADS = 8  # each holds a chunk in memory


@dataclass
class Predicted:
    output: str | None
    rows: int = 0
    warnings: list[str] = field(default_factory=list)


def predict_file(
    model: Predictor, chunks: Chunks, output: Path | None, advance: Callable[[float, int], None]
) -> Predicted:
    """Writes each row with its answers to `output`, or to standard output: all of them or none."""
    suffix, result = writers.output_format(output), Predicted(str(output) if output else None)
    warnings: dict[str, str] = {}

    def tables(answered: Iterator["Answered"]) -> Iterator[pd.DataFrame]:
        for frame, answers, found in answered:
            names = _free_names(model.output_columns, set(frame.columns))
            if names != model.output_columns:
                warnings[""] = f"The table has such columns already, so ours is {quoted(names[0])}."
            for warning in found:
                _keep(warning, warnings)
            if suffix in writers.SEPARATORS and _has_decimal_commas(frame):
                answers = answers.apply(_with_commas)
            yield pd.concat([frame, answers.set_axis(names, axis=1)], axis=1)
            result.rows += len(frame)
            advance(chunks.fraction, result.rows)

    with closing(_answered(model, chunks)) as answered:
        frames = tables(answered)
        frames = chain([next(frames)], frames)  # the first chunk tells how the input is written
        with writers.whole_or_nothing(output) as file:
            if suffix == ".parquet":
                writers.write_parquet(frames, file, chunks.types)
            elif separator := writers.SEPARATORS.get(suffix):
                if separator == "," and chunks.separator in (";", "|"):
                    separator = chunks.separator
                writers.write_text(frames, file, separator)
            else:
                writers.write_json(frames, file)
    result.warnings = [*chunks.notes, *list(warnings.values())[:_MOST_WARNINGS]]
    return result


Answered = tuple[pd.DataFrame, pd.DataFrame, list[str]]  # a chunk, its answers, its warnings


def _answered(model: Predictor, chunks: Chunks) -> Generator[Answered, None, None]:
    """A chunk to a core. Torch's own threads share no parsing, and stall on a busy machine."""

    def answer(frame: pd.DataFrame, first_row: int) -> Answered:
        encoded = model.encoder.encode_frame(frame, first_row)
        return frame, model.frame(model.outputs(encoded.numbers, encoded.codes)), encoded.warnings

    n_cores, first_row, running = torch.get_num_threads(), 1, deque[Future[Answered]]()
    n_threads = min(n_cores, _MOST_THREADS)
    try:
        with ThreadPoolExecutor(n_threads, "predict", torch.set_num_threads, (1,)) as pool:
            for frame in chunks:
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


def _has_decimal_commas(frame: pd.DataFrame) -> bool:
    marks = {sure for sure, _ in json.loads(frame.attrs[HINTS]).values()}
    return "," in marks and "." not in marks


def _with_commas(answers: pd.Series) -> pd.Series:
    """A spreadsheet that expects 0,25 would take 0.25 for text, or for 25."""
    return answers.astype("str").str.replace(".", ",") if answers.dtype.kind == "f" else answers


def _free_names(names: list[str], taken: set[str]) -> list[str]:
    free, n = names, 1
    while taken.intersection(free):
        n += 1
        free = [f"{name}_{n}" for name in names]
    return free

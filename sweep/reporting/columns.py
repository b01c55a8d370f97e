"""Which columns the winner leans on: how much worse it does when one is shuffled."""

from dataclasses import dataclass

import numpy as np

from sweep.columns.encoder import Encoder
from sweep.model.network import Blend
from sweep.model.storage import StoredModel
from sweep.train.dataset import Dataset, sample_rows

MULTIPLICATIONS = 3e10  # a few seconds of one core; more columns or weights get fewer rows
FEWEST_ROWS, MOST_ROWS = 100, 4000
MOST_COLUMNS = 200
LOOKUP_COST = 20  # fetching a value from a table takes about as long as this many multiplications


@dataclass(frozen=True)
class Reliance:
    loss: str
    rises: dict[str, float]  # of the loss, for each column; largest first
    n_untested: int  # past MOST_COLUMNS, those least correlated with the predictions


def reliance(model: StoredModel, data: Dataset) -> Reliance:
    """On validation rows, each through the networks that did not train on it.

    The test rows stay out of it, since people choose columns by what this shows.
    """
    blend, encoder = Blend(model, data.task), Encoder.from_dict(model.encoder)
    sources = np.array(
        [*encoder.number_sources, *encoder.code_sources, *encoder.token_sources], object
    )
    names = list(dict.fromkeys(sources))
    n_weights = (
        sum(t.size for member in model.members for t in member.tensors.values()) / data.n_folds
    )
    n_weights += LOOKUP_COST * blend.hints.values_per_row if blend.hints else 0
    n_rows = MULTIPLICATIONS / (n_weights * min(len(names), MOST_COLUMNS))
    per_fold = int(np.clip(n_rows, FEWEST_ROWS, MOST_ROWS)) // data.n_val_folds + 1
    # A small fold is repeated, which averages over several shuffles.
    folds = [np.resize(sample_rows(rows, per_fold), per_fold) for rows in data.val_rows]
    rows, loss = np.concatenate(folds), data.task.metrics[0]
    donors = np.random.default_rng(0).permutation(rows)
    true_inputs, donated = data.encoded(rows), data.encoded(donors)

    def predict(shuffled: str | None) -> np.ndarray:
        """With all of one column's numbers, codes and tokens taken from the donors."""
        ends = np.cumsum([array.shape[1] for array in true_inputs[:-1]])
        triples = zip(np.split(sources == shuffled, ends), donated, true_inputs, strict=True)
        numbers, codes, tokens = (np.split(np.where(*each), len(folds)) for each in triples)
        return np.concatenate(
            [blend.predict(numbers[k], codes[k], tokens[k], k) for k in range(len(folds))]
        )

    predicted, n_untested = predict(None), max(0, len(names) - MOST_COLUMNS)
    if n_untested:
        # Tokens have no order that a correlation could show, so worded columns are always tested.
        order = np.argsort(-_correlation(np.nan_to_num(np.hstack(true_inputs[:2])), predicted))
        names = list(dict.fromkeys([*encoder.token_sources, *sources[order]]))[:MOST_COLUMNS]
    truth = data.truth(rows)
    usual = data.task.score(loss, truth, predicted)
    rises = {name: data.task.score(loss, truth, predict(name)) - usual for name in names}
    return Reliance(loss, dict(sorted(rises.items(), key=lambda pair: -pair[1])), n_untested)


def _correlation(inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Each input's strongest with any output, up to a common factor."""
    x, y = ((part - part.mean(0)) / (part.std(0) + 1e-12) for part in (inputs, outputs))
    return np.abs(x.T @ y).max(1)

"""Prediction intervals for a regression. `promotion/calibration.py` fits their tensors.

A row's error is taken to be its error size times a draw from one distribution that all rows share.
The size is the product of a few curves, each of one column or of the prediction itself.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..messages import InputError, counted, quoted

COLUMNS = ("prediction_lower", "prediction_upper")


def parse_level(given: Any) -> float:
    """The share of the true values that an interval should hold."""
    try:
        level = float(given)
    except TypeError, ValueError:
        level = math.nan
    if not 0 < level < 1:
        raise InputError(
            f"The interval is {quoted(given)}, but must be a share between 0 and 1, such as 0.9."
        )
    return level


@dataclass(frozen=True)
class Curve:
    """A factor for each value of one source: the prediction, then the numbers, then the codes."""

    source: int
    knots: np.ndarray  # rising values, with straight lines between their factors
    factors: np.ndarray  # one for each knot, and a last one for a gap

    def places(self, values: np.ndarray) -> np.ndarray:
        """Among the factors, with a fraction for a value between two knots."""
        places = np.interp(values, self.knots, np.arange(len(self.knots)))
        return np.where(np.isnan(values), len(self.knots), places)

    def at(self, places: np.ndarray) -> np.ndarray:
        return np.interp(places, np.arange(len(self.factors)), self.factors)


def source_values(
    source: int, predicted: np.ndarray, numbers: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    if source == 0:
        return predicted[:, 0]
    is_number = source <= numbers.shape[1]
    return numbers[:, source - 1] if is_number else codes[:, source - 1 - numbers.shape[1]]


@dataclass(frozen=True)
class Intervals:
    curves: list[Curve]
    # Out-of-fold errors, each divided by its row's size: these many quantiles, evenly spread.
    errors: np.ndarray

    @property
    def highest_level(self) -> float:
        """A new error is as likely to fall in any gap between the known ones, or past an end."""
        return (len(self.errors) - 1) / (len(self.errors) + 1)

    def check(self, level: float) -> None:
        if level > self.highest_level:
            most = math.floor(self.highest_level * 1000) / 1000
            raise InputError(
                f"The interval is {level}, but this model's are calibrated on "
                f"{counted(len(self.errors), 'error')}, which is enough for at most {most}. "
                "Ask for less. Rows of uneven --weight count as fewer."
            )

    def sizes(self, predicted: np.ndarray, numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
        sizes = np.ones(len(predicted))
        for curve in self.curves:
            sizes *= curve.at(curve.places(source_values(curve.source, predicted, numbers, codes)))
        return sizes

    def bounds(
        self, level: float, predicted: np.ndarray, numbers: np.ndarray, codes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As predicted values. The truth falls below the first as often as above the second."""
        n_outside = max(0, math.floor((len(self.errors) + 1) * (1 - level) / 2 + 1e-9) - 1)
        # An interval always holds its own prediction, even where most errors lie to one side.
        below, above = min(self.errors[n_outside], 0), max(self.errors[-1 - n_outside], 0)
        sizes = self.sizes(predicted, numbers, codes)[:, None]
        return predicted + below * sizes, predicted + above * sizes

    def to_tensors(self) -> dict[str, np.ndarray]:
        tensors = {"errors": self.errors, "sources": np.array([c.source for c in self.curves], int)}
        for number, curve in enumerate(self.curves):
            tensors |= {f"knots.{number}": curve.knots, f"factors.{number}": curve.factors}
        return tensors

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, np.ndarray]) -> "Intervals":
        curves = [
            Curve(source, tensors[f"knots.{number}"], tensors[f"factors.{number}"])
            for number, source in enumerate(tensors["sources"].tolist())
        ]
        return cls(curves, tensors["errors"])

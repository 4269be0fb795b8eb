"""A single figure or the reason why there is none, and the mean of many with its uncertainty."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


@dataclass(frozen=True)
class Score:
    value: float | None = None
    by_frame: Mapping[int, float] = field(default_factory=dict)
    missing: str = ""
    """The reason why there is no value."""

    @classmethod
    def mean(cls, by_frame: Mapping[int, float], otherwise: str) -> "Score":
        """Take the mean of some frames' values. `otherwise` says why there might be none."""
        return cls(float(np.mean(list(by_frame.values()))), by_frame) if by_frame else cls(missing=otherwise)


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float
    cases: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Estimate":
        """Estimate a mean with its 95% percentile bootstrap interval, which stays within the range of a rate."""
        from scipy.stats import bootstrap

        if min(values) == max(values):
            return cls(values[0], values[0], values[0], len(values))
        interval = bootstrap([values], np.mean, method="percentile", batch=500, random_state=0).confidence_interval
        return cls(float(np.mean(values)), float(interval.low), float(interval.high), len(values))

    def text(self, form: str) -> str:
        """Write the mean and its interval. `form` is a format for one number. A single case has no interval."""
        return form.format(self.mean) + (f" ({form.format(self.low)} to {form.format(self.high)})" * (self.cases > 1))


Table = Mapping[str, Mapping[str, Estimate]]
"""Estimates by row, and then by the name of a score."""


def estimates(cases: Sequence[Mapping[str, float]]) -> dict[str, Estimate]:
    """Estimate the mean of each score, over those of the cases that have it."""
    keys = dict.fromkeys(key for case in cases for key in case)
    return {key: Estimate.of([case[key] for case in cases if key in case]) for key in keys}


def table_as_json(table: Table) -> dict[str, Any]:
    return {name: {key: estimate._asdict() for key, estimate in row.items()} for name, row in table.items()}

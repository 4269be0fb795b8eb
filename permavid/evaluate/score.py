"""A single figure or the reason why there is none, and the mean of many with its uncertainty."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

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


class Unavailable(Exception):
    """A metric's package or weights can't be had. The metric is then missing; nothing stands in for it."""


@contextmanager
def needing(what: str) -> Iterator[None]:
    """Turn a failure to import a metric's package, or to load its weights, into `Unavailable`."""
    try:
        yield
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        raise Unavailable(f"It needs {what} ({' '.join(str(error).split())[:200]}).") from error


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

"""A mean over cases, with its uncertainty."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float
    cases: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Estimate":
        """With the 95% percentile bootstrap interval, which stays within the range of a rate."""
        from scipy.stats import bootstrap

        if min(values) == max(values):
            return cls(values[0], values[0], values[0], len(values))
        interval = bootstrap([values], np.mean, method="percentile", batch=500, random_state=0).confidence_interval
        return cls(float(np.mean(values)), float(interval.low), float(interval.high), len(values))

    def text(self, form: str) -> str:
        """`form` is a format for one number. A single case has no interval."""
        return form.format(self.mean) + (f" ({form.format(self.low)} to {form.format(self.high)})" * (self.cases > 1))

"""The speed table. Each module here has `measure(options)`, which yields rows; shared code is in `support`."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Options:
    authors: Path | None = None
    """A checkout of the authors' repository. Rows that need it go without a baseline when there is none."""


@dataclass(frozen=True, kw_only=True)
class Row:
    work: str
    seconds: float
    baseline: str = ""
    """What it is compared with, or why that didn't run."""
    baseline_seconds: float | None = None
    target_ratio: float | None = None
    target_seconds: float | None = None
    checks: Mapping[str, bool] = field(default_factory=dict)
    """Further conditions of the target, each worded with its figure: `{"310 MB, under 500": True}`."""
    note: str = ""

    @property
    def ratio(self) -> float | None:
        return None if self.baseline_seconds is None else self.baseline_seconds / self.seconds

    @property
    def met(self) -> bool | None:
        """None where there is no target, or no baseline to judge it by."""
        results = list(self.checks.values())
        if self.target_seconds is not None:
            results.append(self.seconds <= self.target_seconds)
        if self.target_ratio is not None:
            if self.ratio is None:
                return None if all(results) else False
            results.append(self.ratio >= self.target_ratio)
        return all(results) if results else None


def timed(work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.process_time) -> float:
    """The best of several runs, in CPU seconds. Work on several cores passes `time.perf_counter` as its clock."""
    seconds = []
    for _ in range(repeats):
        start = clock()
        work()
        seconds.append(clock() - start)
    return min(seconds)

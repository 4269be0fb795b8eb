"""One figure, or the reason why there is none."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Score:
    value: float | None = None
    by_frame: Mapping[int, float] = field(default_factory=dict)
    missing: str = ""
    """Why there is no value."""

    @classmethod
    def mean(cls, by_frame: Mapping[int, float], otherwise: str) -> "Score":
        """The mean of some frames' values. `otherwise` says why there might be none."""
        return cls(float(np.mean(list(by_frame.values()))), by_frame) if by_frame else cls(missing=otherwise)


class Unavailable(Exception):
    """A metric's package or weights can't be had. The metric is then missing; nothing stands in for it."""


@contextmanager
def needing(what: str) -> Iterator[None]:
    """Around the import of a metric's package, or the loading of its weights."""
    try:
        yield
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        raise Unavailable(f"It needs {what} ({' '.join(str(error).split())[:200]}).") from error

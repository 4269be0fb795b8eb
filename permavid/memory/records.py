"""A memory's history. Everything else about it follows from replaying these in order."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ..edits.grade import Grade
from .segment import Segment

Scope = Literal["global", "local", "grade", "none"]


@dataclass(frozen=True, eq=False)
class Frames:
    """A chunk, the start image, or footage."""

    segments: tuple[Segment, ...]
    original: bool = True
    """False for frames that only repeat memory."""


@dataclass(frozen=True, eq=False)
class Edit:
    """An edit of the newest frame, which it replaces."""

    frame: int
    scope: Scope
    """`none` when the edited picture changed nothing."""
    geometry: bool
    """Whether the scene's shape changed, and so depth is outdated too."""
    segment: Segment = field(repr=False)

    @property
    def mask(self) -> np.ndarray:
        """H×W booleans: the edited part of the frame."""
        return self.segment.read("mask")

    @property
    def grade(self) -> Grade:
        """The colour change of an edit whose scope is `grade`."""
        return Grade(self.segment.read("grade_matrix"), self.segment.read("grade_curves"))


@dataclass(frozen=True)
class Lens:
    """The start image's intrinsics, as the first path that had any gave them."""

    intrinsics: tuple[float, float, float, float]


Record = Frames | Edit | Lens

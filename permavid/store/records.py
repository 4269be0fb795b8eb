"""The records that make up a world's history. All of its memory follows from applying them in order."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from ..media.filters import Size
from .recipe import Recipe
from .segment import Segment, StoredFile
from .sources import Source

Scope = Literal["global", "local", "grade", "removal", "none"]


@dataclass(frozen=True)
class Frames:
    """Some frames that were added at once: a chunk, the start image, footage, or a cut."""

    segments: tuple[Segment, ...]
    count: int
    """How many of the files' frames count. A world that was rewound into a chunk has only the first few."""
    original: bool = True
    """False for frames that only repeat memory."""
    recipe: Recipe | None = None
    cut: bool = False
    """True if these frames begin a new shot."""
    source: Source | None = None
    """The user's own file, if these frames come from one. It also gives their times and their sound."""
    grades: tuple[Segment, ...] = ()
    """The files of the grades that are applied to the source's pictures, in order, before each frame's layer."""
    canvas: Size | None = None
    """The size of the full-size pictures, where that is not the source's. Layers then cover the whole picture."""
    stills: bool = False
    """True for frames that are memory and not video: a panorama's tiles, a set of photos, or a cut's preview."""

    def __len__(self) -> int:
        return self.count

    def place(self, position: int) -> tuple[Segment, int]:
        """Return the file that holds one of these frames, and the frame's position in that file."""
        for segment in self.segments:
            if position < len(segment):
                break
            position -= len(segment)
        return segment, position

    def first(self, count: int) -> "Frames":
        return self if count >= self.count else replace(self, count=count)


@dataclass(frozen=True)
class Edit:
    """An edit of the newest frame, which it replaces."""

    frame: int
    scope: Scope
    """`none` when the edited picture changed nothing."""
    geometry: bool
    """Whether the scene's shape changed, and so depth is outdated too."""
    segment: Segment = field(repr=False)
    prompt: str | None = None
    """The world's prompt from here on."""
    recipe: Recipe | None = field(default=None, repr=False)
    fade: int = 0
    """Frames over which a grade comes in. With any, the edited frame itself stays as it was."""

    @property
    def mask(self) -> np.ndarray:
        """H×W booleans: the edited part of the frame."""
        return self.segment.read("mask")


@dataclass(frozen=True)
class Lens:
    """The start image's intrinsics, as the first path that had any gave them."""

    intrinsics: tuple[float, float, float, float]
    pose: tuple[float, ...] | None = None
    """Camera to world, by rows, if that path is in coordinates of its own which the world takes on."""
    down: tuple[float, float, float] | None = None
    """The unit vector of gravity in those coordinates."""


Record = Frames | Edit | Lens


def segments_of(record: Record) -> tuple[Segment, ...]:
    return record.segments if isinstance(record, Frames) else (record.segment,) if isinstance(record, Edit) else ()


def files_of(record: Record) -> tuple[StoredFile, ...]:
    """Return every file that a record needs: its chunk files, its grades and its source."""
    if not isinstance(record, Frames):
        return segments_of(record)
    return (*record.segments, *record.grades, *(record.source.files if record.source else ()))

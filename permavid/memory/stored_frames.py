"""A world's frames as they were recorded: its history, its files and its grades. No later edit is laid in here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from ..edits.grade import Grade
from ..errors import InputError
from ..media.filters import Size, unpacked_mask
from ..store.records import Edit, Frames, Record
from ..store.segment import Segment
from ..store.timeline import placed
from .index import Index
from .moving import ROAMS, Marked, unpacked

_JUMP = 0.2
"""The view distance between two frames beyond which they are not one continuous motion."""


@dataclass(frozen=True, eq=False, repr=False)
class StoredFrames:
    """The records of a history in order, with the file that each frame is read from."""

    size: Size
    records: tuple[Record, ...] = ()
    places: tuple[tuple[Segment, int], ...] = ()
    """Each frame's file, and its position in that file."""
    later_marks: Mapping[int, Segment] = field(default_factory=dict)
    """The files of motion masks that were found after a frame was stored, by frame number.

    A single picture can't show what moves; the chunk that follows it can.
    """
    invented_in_edits: Mapping[int, np.ndarray] = field(default_factory=dict)
    """The pixels that a preview invented in frames that were edited afterwards, as packed bits by frame number."""

    def with_record(self, record: Record) -> StoredFrames:
        """Append a record. If it holds frames, they follow the last frame."""
        if not isinstance(record, Frames):
            return replace(self, records=(*self.records, record))
        new = [(segment, position) for segment in record.segments for position in range(len(segment))]
        marks = {len(self.places) - 1: segment for segment in record.segments if "moved" in segment.names}
        places = (*self.places, *new[: len(record)])
        return replace(self, records=(*self.records, record), places=places, later_marks={**self.later_marks, **marks})

    def with_last_frame(self, edit: Edit, invented: np.ndarray) -> StoredFrames:
        """Put an edit's picture in the place of the last frame, given the H×W pixels of it that a preview invented."""
        masks = {**self.invented_in_edits, edit.frame: np.packbits(invented)}
        return replace(self, places=(*self.places[:-1], (edit.segment, 0)), invented_in_edits=masks)

    def read(self, name: str, frame: int) -> np.ndarray:
        """Read one of a frame's arrays, such as `rgb` or `depth`."""
        segment, position = self.places[frame]
        return segment.read(name, position)

    def marks(self, frame: int) -> np.ndarray:
        """Read a frame's H×W marks on what moves, as the bits `ROAMS` and `LASTS`."""
        frame, marks = frame % len(self.places), np.zeros(self.size[::-1], np.uint8)
        if "moving" in self.places[frame][0].names:
            marks |= unpacked(self.read("moving", frame), self.size)
        if later := self.later_marks.get(frame):
            marks |= unpacked(later.read("moved", 0), self.size)
        for edit in self._removals:  # A removed thing is no memory of its place, just as one that moves.
            if edit.frame > frame:
                marks |= self._removed_by(edit, frame) * ROAMS
        return marks

    def removed(self, frame: int) -> np.ndarray:
        """Read the H×W mask of the things that removals take out of a frame."""
        frame %= len(self.places)
        masks = (self._removed_by(edit, frame) for edit in self._removals if edit.frame >= frame)
        return np.any([np.zeros(self.size[::-1], bool), *masks], axis=0)

    @cached_property
    def _removals(self) -> list[Edit]:
        return [record for record in self.records if isinstance(record, Edit) and record.scope == "removal"]

    def _removed_by(self, edit: Edit, frame: int) -> np.ndarray:
        return unpacked_mask(edit.segment.read("removed", frame), self.size)

    def invented(self, frame: int) -> np.ndarray:
        """Read the H×W mask of the pixels that a preview invented, in a frame that is otherwise real."""
        in_file = "invented" in self.places[frame][0].names
        bits = self.read("invented", frame) if in_file else self.invented_in_edits.get(frame % len(self.places))
        return np.zeros(self.size[::-1], bool) if bits is None else unpacked_mask(bits, self.size)


@dataclass(frozen=True)
class Grading:
    """A grade, with the time at which it takes effect.

    While a grade fades in, frames are still made and stored in the old look, and only the video shows the change.
    Memory takes on the grade at the end of the chunk in which the fade ends.
    """

    edit: Edit
    grade: Grade
    until: int | None
    """The first frame that is stored in the new look. None while the fade is under way."""

    def in_memory(self, image: np.ndarray, frame: int) -> np.ndarray:
        """Bring a stored frame into the new look, if memory has taken that on and the frame is older."""
        return self.grade.apply(image) if self.until is not None and frame < self.until else image

    def fades(self, frame: int) -> bool:
        """Whether this frame is stored in the old look, while the video shows some or all of the new one."""
        return frame > self.edit.frame and (self.until is None or frame < self.until)

    def in_video(self, image: np.ndarray, frame: int) -> np.ndarray:
        """Give a stored frame the share of the new look that the video shows at that moment."""
        if not self.fades(frame):
            return image
        share = min((frame - self.edit.frame) / self.edit.fade, 1)
        return cv2.addWeighted(self.grade.apply(image), share, image, 1 - share, 0)


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """Every frame of a world, with its pose, its depth and its marks, in the look that the grades give it."""

    stored: StoredFrames
    index: Index
    gradings: tuple[Grading, ...] = ()

    def __len__(self) -> int:
        return len(self.places)

    @property
    def size(self) -> Size:
        return self.stored.size

    @property
    def records(self) -> tuple[Record, ...]:
        return self.stored.records

    @property
    def places(self) -> tuple[tuple[Segment, int], ...]:
        return self.stored.places

    @property
    def edits(self) -> tuple[Edit, ...]:
        return tuple(record for record in self.records if isinstance(record, Edit))

    @property
    def cuts(self) -> frozenset[int]:
        """The numbers of the frames that a cut made."""
        return frozenset(first for first, record in placed(self.records) if record.cut)

    @property
    def version(self) -> int:
        """How many global edits there have been. Only colour of the current version is used."""
        return sum(edit.scope == "global" for edit in self.edits)

    @property
    def fading(self) -> Edit | None:
        """The edit of the grade that is still fading in, if there is one."""
        return self.gradings[-1].edit if self.gradings and self.gradings[-1].until is None else None

    def checked_frame(self, frame: int) -> int:
        """Return the number of an existing frame. A negative number counts from the end."""
        if not -len(self) <= frame < len(self):
            raise InputError(f"The world has {len(self)} frames, counted from 0, so there is no frame {frame}.")
        return frame % len(self)

    def frame(self, frame: int) -> np.ndarray:
        """Return a frame as the video shows it."""
        image = self.stored.read("rgb", frame)
        for grading in self.gradings:
            image = grading.in_video(image, frame % len(self))
        return image

    def identity(self, frame: int) -> tuple[Any, ...]:
        """Return a value that is equal for frames which the video shows alike, without reading their pixels."""
        (segment, position), fades = self.places[frame], (one for one in self.gradings if one.fades(frame))
        return segment.digest, position, *((one.edit.segment.digest, one.edit.frame, one.edit.fade) for one in fades)

    def image(self, frame: int) -> np.ndarray:
        """Return a frame as the RGB bank holds it, which is with every later grade applied."""
        return self.graded(self.stored.read("rgb", frame), frame)

    def graded(self, picture: np.ndarray, frame: int) -> np.ndarray:
        """Apply to a picture of a frame, at any size, the grades that memory has taken on since that frame."""
        for grading in self.gradings:
            picture = grading.in_memory(picture, frame % len(self))
        return picture

    def depth(self, frame: int) -> np.ndarray:
        """Return a frame's H×W depth in metres as it was stored, with 0 for unknown."""
        return self.stored.read("depth", frame).astype(np.float32)

    def relit(self, frame: int) -> bool:
        """Whether a global edit has outdated the colour of this frame."""
        return any(edit.scope == "global" and edit.frame > frame for edit in self.edits)

    def marks(self, frame: int) -> np.ndarray:
        """Return a frame's H×W marks on what moves, as the bits `ROAMS` and `LASTS`."""
        return self.stored.marks(frame)

    def marked(self, frame: int) -> Marked:
        return Marked(self.marks(frame), self.depth(frame), self.index.path[frame])

    def lead_in(self, most: int) -> int:
        """Count the frames, up to `most`, that lead to the current view with no edit, preview or jump among them."""
        since = max([len(self) - 1 - most, 0, *(edit.frame for edit in self.edits if edit.scope != "none")])
        frames, original = np.arange(since, len(self)), self.index.original[since:]
        steps = self.index.apart(frames[1:], frames[:-1])
        return int(np.cumprod(((steps < _JUMP) & original[1:] & original[:-1])[::-1]).sum())

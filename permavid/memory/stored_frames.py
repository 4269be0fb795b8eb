"""A world's history, and the files that hold the pixels of its frames. Nothing here knows what an edit outdates."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..media.filters import Size, unpacked_mask
from ..store.records import Edit, Frames, Record
from ..store.segment import Segment
from .moving import ROAMS, unpacked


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
        frame, nothing = frame % len(self.places), np.zeros(self.size[::-1], bool)
        return np.any(
            [nothing, *(self._removed_by(one, frame) for one in self._removals if one.frame >= frame)], axis=0
        )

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

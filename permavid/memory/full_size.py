"""A world's frames at the size of the user's own files: the source's picture, then grades, then layers."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..edits.grade import Grade
from ..media.filters import Size
from ..media.images import resize
from ..store.layers import Layer, read_layer
from ..store.records import Edit, Frames
from ..store.sources import Source
from ..store.timeline import locate, start_of
from .stored_frames import Recording


def full_size(memory: Recording) -> Size:
    """Return the size of the world's source, or of a reframed replay. Without either it is the working size."""
    start = start_of(memory.records)
    return start.canvas or (start.source.size if start.source else memory.size)


@dataclass(frozen=True)
class FullFrame:
    """How one frame is put together at full size. Nothing is decoded until `picture` is called."""

    size: Size
    source: Source | None
    """The one source frame that this frame starts from. None if the first change covers the whole picture."""
    changes: tuple[Grade | Layer, ...]

    @classmethod
    def of(cls, memory: Recording, frame: int) -> FullFrame | None:
        """Return a frame as the video shows it, or None if the world has it only at the working size."""
        frame, size = frame % len(memory), full_size(memory)
        record, position = locate(memory.records, frame)
        full = cls._recorded(record, position, size)
        for edit in memory.edits:
            if edit.frame == frame and edit.scope != "none" and not edit.fade:
                full = cls._edited(full, edit, size)
        return None if any(grading.fades(frame) for grading in memory.gradings) else full

    def picture(self, deep: bool = False) -> np.ndarray:
        """Return the frame as uint8 RGB. With `deep`, a source of more bits gives uint16."""
        picture = self.source.picture(0, deep) if self.source else np.zeros((*self.size[::-1], 3), np.uint8)
        for change in self.changes:
            picture = change.over(picture) if isinstance(change, Layer) else change.apply(picture)
        return picture

    def changed(self) -> np.ndarray:
        """Return H×W booleans: the pixels that are not the source's own."""
        changed = np.full(self.size[::-1], any(isinstance(change, Grade) for change in self.changes))
        for layer in self.changes:
            if isinstance(layer, Layer):
                changed[layer.window] |= layer.rgba[..., 3] > 0
        return changed

    @classmethod
    def _recorded(cls, record: Frames, position: int, size: Size) -> FullFrame | None:
        layer = read_layer(*record.place(position))
        if layer and layer.covers(size):
            return cls(size, None, (layer,))
        if record.source is None or record.source.size != size:
            return None
        grades = map(Grade.stored_in, record.grades)
        return cls(size, record.source.at([position]), (*grades, *filter(None, [layer])))

    @classmethod
    def _edited(cls, full: FullFrame | None, edit: Edit, size: Size) -> FullFrame | None:
        """Add an edit to a frame. A local edit that has no layer is enlarged from the working size."""
        change: Grade | Layer | None = read_layer(edit.segment, 0)
        if isinstance(change, Layer) and change.covers(size):
            return cls(size, None, (change,))
        if change is None and edit.scope == "removal":  # The thing is not in this frame.
            return full
        if change is None and edit.scope == "grade":
            change = Grade.of_edit(edit)
        if change is None and edit.scope == "local" and full:
            opacity = cv2.resize(edit.mask.astype(np.float32), size)
            change = Layer.cropped(resize(edit.segment.read("rgb", 0), size), opacity)
        return replace(full, changes=(*full.changes, change)) if full and change else None


def full_picture(memory: Recording, frame: int) -> np.ndarray:
    """Return a frame as the video shows it, at full size. One that has no source is enlarged."""
    full = FullFrame.of(memory, frame)
    return full.picture() if full else resize(memory.frame(frame), full_size(memory))

"""Stored frames as they are delivered: at the source's size, with each later grade, local edit and removal in force."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import cv2
import numpy as np

from ..camera import CameraPath
from ..edits.background import Donor, FrameView, fill_from, nearby_frames
from ..edits.grade import Grade
from ..geometry.projection import invert
from ..media.filters import feathered, fill_holes, grow, resized_mask
from ..media.images import resize, size_of
from ..store.records import Edit
from ..store.segment import Segment
from ..store.sources import Source
from ..store.timeline import locate
from .banks import Memory
from .compositing import Canvas
from .full_size import FullFrame, full_size
from .repair import repair

_FEATHER = 2
"""Pixels at the working size, around a removed thing's mask, over which the fill fades into the frame."""
_DEPTH_HALO = 0.025
"""The share of the picture by which predicted depth spreads a near thing over its background."""
_CACHED_DONORS = 64
"""How many other frames stay in RAM at the working size. One hole in a long clip may look at about that many."""
_CACHED_PIXELS = 14 * 3840 * 2160
"""How much of them stays in RAM at full size. At 4K that is a few more frames than one hole is filled from."""


@dataclass(frozen=True)
class Finished:
    """One frame with every change in force. Only `picture` has the full size; the rest have the working size."""

    camera: CameraPath
    picture: np.ndarray
    depth: np.ndarray
    marks: np.ndarray
    changed: np.ndarray
    """The pixels that a local edit or a removal has changed, or that the model has made."""
    hole: np.ndarray
    """The pixels that had to be filled, because something was removed or this frame's camera never saw them."""
    missing: np.ndarray
    """The pixels that no frame could supply. They only continue their surroundings, and are left to the model."""
    lost: tuple[Edit, ...] = ()
    """Local edits that could not be placed in this frame."""
    redrawn: bool = False
    """True if no pixel lies where it did in the stored frame, as from another camera or after a global edit."""


class Finisher:
    """Finishes a memory's frames, and keeps those that it has read for filling the holes of others.

    A grade that is still fading in is applied in full, unless it is told to leave such a grade to the video.
    """

    def __init__(self, memory: Memory, completes_fades: bool = True) -> None:
        self.memory = memory
        self._gradings = [one for one in memory.gradings if completes_fades or one.until is not None]
        self._donor_view = lru_cache(_CACHED_DONORS)(self._read_donor)
        pictures = min(_CACHED_PIXELS // math.prod(full_size(memory)), _CACHED_DONORS)
        self._donor_picture = lru_cache(pictures)(lambda frame: self._edited(frame, small=False).rgb)

    def untouched(self, frame: int) -> bool:
        """Whether a frame is sure to be no more than its source and its grades. No picture is decoded to tell that."""
        if not self.memory.index.rgb_valid[frame] or self.memory.stored.removed(frame).any():
            return False
        full = FullFrame.of(self.memory, frame)
        return all(isinstance(change, Grade) for change in full.changes) if full else not self.source(frame)

    def grades(self, frame: int) -> tuple[Segment, ...]:
        """The files of all the grades that are applied to a frame's source."""
        later = [one for one in self._gradings if one.until is None or frame < one.until or frame == one.edit.frame]
        return (*locate(self.memory.records, frame)[0].grades, *(one.edit.segment for one in later))

    def source(self, frame: int) -> Source | None:
        """The one frame of the user's file that a frame comes from."""
        record, position = locate(self.memory.records, frame)
        return record.source and record.source.at([position])

    def picture(self, frame: int) -> np.ndarray:
        """A frame at the working size, with its grades and no later edit."""
        return self._faded(self.memory.image(frame))

    def _edited(self, frame: int, small: bool) -> Canvas:
        """A frame with its grades and local edits. It has the full size if the world has that, unless `small`."""
        full = None if small else FullFrame.of(self.memory, frame)
        edited = repair(self.memory, frame, self.memory.graded(full.picture(), frame) if full else None)
        edited.rgb = self._faded(edited.rgb)
        return edited

    def _faded(self, picture: np.ndarray) -> np.ndarray:
        fading = self._gradings and self._gradings[-1].until is None
        return self._gradings[-1].grade.apply(picture) if fading else picture

    def finished(self, frame: int, small: bool = False) -> Finished:
        """A frame with its later local edits laid in, and with what was removed replaced by the background."""
        memory, removed = self.memory, self.memory.stored.removed(frame)
        edited = self._edited(frame, small)
        changed, missing, camera = resized_mask(edited.opacity, memory.size), edited.missing, memory.index.path[frame]
        marks, depth = edited.marks * ~(changed | removed), edited.depth
        result = Finished(camera, edited.rgb, depth, marks, changed, missing, missing, tuple(edited.lost))
        if not removed.any():
            return result
        behind = depth * ~grow(removed, _DEPTH_HALO * max(memory.size))
        result = filled(replace(result, depth=behind), removed, self.donors(frame))
        depth = invert(fill_holes(invert(behind), behind > 0)) * (depth > 0)
        return replace(result, depth=depth, missing=result.missing | missing & ~removed)

    def donors(self, frame: int, still_only: bool = False) -> list[Donor]:
        """The other frames that may show a frame's holes, the nearest in time first, with or without what moves."""
        memory, nearby = self.memory, nearby_frames(frame, self.memory.index.original)
        return [self.donor(other, weight, still_only) for other, weight in nearby if not memory.relit(other)]

    def donor(self, frame: int, weight: float, still_only: bool) -> Donor:
        return Donor(partial(self._donor_view, frame, still_only), weight, partial(self._donor_picture, frame))

    def _read_donor(self, frame: int, still_only: bool) -> FrameView:
        edited = self._edited(frame, small=True)
        unusable = grow(self.memory.stored.removed(frame), 1) | edited.missing | self.memory.invented(frame)
        unusable |= still_only & (edited.marks > 0)
        return FrameView(self.memory.index.path[frame], edited.inverse_depth, edited.rgb, ~unusable)


def filled(frame: Finished, hole: np.ndarray, donors: list[Donor], still_only: bool = False) -> Finished:
    """A frame whose hole is filled from other frames. What none of them shows is `missing`, and is smoothed over.

    If the donors are `still_only`, what moves in the frame itself is left out of aligning them.
    """
    size, with_rim = size_of(frame.picture), grow(hole, _FEATHER)
    small = resize(frame.picture, size_of(hole))
    usable = ~(with_rim | still_only & (frame.marks > 0))
    picture, found = fill_from(
        FrameView(frame.camera, invert(frame.depth), small, usable), frame.picture, donors, with_rim
    )
    if (missing := hole & ~found).any():
        smooth = cv2.convertScaleAbs(fill_holes(resize(picture, size_of(hole)), ~missing, 127))
        picture = np.where(resize(missing.astype(np.float32), size)[..., None] > 0, resize(smooth, size), picture)
    share = resize(feathered(hole, _FEATHER + 1), size)
    picture = cv2.blendLinear(picture, frame.picture, share, 1 - share)
    return replace(frame, picture=picture, changed=frame.changed | with_rim, hole=frame.hole | hole, missing=missing)

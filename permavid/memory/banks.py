"""The RGB and depth banks, and the edit-aware update."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, repeat
from typing import Any

import numpy as np

from ..camera import CameraPath
from ..camera.script.motions import gravity
from ..edits.grade import Grade
from ..geometry.projection import invert, projections, typical_inverse_depth
from ..media.filters import Size, nearest
from ..media.images import resize
from ..store.records import Edit, Frames, Lens, Record
from ..store.segment import Segment
from ..store.traces import Trace
from ..tracking.vertical import find_vertical
from .grading import Grading
from .index import Index
from .invalidation import Invalidation
from .moving import Marked, unpacked
from .pictures import gray_scale
from .rendering import Rendering, render
from .retrieval import Reference, Retrieval, retrieve
from .shortlist import spread
from .source import Source
from .tracing import trace

_JUMP = 0.2
"""Radians, plus travel in typical depths. Frames that are farther apart are not one motion."""


@dataclass(frozen=True)
class Outdated:
    """The frames that one edit took out of each bank."""

    rgb: np.ndarray
    depth: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Memory:
    """Immutable. Every frame of the video is an entry of both banks until an edit outdates it."""

    size: Size
    records: tuple[Record, ...]
    index: Index
    places: tuple[tuple[Segment, int], ...]
    """Each frame's file, and its position there."""
    down: np.ndarray
    """The unit vector of gravity, as the first frames show it."""
    gray_scale: float
    """Of depth in control videos. The first depth sets it, so that it never jumps between chunks."""
    invalidations: tuple[Invalidation, ...] = ()
    outdated: tuple[Outdated, ...] = ()
    """One for each edit."""
    filling: Mapping[int, np.ndarray] = field(default_factory=dict)
    """For each edited preview frame, as packed bits: the pixels that the preview invented, which are not memory."""
    hindsight: Mapping[int, Segment] = field(default_factory=dict)
    """For a frame that a chunk started from, that chunk's file, if it showed that something in the frame moves."""
    gradings: tuple[Grading, ...] = ()
    frozen: int | None = None
    """A frame whose moving things are warped as if they stood still."""
    blends: bool = True
    """False, for the ablation, warps each place from one frame alone."""

    @classmethod
    def of(cls, records: Sequence[Record], size: Size) -> Memory:
        """Replay a history, which starts with frames."""
        first = records[0]
        assert isinstance(first, Frames)
        index = _entries(first, size, age=0)
        return cls(size, (first,), index, _places(first), _vertical(index), gray_scale(index.inverse_depth)).become(
            records
        )

    def become(self, records: Sequence[Record]) -> Memory:
        """The memory of another history. Where that only goes on from this one, only the rest is read."""
        if tuple(records[: len(self.records)]) != self.records:
            return self.of(records, self.size)
        memory = self
        chunks: list[Frames] = []
        for record in records[len(self.records) :]:
            if isinstance(record, Frames):
                chunks.append(record)
            elif isinstance(record, Lens):
                memory = memory.with_lens(record)
            else:
                memory, chunks = memory.with_frames(*chunks).with_edit(record), []
        return memory.with_frames(*chunks)

    def __len__(self) -> int:
        return len(self.places)

    @property
    def edits(self) -> tuple[Edit, ...]:
        return tuple(record for record in self.records if isinstance(record, Edit))

    @property
    def cuts(self) -> frozenset[int]:
        """The frames that a cut made."""
        chunks = [record for record in self.records if isinstance(record, Frames)]
        starts = accumulate(map(len, chunks), initial=0)
        return frozenset(start for start, chunk in zip(starts, chunks, strict=False) if chunk.cut)

    @property
    def version(self) -> int:
        """How many global edits there have been. Only colour of the current version is used."""
        return sum(edit.scope == "global" for edit in self.edits)

    @property
    def fading(self) -> Edit | None:
        """The grade that is still fading in."""
        return self.gradings[-1].edit if self.gradings and self.gradings[-1].until is None else None

    def with_frames(self, *chunks: Frames) -> Memory:
        ages, places, hindsight, gradings = [], list(self.places), dict(self.hindsight), self.gradings
        for chunk in chunks:
            hindsight |= {len(places) - 1: one for one in chunk.segments if "moved" in one.names}
            ages.append(len(places))
            places += _places(chunk)
            if gradings and (last := gradings[-1]).until is None and len(places) > last.edit.frame + last.edit.fade:
                gradings = (*gradings[:-1], replace(last, until=len(places)))
        parts = [self.index, *map(_entries, chunks, repeat(self.size), ages)]
        scale = self.gray_scale or next(filter(None, (gray_scale(part.inverse_depth) for part in parts[1:])), 0)
        memory = replace(self, records=self.records + chunks, index=Index.concatenate(parts), places=tuple(places))
        return replace(memory, gray_scale=scale, hindsight=hindsight, gradings=gradings)

    def with_lens(self, lens: Lens) -> Memory:
        """Set the camera of a memory of one frame."""
        pose = self.index.path.camera_to_world if lens.pose is None else np.reshape(lens.pose, (1, 4, 4))
        path = CameraPath(pose, lens.intrinsics)
        index = replace(self.index, path=path, projections=projections(path), asked=path.camera_to_world)
        index = replace(index, asked_lenses=path.intrinsics)
        down = self.down if lens.down is None else np.array(lens.down)
        return replace(self, records=(*self.records, lens), index=index, down=down)

    def with_edit(self, edit: Edit) -> Memory:
        """Replace the newest frame, and outdate what the edit's scope says."""
        memory = replace(self, index=self.index.without_colour()) if edit.scope == "global" else self
        if edit.frame > 0 and (edit.scope == "local" or edit.geometry):
            memory = memory._invalidated(edit)
        if edit.scope != "none" and not edit.fade:
            memory = memory._replaced(edit, self.invented() & ~edit.mask if edit.scope == "local" else self.invented())
        if edit.scope == "grade":
            memory = replace(
                memory,
                gradings=(*memory.gradings, Grading(edit, Grade.of_edit(edit), None if edit.fade else edit.frame)),
            )
        lost = (self.index.rgb_valid & ~memory.index.rgb_valid, self.index.depth_valid & ~memory.index.depth_valid)
        outdated = (*self.outdated, Outdated(*map(np.flatnonzero, lost)))
        return replace(memory, records=(*self.records, edit), outdated=outdated)

    def _invalidated(self, edit: Edit) -> Memory:
        found = Trace.stored_in(edit.segment) or trace(self, edit.mask, edit.segment.read("depth", 0), edit.geometry)
        earlier, latest = self.invalidations, Invalidation.of(edit.frame, edit.geometry, found)
        if edit.geometry and edit.scope == "local":
            reshaped = edit.mask & (edit.segment.read("depth", 0) > self.depth(-1))
            earlier = tuple(one.without(reshaped, self.index.projections[-1]) for one in earlier)
        return replace(self, index=latest.applied_to(self.index, self.size), invalidations=(*earlier, latest))

    def _replaced(self, edit: Edit, invented: np.ndarray) -> Memory:
        index = self.index
        entry = _entries(Frames((edit.segment,), 1), self.size, age=int(index.age[-1]))
        entry = replace(
            entry, asked=index.asked[-1:], asked_lenses=index.asked_lenses[-1:], measured=index.measured[-1:]
        )
        filling = {frame: bits for frame, bits in self.filling.items() if frame != edit.frame}
        if invented.any():
            entry, filling = entry.without(invented), filling | {edit.frame: np.packbits(invented)}
        gradings = tuple(replace(one, until=min(one.until or 0, edit.frame)) for one in self.gradings)
        index, places = (
            Index.concatenate([index[:-1], entry]) if edit.frame else entry,
            (*self.places[:-1], (edit.segment, 0)),
        )
        return replace(self, index=index, places=places, filling=filling, gradings=gradings)

    def invented(self, frame: int = -1) -> np.ndarray:
        """H×W: where a frame shows only what a preview filled in."""
        if not self.index.original[frame]:
            return ~self.render(self.index.path[frame]).known[0]
        (width, height), (segment, position) = self.size, self.places[frame]
        bits = (
            segment.read("invented", position) if "invented" in segment.names else self.filling.get(frame % len(self))
        )
        if bits is None:
            return np.zeros((height, width), bool)
        return np.unpackbits(bits, count=width * height).reshape(height, width).view(bool)

    def frame(self, frame: int) -> np.ndarray:
        """A frame as the video shows it."""
        image = self._stored(frame)
        for grading in self.gradings:
            image = grading.in_video(image, frame % len(self))
        return image

    def identity(self, frame: int) -> tuple[Any, ...]:
        """Equal for frames that the video shows alike, and found without reading them."""
        (segment, position), fades = self.places[frame], (one for one in self.gradings if one.fades(frame))
        return segment.digest, position, *((one.edit.segment.digest, one.edit.frame, one.edit.fade) for one in fades)

    def image(self, frame: int) -> np.ndarray:
        """A frame as the RGB bank holds it: with every later grade applied."""
        image = self._stored(frame)
        for grading in self.gradings:
            image = grading.in_memory(image, frame % len(self))
        return image

    def _stored(self, frame: int) -> np.ndarray:
        segment, position = self.places[frame]
        return segment.read("rgb", position)

    def depth(self, frame: int) -> np.ndarray:
        segment, position = self.places[frame]
        return segment.read("depth", position).astype(np.float32)

    def relit(self, frame: int) -> bool:
        """Whether a global edit has come since."""
        return any(edit.scope == "global" and edit.frame > frame for edit in self.edits)

    def stale(self, frame: int, inverse_depth: np.ndarray) -> np.ndarray:
        """2×H×W, given a frame's inverse depth: where local edits have outdated its colour, and its surface too."""
        stale = np.zeros((2, *inverse_depth.shape), bool)
        for one in self.invalidations:
            if one.frame > frame:
                one.mark_stale(self.index, frame, inverse_depth, stale[int(one.geometry)], self.size)
        stale[0] |= stale[1]
        return stale

    def marks(self, frame: int) -> np.ndarray:
        """H×W: `ROAMS` and `LASTS` on what moves."""
        (segment, position), marks = self.places[frame], np.zeros(self.size[::-1], np.uint8)
        if "moving" in segment.names:
            marks |= unpacked(segment.read("moving", position), self.size)
        if later := self.hindsight.get(frame % len(self)):
            marks |= unpacked(later.read("moved", 0), self.size)
        return marks

    def marked(self, frame: int) -> Marked:
        return Marked(self.marks(frame), self.depth(frame), self.index.path[frame])

    def lead_in(self, most: int) -> int:
        """How many frames, up to `most`, lead to the current view with no edit, preview or jump among them."""
        since = max([len(self) - 1 - most, 0, *(edit.frame for edit in self.edits if edit.scope != "none")])
        poses = self.index.path.camera_to_world[since:, :3]
        turns, travels = np.linalg.norm(np.diff(poses[..., 2:], axis=0), axis=1).T
        steps = turns + travels * typical_inverse_depth(self.index.inverse_depth[-1].astype(np.float32))
        original = self.index.original[since:]
        return int(np.cumprod(((steps < _JUMP) & original[1:] & original[:-1])[::-1]).sum())

    def retrieve(self, path: CameraPath, retrieval: Retrieval) -> list[Reference]:
        return retrieve(self.index, path, retrieval)

    def render(self, path: CameraPath, size: Size | None = None, continues: bool = False) -> Rendering:
        """Valid memory warped into each pose of a path in the world's coordinates.

        A path that `continues` the video starts at the current view, and with its look.
        """
        return render(self, path, size or self.size, self.continued if continues else None)

    @property
    def continued(self) -> int | None:
        """The current frame, unless it only repeats memory."""
        return len(self) - 1 if self.index.original[-1] else None

    def source(self, frame: int, size: Size) -> Source:
        """A frame ready for warping, less what moves, what was invented, and what edits have outdated."""
        inverse_depth = invert(nearest(self.depth(frame), size))
        outdated, erased = self.stale(frame, inverse_depth)
        if frame != self.frozen and (marks := self.marks(frame)).any():
            erased |= resize((marks > 0).astype(np.float32), size) > 0
        outdated |= erased | nearest(self.invented(frame).view(np.uint8), size).view(bool)
        path, rgb = self.index.path, None if self.relit(frame) else resize(self.image(frame), size)
        lost = (mask if mask.any() else None for mask in (outdated, erased))
        return Source.of(path.camera_to_world[frame], path.intrinsics[frame], rgb, inverse_depth, *lost)


def _entries(frames: Frames, size: Size, age: int) -> Index:
    parts = []
    for segment in frames.segments:
        tracked = (name for name in ("asked", "asked_lenses", "measured") if name in segment.names)
        tracking: dict[str, Any] = {name: segment.read(name) for name in tracked}
        part = replace(Index.of_thumbnails(segment.path, *segment.thumbnails(size).values()), **tracking)
        if "moving" in segment.names:
            still = [nearest(unpacked(bits, size), part.grid) == 0 for bits in segment.read("moving")]
            part = replace(part, coloured=np.array(still))
        if "invented" in segment.names:
            filled = np.unpackbits(segment.read("invented"), axis=1, count=size[0] * size[1]).reshape(
                -1, size[1], size[0]
            )
            part = Index.concatenate([part[n : n + 1].without(pixels) for n, pixels in enumerate(filled)])
        parts.append(part)
    return Index.concatenate(parts)[: len(frames)].dated(age, frames.original)


def _vertical(index: Index) -> np.ndarray:
    """A single picture's own axes are taken as they are, so that a script means the same for any."""
    some = spread(np.arange(len(index)), 60)
    return gravity(index.path) if len(index) == 1 else find_vertical(index.path[some], index.inverse_depth[some])


def _places(frames: Frames) -> tuple[tuple[Segment, int], ...]:
    return tuple((segment, position) for segment in frames.segments for position in range(len(segment)))[: len(frames)]

"""The RGB bank and the depth bank, and how each kind of edit updates them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..camera import CameraPath
from ..camera.script.motions import gravity
from ..edits.grade import Grade
from ..geometry.projection import invert, projections, typical_inverse_depth, view_distance
from ..geometry.source_view import SourceView
from ..media.filters import Size, nearest
from ..store.records import Edit, Frames, Lens, Record
from ..store.segment import Segment
from ..store.timeline import placed
from ..store.traces import Trace
from ..tracking.vertical import find_vertical
from .grading import Grading
from .index import Index
from .invalidation import Invalidation
from .moving import Marked, unpacked
from .rendering import Rendering, render
from .retrieval import Reference, Retrieval, retrieve
from .shortlist import spread
from .stored_frames import StoredFrames
from .tracing import trace

_JUMP = 0.2
"""The view distance between two frames beyond which they are not one continuous motion."""
_VERTICAL_FRAMES = 60
"""The most frames that are looked at to find which way is down."""


@dataclass(frozen=True)
class Outdated:
    """The numbers of the frames that one edit took out of each bank."""

    rgb: np.ndarray
    depth: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Memory:
    """What a world remembers of its place. It is immutable, and each change returns a new memory.

    Every frame of the video is an entry of both banks until an edit outdates it.
    """

    stored: StoredFrames
    index: Index
    down: np.ndarray
    """The unit vector of gravity, as the first frames show it."""
    invalidations: tuple[Invalidation, ...] = ()
    """What each local edit changes in the frames before it, in the order of the edits."""
    outdated: tuple[Outdated, ...] = ()
    """The frames that left the banks, with one entry for each edit of any scope."""
    gradings: tuple[Grading, ...] = ()
    frozen: int | None = None
    """A frame whose moving things are warped as if they stood still."""

    @classmethod
    def of(cls, records: Sequence[Record], size: Size) -> Memory:
        """Build the memory of a history, whose first record must hold frames."""
        first = records[0]
        assert isinstance(first, Frames)
        index = _entries(first, size, age=0)
        return cls(StoredFrames(size).with_record(first), index, _vertical(index)).become(records)

    def become(self, records: Sequence[Record]) -> Memory:
        """Return the memory of another history. If that only goes on from this one, only the new records are read."""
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

    def with_frames(self, *chunks: Frames) -> Memory:
        """Add chunks of frames to both banks."""
        stored, parts, gradings = self.stored, [self.index], self.gradings
        for chunk in chunks:
            parts.append(_entries(chunk, self.size, age=len(stored.places)))
            stored = stored.with_record(chunk)
            if gradings:
                gradings = (*gradings[:-1], gradings[-1].after_chunk(len(stored.places)))
        return replace(self, stored=stored, index=Index.concatenate(parts), gradings=gradings)

    def with_lens(self, lens: Lens) -> Memory:
        """Set the camera of a memory that has one frame."""
        pose = self.index.path.camera_to_world if lens.pose is None else np.reshape(lens.pose, (1, 4, 4))
        path = CameraPath(pose, lens.intrinsics)
        index = replace(self.index, path=path, projections=projections(path), asked=path.camera_to_world)
        index = replace(index, asked_lenses=path.intrinsics)
        down = self.down if lens.down is None else np.array(lens.down)
        return replace(self, stored=self.stored.with_record(lens), index=index, down=down)

    def with_edit(self, edit: Edit) -> Memory:
        """Replace the newest frame with an edit's picture, and outdate what the edit's scope says."""
        memory = replace(self, index=self.index.without_colour()) if edit.scope == "global" else self
        if edit.frame > 0 and (edit.scope == "local" or edit.geometry):
            memory = memory._invalidated(edit)
        if edit.scope == "removal":  # A reference is a whole frame, and one that shows the thing would bring it back.
            clear = np.array([not edit.segment.read("removed", frame).any() for frame in range(len(self))])
            banks = ("rgb_valid", "rgb_usable", "depth_valid", "depth_usable")
            memory = replace(
                self, index=replace(self.index, **{one: getattr(self.index, one) & clear for one in banks})
            )
        if edit.scope != "none" and not edit.fade:
            memory = memory._replaced(edit, self.invented() & ~edit.mask if edit.scope == "local" else self.invented())
        if edit.scope == "grade":
            grading = Grading(edit, Grade.of_edit(edit), None if edit.fade else edit.frame)
            memory = replace(memory, gradings=(*memory.gradings, grading))
        lost = (self.index.rgb_valid & ~memory.index.rgb_valid, self.index.depth_valid & ~memory.index.depth_valid)
        outdated = (*self.outdated, Outdated(*map(np.flatnonzero, lost)))
        return replace(memory, stored=memory.stored.with_record(edit), outdated=outdated)

    def _invalidated(self, edit: Edit) -> Memory:
        found = Trace.stored_in(edit.segment) or trace(self, edit.mask, edit.segment.read("depth", 0), edit.geometry)
        earlier, latest = self.invalidations, Invalidation.of(edit.frame, edit.geometry, found)
        if edit.geometry and edit.scope == "local":
            reshaped = edit.mask & (edit.segment.read("depth", 0) > self.depth(-1))
            earlier = tuple(one.without(reshaped, self.index.projections[-1]) for one in earlier)
        return replace(self, index=latest.applied_to(self.index, self.size), invalidations=(*earlier, latest))

    def _replaced(self, edit: Edit, invented: np.ndarray) -> Memory:
        """Make the edited picture the newest frame. Its `invented` pixels, from a preview, stay out of the banks."""
        old, entry = self.index[-1:], _entries(Frames((edit.segment,), 1), self.size, age=int(self.index.age[-1]))
        entry = replace(entry.without(invented), asked=old.asked, asked_lenses=old.asked_lenses, measured=old.measured)
        gradings = tuple(replace(one, until=min(one.until or 0, edit.frame)) for one in self.gradings)
        index = Index.concatenate([self.index[:-1], entry]) if edit.frame else entry
        return replace(self, stored=self.stored.with_last_frame(edit, invented), index=index, gradings=gradings)

    def invented(self, frame: int = -1) -> np.ndarray:
        """Return the H×W mask of a frame's pixels that show only what a preview filled in."""
        if not self.index.original[frame]:
            return ~self.render(self.index.path[frame]).known[0]
        return self.stored.invented(frame)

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

    def stale(self, frame: int, inverse_depth: np.ndarray) -> np.ndarray:
        """2×H×W, given a frame's inverse depth: where local edits have outdated its colour, and its surface too."""
        stale = np.zeros((2, *inverse_depth.shape), bool)
        for one in self.invalidations:
            if one.frame > frame:
                one.mark_stale(self.index, frame, inverse_depth, stale[int(one.geometry)], self.size)
        stale[0] |= stale[1]
        return stale

    def marks(self, frame: int) -> np.ndarray:
        """Return a frame's H×W marks on what moves, as the bits `ROAMS` and `LASTS`."""
        return self.stored.marks(frame)

    def marked(self, frame: int) -> Marked:
        return Marked(self.marks(frame), self.depth(frame), self.index.path[frame])

    def lead_in(self, most: int) -> int:
        """Count the frames, up to `most`, that lead to the current view with no edit, preview or jump among them."""
        since = max([len(self) - 1 - most, 0, *(edit.frame for edit in self.edits if edit.scope != "none")])
        poses, original = self.index.path.camera_to_world[since:], self.index.original[since:]
        typical = typical_inverse_depth(self.index.inverse_depth[-1].astype(np.float32))
        steps = view_distance(poses[1:], poses[:-1], typical)
        return int(np.cumprod(((steps < _JUMP) & original[1:] & original[:-1])[::-1]).sum())

    def retrieve(self, path: CameraPath, retrieval: Retrieval) -> list[Reference]:
        return retrieve(self.index, path, retrieval)

    def render(self, path: CameraPath, size: Size | None = None, continues: bool = False) -> Rendering:
        """Warp what memory holds into each pose of a path, which is in the world's coordinates.

        A path that `continues` the video starts at the current view, and with its look.
        """
        return render(self, path, size or self.size, self.continued if continues else None)

    @property
    def continued(self) -> int | None:
        """The number of the current frame, or None if that frame only repeats memory."""
        return len(self) - 1 if self.index.original[-1] else None

    def source(self, frame: int, size: Size) -> SourceView:
        """Prepare a frame for warping: without what moves, what a preview invented and what edits have outdated."""
        inverse_depth = invert(self.depth(frame))
        outdated, erased = self.stale(frame, inverse_depth)
        erased |= self.invented(frame) | ((self.marks(frame) > 0) & (frame != self.frozen))
        rgb = None if self.relit(frame) else self.image(frame)
        return SourceView(self.index.path[frame], inverse_depth * ~erased, rgb, ~(outdated | erased))


def _entries(frames: Frames, size: Size, age: int) -> Index:
    """Build the index entries of one record from the thumbnails and masks in its files."""
    parts = []
    for segment in frames.segments:
        tracked = (name for name in ("asked", "asked_lenses", "measured") if name in segment.names)
        tracking: dict[str, Any] = {name: segment.read(name) for name in tracked}
        part = replace(Index.of_thumbnails(segment.path, *segment.thumbnails(size).values()), **tracking)
        if "moving" in segment.names:
            still = [nearest(unpacked(bits, size), part.grid) == 0 for bits in segment.read("moving")]
            part = replace(part, coloured=np.array(still))
        if "invented" in segment.names:
            masks = (np.unpackbits(bits, count=size[0] * size[1]) for bits in segment.read("invented"))
            part = Index.concatenate([part[n : n + 1].without(one.reshape(size[::-1])) for n, one in enumerate(masks)])
        parts.append(part)
    return Index.concatenate(parts)[: len(frames)].dated(age, frames.original)


def _vertical(index: Index) -> np.ndarray:
    """Find which way is down. A single picture's own axes are taken as they are, so a script means the same for any."""
    some = spread(np.arange(len(index)), _VERTICAL_FRAMES)
    return gravity(index.path) if len(index) == 1 else find_vertical(index.path[some], index.inverse_depth[some])

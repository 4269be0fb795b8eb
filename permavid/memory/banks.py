"""The RGB bank and the depth bank, and how each kind of edit updates them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from ..camera import CameraPath
from ..camera.script.motions import gravity
from ..edits.analysis import change_opacity
from ..edits.grade import Grade
from ..geometry.projection import invert, projections
from ..geometry.source_view import SourceView
from ..media.filters import Size, nearest, square, unpacked_mask
from ..media.images import resize, size_of
from ..store.layers import Layer, read_layer
from ..store.records import Edit, Frames, Lens, Record
from ..store.timeline import locate, start_of
from ..store.traces import FIT_NUMBERS, Trace
from ..tracking.vertical import find_vertical
from .compositing import Canvas, followed
from .full_size import FullFrame, full_size
from .index import Index
from .invalidation import Invalidation
from .moving import unpacked
from .patches import EditedFrame, moved_surfaces
from .rendering import Rendering, render
from .retrieval import Reference, Retrieval, retrieve
from .shortlist import spread
from .stored_frames import Grading, Recording, StoredFrames
from .tracing import Outliner, trace_old_thing

_VERTICAL_FRAMES = 60
"""The most frames that are looked at to find which way is down."""


@dataclass(frozen=True)
class Outdated:
    """The numbers of the frames that one edit took out of each bank."""

    rgb: np.ndarray
    depth: np.ndarray


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Memory(Recording):
    """What a world remembers of its place. It is immutable, and each change returns a new memory.

    Every frame of the video is an entry of both banks until an edit outdates it.
    """

    down: np.ndarray
    """The unit vector of gravity, as the first frames show it."""
    invalidations: tuple[Invalidation, ...] = ()
    """What each local edit changes in the frames before it, in the order of the edits."""
    outdated: tuple[Outdated, ...] = ()
    """The frames that left the banks, with one entry for each edit of any scope."""
    frozen: int | None = None
    """A frame whose moving things are warped as if they stood still."""

    @classmethod
    def of(cls, records: Sequence[Record], size: Size) -> Memory:
        """Build the memory of a history, whose first record must hold frames."""
        first = start_of(records)
        index = _entries(first, size, age=0)
        return cls(StoredFrames(size).with_record(first), index, down=_vertical(index)).become(records)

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

    def with_frames(self, *chunks: Frames) -> Memory:
        """Add chunks of frames to both banks."""
        if not chunks:
            return self
        stored, parts, memory = self.stored, [self.index], self
        for chunk in chunks:
            parts.append(_entries(chunk, self.size, age=len(stored.places)))
            stored = stored.with_record(chunk)
            if (fading := memory.fading) and len(stored.places) > fading.frame + fading.fade:
                last = replace(memory.gradings[-1], until=len(stored.places))
                memory = replace(memory, gradings=memory.gradings[:-1])._with_grading(last)
        return replace(memory, stored=stored, index=Index.concatenate(parts))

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
            shown = [edit.segment.read("removed", frame).any() for frame in range(len(self))]
            memory = replace(self, index=self.index.keeping(~np.array(shown)))
        if edit.scope != "none" and not edit.fade:
            memory = memory._replaced(edit, self.invented_after(edit))
        if edit.scope == "grade":
            memory = memory._with_grading(Grading(edit, Grade.of_edit(edit), None if edit.fade else edit.frame))
        lost = (self.index.rgb_valid & ~memory.index.rgb_valid, self.index.depth_valid & ~memory.index.depth_valid)
        outdated = (*self.outdated, Outdated(*map(np.flatnonzero, lost)))
        return replace(memory, stored=memory.stored.with_record(edit), outdated=outdated)

    def _with_grading(self, grading: Grading) -> Memory:
        """Add a grade. Once it is no longer fading in, the patches of earlier edits take it on too."""
        graded = (one if grading.until is None else one.graded(grading.grade) for one in self.invalidations)
        return replace(self, gradings=(*self.gradings, grading), invalidations=tuple(graded))

    def _invalidated(self, edit: Edit) -> Memory:
        edited, trace = self._edited_frame(edit), Trace.stored_in(edit.segment)
        if trace is None or trace.keyframes is None:  # The file is of an older format.
            trace = self.traced(edit, known=trace)
        latest, earlier = Invalidation.of(edit, trace, list(edited.patches())), self.invalidations
        if edit.geometry and (removed := edited.uncovered).any():
            earlier = tuple(one.without(removed, edited.projection) for one in earlier)
        return replace(self, index=latest.applied_to(self.index, self.size), invalidations=(*earlier, latest))

    def traced(
        self,
        edit: Edit,
        masks: Mapping[int, np.ndarray] | None = None,
        outliner: Outliner | None = None,
        known: Trace | None = None,
    ) -> Trace:
        """Look for the place of an edit of the newest frame in the frames before it, for the edit's file to store.

        `masks` or an `outliner` help to find a thing that it removed, unless that is `known` already.
        """
        edited, index = self._edited_frame(edit), self.index
        patches, usual = list(edited.patches()), np.zeros(self.size[::-1], np.uint8)
        trace = known or trace_old_thing(self, edited, patches, edit.geometry, masks or {}, outliner)
        since = max([0, *(one.frame for one in self.edits if one.scope == "global")])
        frames = since + np.flatnonzero(index.original[since:-1] & (edit.scope == "local"))
        keyframes, fits = [np.zeros((0, 2), np.int64)], [np.zeros((0, FIT_NUMBERS))]
        for number, patch in enumerate(patches):
            under = [one for one in self.invalidations if one.reaches(patch.window, index, self.size)]
            patch = followed(patch, index, frames, replace(self, invalidations=tuple(under)).updated)
            keyframes.append(np.column_stack([np.full_like(patch.keyframes, number), patch.keyframes]))
            fits.append(patch.fits)
            usual[patch.window] = np.maximum(usual[patch.window], patch.usual_difference)
        return replace(trace, keyframes=np.vstack(keyframes), keyframe_fits=np.vstack(fits), usual_difference=usual)

    def _edited_frame(self, edit: Edit) -> EditedFrame:
        """Gather the newest frame before and after an edit. Unless that is local, only moved surfaces count."""
        before, after = self.frame(-1), edit.segment.read("rgb", 0)
        depths = self.stored.read("depth", -1), edit.segment.read("depth", 0)
        mask = edit.mask if edit.scope == "local" else moved_surfaces(*map(invert, depths))
        layer, size = read_layer(edit.segment, 0) if edit.scope == "local" else None, full_size(self)
        if layer is None:
            layer, size = Layer.cropped(after, change_opacity(before, after, mask)), self.size
        return EditedFrame(self.index.projections[-1], before, after, depths, self.marks(-1), mask, layer, size)

    def _replaced(self, edit: Edit, invented: np.ndarray) -> Memory:
        """Make the edited picture the newest frame. Its `invented` pixels, from a preview, stay out of the banks."""
        old, entry = self.index[-1:], _entries(Frames((edit.segment,), 1), self.size, age=int(self.index.age[-1]))
        entry = replace(entry.without(invented), asked=old.asked, asked_lenses=old.asked_lenses, measured=old.measured)
        gradings = tuple(replace(one, until=min(one.until or 0, edit.frame)) for one in self.gradings)
        index = Index.concatenate([self.index[:-1], entry]) if edit.frame else entry
        return replace(self, stored=self.stored.with_last_frame(edit, invented), index=index, gradings=gradings)

    def invented(self, frame: int = -1) -> np.ndarray:
        """Return the H×W mask of a frame's pixels that show only what a preview filled in."""
        record, original = locate(self.records, frame % len(self))[0], self.index.original
        copied = record.recipe.found.get("frame") if record.recipe and record.cut and not record.stills else None
        if original[frame] or (isinstance(copied, int) and original[copied : copied + 1].any()):
            return self.stored.invented(frame)
        return ~self.render(self.index.path[frame]).known[0]

    def invented_after(self, edit: Edit) -> np.ndarray:
        """Return the pixels of the newest frame that are still invented after an edit. Newer files store them."""
        if "invented" in edit.segment.names:
            return unpacked_mask(edit.segment.read("invented", 0), self.size)
        return self.invented() & ~(edit.mask & (edit.scope == "local"))

    def updated(self, frame: int, picture: np.ndarray | None = None, exact: bool = False) -> Canvas:
        """Lay the later local edits into a frame, and into a `picture` of it at another size.

        What a removal uncovers is only marked as missing. For `exact`, see `Canvas`.
        """
        rgb, inverse_depth = self.image(frame), invert(self.depth(frame))
        picture = rgb if picture is None else picture.copy()
        canvas = Canvas(frame, self.index.projections[frame], rgb, inverse_depth, self.marks(frame), picture, exact)
        for one in self.invalidations:
            if one.edit.frame > frame:
                one.lay_into(canvas, self.index)
        return canvas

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
        """Prepare a frame for warping: with later edits laid in, and without what moves or what a preview invented.

        Its colour comes from the user's own file if `size` is larger than the working size, and is at most that large.
        """
        picture, size = None, min(size, full_size(self))
        if size > self.size and not self.relit(frame) and (full := FullFrame.of(self, frame)):
            picture = self.graded(resize(full.picture(), size), frame)
        canvas = self.updated(frame, picture)
        erased = self.invented(frame) if frame == self.frozen else self.invented(frame) | (canvas.marks > 0)
        rgb = None if self.relit(frame) else canvas.rgb
        if rgb is not None and canvas.missing.any():  # The warp's filters reach a little into invalid pixels.
            missing = nearest(canvas.missing.view(np.uint8), size_of(rgb))
            rgb.reshape(-1, 3)[np.flatnonzero(missing.view(bool))] = cv2.mean(
                rgb, cv2.dilate(missing, square(4)) - missing
            )[:3]
        return SourceView(self.index.path[frame], canvas.inverse_depth * ~erased, rgb, ~(canvas.missing | erased))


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
            masks = (unpacked_mask(bits, size) for bits in segment.read("invented"))
            part = Index.concatenate([part[n : n + 1].without(mask) for n, mask in enumerate(masks)])
        parts.append(part)
    return Index.concatenate(parts)[: len(frames)].dated(age, frames.original)


def _vertical(index: Index) -> np.ndarray:
    """Find which way is down. A single picture's own axes are taken as they are, so a script means the same for any."""
    some = spread(np.arange(len(index)), _VERTICAL_FRAMES)
    return gravity(index.path) if len(index) == 1 else find_vertical(index.path[some], index.inverse_depth[some])

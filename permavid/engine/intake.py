"""Making a generator's output fit for memory: where its frames are, their depth, and their colour."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ..camera import CameraPath
from ..depth.alignment import align
from ..depth.predictor import DepthPredictor
from ..errors import InputError
from ..generation.generator import Chunk
from ..geometry.projection import invert, typical_inverse_depth, view_distance
from ..media.filters import Size, grid, nearest
from ..media.images import resize, size_of
from ..memory import Memory, moving
from ..memory.colour import RENDERED_CELLS, match_memory
from ..memory.rendering import depth_between
from ..store.segment import Segment
from ..store.timeline import start_of
from ..tracking.cameras import Camera
from ..tracking.chunks import LEAST_SIDE, Measurement, measure_chunk
from ..tracking.depth_correction import correct_depth
from ..tracking.matching import Frame
from ..tracking.motion import SmallFrame, find_moving
from ..tracking.views import View, working_size

_KEYS = 7
"""This many frames of a chunk have their colour compared with memory's."""
_FULL_DEPTH_FRAMES = 32
"""Longer chunks run the depth model on every second frame, and warp its answers to the rest."""
_NEAR = 0.3
"""Of the stored frames within this view distance, the oldest has drifted least, so a chunk is measured against it."""
_IN_REACH = 0.9
"""Failing that, the closest stored frame serves, if it is within this view distance."""
_LOOK_BACK = 16
"""This many frames from before a chunk help to show what moves in its first ones."""


@dataclass(frozen=True)
class Taken:
    """A chunk that is ready for memory: at the world's size, colour and scale, with one frame for each pose."""

    frames: np.ndarray
    depth: np.ndarray
    marks: np.ndarray
    """The marks of what moves in each frame; see `memory.moving`."""
    found: Measurement


@dataclass(frozen=True)
class Intake:
    """The settings by which a generated chunk is prepared for memory, and the steps that do it."""

    predictor: DepthPredictor | None = None
    """The depth model, for a generator that doesn't know its own depth."""
    match_colour: bool = True
    measure_poses: bool = True

    def measures(self, size: Size) -> bool:
        return self.measure_poses and max(size) >= LEAST_SIDE

    def stored(
        self, memory: Memory, asked: CameraPath, sent: CameraPath, chunk: Chunk, scratch: Path | None
    ) -> Segment:
        """Prepare a chunk and write it to a file, without its first frame, which memory already has."""
        taken = self.take(memory, sent, chunk)
        arrays = {"asked": asked.camera_to_world, "asked_lenses": asked.intrinsics, "measured": taken.found.measured}
        arrays |= {"sent": sent.camera_to_world} if self.measures(memory.size) else {}
        arrays = {name: values[1:] for name, values in arrays.items()}
        arrays |= moving.stored(taken.marks[1:]) | moving.stored(taken.marks[:1], "moved")
        return Segment.write(scratch, taken.found.path[1:], taken.frames[1:], taken.depth[1:], **arrays)

    def take(self, memory: Memory, sent: CameraPath, chunk: Chunk) -> Taken:
        """Find the depth, the true cameras and the moving things of a chunk, and match its colour to memory's."""
        if len(chunk.frames) < len(sent):
            raise InputError(f"The path has {len(sent)} poses, but only {len(chunk.frames)} frames came with it.")
        frames = chunk.frames[: len(sent)]
        if size_of(frames[0]) != memory.size:
            frames = np.stack([resize(frame, memory.size) for frame in frames])
        depth, skipped = self._depth(memory, frames, chunk)
        found, marks = Measurement(sent, np.ones(len(sent), bool)), np.zeros(depth.shape, np.uint8)
        if chunk.original and self.measures(memory.size):
            found, depth = _measured(memory, sent, frames, depth, chunk.depth is None)
        for frame in skipped:
            beside = [frame - 1, frame + 1]
            depth[frame] = invert(depth_between(found.path[beside], list(invert(depth[beside])), found.path[frame]))
        if chunk.original:
            marks = _marks(memory, frames, depth, found.path, found.measured & self.measures(memory.size))
        if self.match_colour and chunk.original:
            keys = np.unique(np.linspace(1, len(sent) - 1, _KEYS).round().astype(int))
            size = min(grid(RENDERED_CELLS, memory.size), memory.size)
            remembered, continued = memory.render(found.path[keys], size), memory.render(found.path[1], size, True)
            frames = match_memory(frames, keys, remembered, continued, marks > 0)
        return Taken(frames, depth, marks, found)

    def _depth(self, memory: Memory, frames: np.ndarray, chunk: Chunk) -> tuple[np.ndarray, range]:
        """Give each frame's depth, and the frames that the model skipped, which have their neighbours' mean for now.

        The first frame is the current view, so its stored depth gives a prediction its scale and shift.
        """
        if chunk.depth is not None:
            return _sized(chunk.depth[: len(frames)], memory.size), range(0)
        depth = np.zeros(frames.shape[:3], np.float32)
        if self.predictor is None:
            return depth, range(0)
        skipped = range(1, len(frames) - 1 if len(frames) > _FULL_DEPTH_FRAMES else 0, 2)
        run = np.setdiff1d(range(len(frames)), skipped)
        prediction = _sized(np.asarray(self.predictor.predict(frames[run])), memory.size)
        alignment = align(prediction[0], memory.depth(-1), self.predictor.metric)
        for frame, values in zip(run, prediction, strict=True):
            depth[frame] = alignment(values)
        for frame in skipped:
            depth[frame] = np.sqrt(depth[frame - 1] * depth[frame + 1])
        return depth, skipped


def _measured(
    memory: Memory, sent: CameraPath, frames: np.ndarray, depth: np.ndarray, predicted: bool
) -> tuple[Measurement, np.ndarray]:
    """Measure where a chunk's frames are, and correct their depth to agree with one another and with memory."""
    first = np.where(memory.depth(-1) > 0, memory.depth(-1), depth[0])
    views = [View.of(memory.frame(-1), first, memory.marks(-1) > 0, predicted)]
    views += [View.of(*one, predicted=predicted) for one in zip(frames[1:], depth[1:], strict=True)]
    found = measure_chunk(views, sent, recall := _Recall(memory))
    if found.measured[1:].any():
        corrections = correct_depth(views.__getitem__, found.path, recall=recall)
        if any(one.grid is not None for one in corrections):
            depth = np.stack([correct(one) for correct, one in zip(corrections, depth, strict=True)])
    return found, depth


def _marks(memory: Memory, frames: np.ndarray, depth: np.ndarray, path: CameraPath, sure: np.ndarray) -> np.ndarray:
    """Mark what moves in a chunk, as T×H×W. The first marks are of the current view, which alone showed no motion."""
    marks = np.zeros(depth.shape, np.uint8)
    if sure[1:].any():
        lead = memory.lead_in(_LOOK_BACK)

        def still(frame: int) -> SmallFrame:
            if (at := frame - lead) < 0:
                return SmallFrame.of(memory.image(at - 1), memory.depth(at - 1), memory.index.path[at - 1])
            return SmallFrame.of(frames[at], depth[at], path[at])

        found = find_moving(still, np.append(memory.index.measured[-lead - 1 : -1], sure), lead)
        marks[:] = [nearest(mask * moving.ROAMS, memory.size) for mask in found]
    for edit in memory.edits:
        if edit.frame == len(memory) - 1 and edit.scope == "local":
            marks[0] *= ~edit.mask  # If the model let the edit fade, memory must not.
    for one in map(memory.marked, {len(start_of(memory.records)) - 1, len(memory) - 1}):
        if (one.marks & moving.LASTS).any():
            for frame in range(1, len(frames)):
                marks[frame] |= one.lasting_in(depth[frame], path[frame])
    return marks


class _Recall:
    """A function that finds the stored frame which a camera of a new chunk is best measured against."""

    def __init__(self, memory: Memory) -> None:
        self._memory, self._frame = memory, cache(self._read)
        self._frames = np.flatnonzero((memory.index.original & memory.index.measured)[:-1])

    def __call__(self, camera: Camera) -> Iterator[Frame]:
        if len(self._frames):
            index = self._memory.index
            typical = typical_inverse_depth(index.inverse_depth[-1].astype(np.float32))
            distance = view_distance(index.path.camera_to_world[self._frames], camera.pose, typical)
            rank = np.where(distance < _NEAR, index.age[self._frames] - len(index), 0) + distance
            if distance[best := rank.argmin()] < _IN_REACH:
                yield self._frame(int(self._frames[best]))

    def _read(self, frame: int) -> Frame:
        path, size = self._memory.index.path[frame], working_size(self._memory.size)
        view = View.of(self._memory.frame(frame), self._memory.depth(frame), self._memory.marks(frame) > 0)
        return Frame(view, Camera.of(path.camera_to_world[0], path.intrinsics[0], size, fixed=True))


def _sized(maps: np.ndarray, size: Size) -> np.ndarray:
    return maps if size_of(maps[0]) == size else np.stack([nearest(values, size) for values in maps])

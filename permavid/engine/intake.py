"""Making a generator's output fit for memory: where its frames are, their depth, and their colour."""

from collections.abc import Iterator
from functools import cache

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
from ..store.segment import frame_arrays
from ..store.timeline import start_of
from ..tracking.cameras import Camera
from ..tracking.chunks import LEAST_SIDE, Measurement, measure_chunk
from ..tracking.depth_correction import correct_depth
from ..tracking.matching import Frame, Recall
from ..tracking.motion import SmallFrame, find_moving
from ..tracking.views import View, working_size
from .settings import RunSettings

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


def measured_chunk(
    memory: Memory, sent: CameraPath, chunk: Chunk, predictor: DepthPredictor | None, settings: RunSettings
) -> dict[str, np.ndarray]:
    """Find a chunk's depth, its true cameras and what moves in it, and match its colour to memory's.

    The result is the arrays of its file. They leave out the first frame, which memory already has.
    """
    if len(chunk.frames) < len(sent):
        raise InputError(f"The path has {len(sent)} poses, but only {len(chunk.frames)} frames came with it.")
    frames, measures = chunk.frames[: len(sent)], settings.measure_poses and max(memory.size) >= LEAST_SIDE
    if size_of(frames[0]) != memory.size:
        frames = np.stack([resize(frame, memory.size) for frame in frames])
    depth, skipped = _depth(memory, frames, chunk, predictor)
    found, marks = Measurement(sent, np.ones(len(sent), bool)), np.zeros(depth.shape, np.uint8)
    if chunk.original and measures:
        found, depth = _measured(memory, sent, frames, depth, chunk.depth is None)
    for frame in skipped:
        beside = [frame - 1, frame + 1]
        depth[frame] = invert(depth_between(found.path[beside], list(invert(depth[beside])), found.path[frame]))
    if chunk.original:
        marks = _marks(memory, frames, depth, found.path, found.measured & measures)
    if chunk.original and settings.match_colour:
        # The control video can't serve here: it shows memory from where the frames were sent, and not where they are.
        keys = np.unique(np.linspace(1, len(sent) - 1, _KEYS).round().astype(int))
        size = min(grid(RENDERED_CELLS, memory.size), memory.size)
        remembered, continued = memory.render(found.path[keys], size), memory.render(found.path[1], size, True)
        frames = match_memory(frames, keys, remembered, continued, marks > 0)
    arrays = frame_arrays(found.path[1:], frames[1:], depth[1:]) | {"measured": found.measured[1:]}
    arrays |= {"sent": sent.camera_to_world[1:]} if measures else {}
    return arrays | moving.stored(marks[1:]) | moving.stored(marks[:1], "moved")


def _depth(
    memory: Memory, frames: np.ndarray, chunk: Chunk, predictor: DepthPredictor | None
) -> tuple[np.ndarray, range]:
    """Give each frame's depth, and the frames that the model skipped, which have their neighbours' mean for now.

    The first frame is the current view, so its stored depth gives a prediction its scale and shift.
    """
    if chunk.depth is not None:
        return _sized(chunk.depth[: len(frames)], memory.size), range(0)
    depth = np.zeros(frames.shape[:3], np.float32)
    if predictor is None:
        return depth, range(0)
    skipped = range(1, len(frames) - 1 if len(frames) > _FULL_DEPTH_FRAMES else 0, 2)
    run = np.setdiff1d(range(len(frames)), skipped)
    prediction = _sized(np.asarray(predictor.predict(frames[run])), memory.size)
    alignment = align(prediction[0], memory.depth(-1), predictor.metric)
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
    found = measure_chunk(views, sent, recall := _recaller(memory))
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


def _recaller(memory: Memory) -> Recall:
    """Make a function that finds the stored frame which a camera of a new chunk is best measured against."""
    index, size = memory.index, working_size(memory.size)
    frames = np.flatnonzero((index.original & index.measured)[:-1])
    typical = typical_inverse_depth(index.inverse_depth[-1].astype(np.float32))

    @cache
    def read(frame: int) -> Frame:
        view = View.of(memory.frame(frame), memory.depth(frame), memory.marks(frame) > 0)
        return Frame(view, Camera.of(index.path.camera_to_world[frame], index.path.intrinsics[frame], size, fixed=True))

    def recall(camera: Camera) -> Iterator[Frame]:
        distance = view_distance(index.path.camera_to_world[frames], camera.pose, typical)
        rank = np.where(distance < _NEAR, index.age[frames] - len(index), 0) + distance
        if len(frames) and distance[best := rank.argmin()] < _IN_REACH:
            yield read(int(frames[best]))

    return recall


def _sized(maps: np.ndarray, size: Size) -> np.ndarray:
    return maps if size_of(maps[0]) == size else np.stack([nearest(values, size) for values in maps])

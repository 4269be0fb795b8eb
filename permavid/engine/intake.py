"""Making a generator's output fit for memory: where its frames are, their depth, and their colour."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..camera import CameraPath
from ..depth.alignment import Alignment, align
from ..depth.predictor import DepthPredictor
from ..errors import InputError
from ..generation.generator import Chunk
from ..geometry.projection import invert
from ..identity import identity_of
from ..media.filters import Size, grid, nearest
from ..media.images import SKY, resize, size_of
from ..memory import Memory, moving
from ..memory.colour import RENDERED_CELLS, match_memory
from ..memory.rendering import view_distance
from ..memory.warp import depth_between
from ..store.segment import Segment
from ..tracking.cameras import Camera
from ..tracking.chunks import LEAST_SIDE, Measurement, measure_chunk
from ..tracking.matching import Frame
from ..tracking.views import View, working_size
from .chunk_motion import mark_chunk

_KEYS, _KEY_CELLS = 7, 8000
"""How many frames of a chunk are compared with memory, and at how many pixels."""
_FULL_DEPTH_FRAMES = 32
"""Longer chunks run the depth model on every second frame, and warp its answers to the rest."""
_OWN_FLICKER, _OWN_DRIFT = 0.015, 0.06
"""The shares by which tracking may find exact depth off: in one frame, and steadily over a chunk."""
_NEAR, _IN_REACH = 0.3, 0.9
"""Distances between views. The oldest that is near is the best to measure against; failing that, the closest."""


@dataclass(frozen=True)
class Taken:
    """A chunk at the world's size, colour and scale, with one of each for every pose that was sent."""

    frames: np.ndarray
    depth: np.ndarray
    marks: np.ndarray
    """Of what moves."""
    found: Measurement


@dataclass(frozen=True)
class Intake:
    predictor: DepthPredictor | None = None
    """For a generator that doesn't know its own depth."""
    match_colour: bool = True
    measure_poses: bool = True

    @property
    def identity(self) -> dict[str, Any]:
        switches = {"match_colour": self.match_colour, "measure_poses": self.measure_poses}
        return switches | {"depth_model": identity_of(self.predictor)}

    def measures(self, size: Size) -> bool:
        return self.measure_poses and max(size) >= LEAST_SIDE

    def stored(
        self, memory: Memory, asked: CameraPath, sent: CameraPath, chunk: Chunk, scratch: Path | None
    ) -> Segment:
        """The chunk's file, less its first frame, which memory has."""
        taken = self.take(memory, sent, chunk)
        arrays = {"asked": asked.camera_to_world, "asked_lenses": asked.intrinsics, "measured": taken.found.measured}
        arrays |= {"sent": sent.camera_to_world} if self.measures(memory.size) else {}
        arrays = {name: values[1:] for name, values in arrays.items()}
        arrays |= moving.stored(taken.marks[1:]) | moving.stored(taken.marks[:1], "moved")
        return Segment.write(scratch, taken.found.path[1:], taken.frames[1:], taken.depth[1:], **arrays)

    def take(self, memory: Memory, sent: CameraPath, chunk: Chunk) -> Taken:
        if len(chunk.frames) < len(sent):
            raise InputError(f"The path has {len(sent)} poses, but only {len(chunk.frames)} frames came with it.")
        frames = chunk.frames[: len(sent)]
        if size_of(frames[0]) != memory.size:
            frames = np.stack([resize(frame, memory.size) for frame in frames])
        keys = np.unique((np.linspace(0.5, (len(sent) - 1) / 2, _KEYS).round() * 2).clip(1, len(sent) - 1).astype(int))
        if chunk.depth is None and self.predictor is not None:
            depth, found = self._predicted(memory, sent, frames, keys, chunk.original)
        else:
            unknown = np.zeros(frames.shape[:3], np.float16)
            depth = unknown if chunk.depth is None else _sized(chunk.depth[: len(sent)], memory.size)
            found = self._measure(memory, sent, frames, depth, chunk.original)
            depth = depth if found.path is sent else _rescaled(depth, found)
        marks = np.zeros(depth.shape, np.uint8)
        if chunk.original:
            marks = mark_chunk(memory, frames, depth, found.path, found.measured & self.measures(memory.size))
        if self.match_colour and chunk.original:
            size = min(grid(RENDERED_CELLS, memory.size), memory.size)
            remembered, continued = memory.render(found.path[keys], size), memory.render(found.path[1], size, True)
            frames = match_memory(frames, keys, remembered, continued, marks > 0)
        return Taken(frames, depth, marks, found)

    def _measure(
        self, memory: Memory, sent: CameraPath, frames: np.ndarray, depth: np.ndarray, original: bool
    ) -> Measurement:
        if not (original and self.measures(memory.size)):
            return Measurement(sent, np.ones(len(sent), bool), np.ones(len(sent)))
        first = View.of(
            memory.frame(-1), np.where(memory.depth(-1) > 0, memory.depth(-1), depth[0]), memory.marks(-1) > 0
        )
        return measure_chunk([first, *map(View.of, frames[1:], depth[1:])], sent, _Recall(memory))

    def _predicted(
        self, memory: Memory, sent: CameraPath, frames: np.ndarray, keys: np.ndarray, original: bool
    ) -> tuple[np.ndarray, Measurement]:
        """The first frame is the current view, so its stored depth gives the prediction its scale and shift.

        If that view shows too little for both, such as one wall, memory of the later views has its say too.
        """
        assert self.predictor
        run = np.union1d(np.arange(0, len(sent), 1 if len(sent) <= _FULL_DEPTH_FRAMES else 2), [len(sent) - 1])
        prediction, metric = _sized(np.asarray(self.predictor.predict(frames[run])), memory.size), self.predictor.metric
        alignment = align(prediction[0], memory.depth(-1), metric)
        depth = _spread_out(prediction, alignment, run)
        found = self._measure(memory, sent, frames, depth, original)
        if not alignment.determined:
            shared, size = keys[np.isin(keys, run)], grid(_KEY_CELLS, memory.size)
            known = np.stack([nearest(memory.depth(-1), size), *memory.render(found.path[shared], size).depth])
            alignment = align(_sized(prediction[np.searchsorted(run, [0, *shared])], size), known, metric)
            depth = _spread_out(prediction, alignment, run)
            found = self._measure(memory, sent, frames, depth, original)
        depth = _rescaled(depth, found)
        for frame in np.setdiff1d(np.arange(len(sent)), run):
            beside = [frame - 1, frame + 1]
            depth[frame] = invert(depth_between(found.path[beside], list(invert(depth[beside])), found.path[frame]))
        return depth, found


class _Recall:
    """Stored frames for the tracker to tie a chunk to."""

    def __init__(self, memory: Memory) -> None:
        self._memory, self._frame = memory, cache(self._read)
        self._frames = np.flatnonzero((memory.index.original & memory.index.measured)[:-1])

    def __call__(self, camera: Camera) -> Iterator[Frame]:
        if len(self._frames):
            index = self._memory.index
            (distance,) = view_distance(index, self._frames, CameraPath(camera.pose[None]))
            rank = np.where(distance < _NEAR, index.age[self._frames] - len(index), 0) + distance
            if distance[best := rank.argmin()] < _IN_REACH:
                yield self._frame(int(self._frames[best]))

    def _read(self, frame: int) -> Frame:
        path, size = self._memory.index.path[frame], working_size(self._memory.size)
        view = View.of(self._memory.frame(frame), self._memory.depth(frame), self._memory.marks(frame) > 0)
        return Frame(view, Camera.of(path.camera_to_world[0], path.intrinsics[0], size, fixed=True))


def _spread_out(prediction: np.ndarray, alignment: Alignment, run: np.ndarray) -> np.ndarray:
    """Depth for every frame. One that the model skipped gets, for now, the mean of its neighbours'."""
    depth = np.empty((run[-1] + 1, *prediction.shape[1:]), np.float32)
    for frame, values in zip(run, prediction, strict=True):
        depth[frame] = alignment(values)
    for frame in np.setdiff1d(np.arange(len(depth)), run):
        depth[frame] = np.sqrt(depth[frame - 1] * depth[frame + 1])
    return depth


def _rescaled(depth: np.ndarray, found: Measurement) -> np.ndarray:
    """Without the flicker of scale that tracking has seen in it, and without a drift that is beyond its own error."""
    logs, time = np.log(found.depth_scales), np.linspace(0, 1, len(depth))
    drift = np.polyfit(time[1:], logs[1:], 1)[0] if len(depth) > 2 else 0
    logs = logs - drift * time * (abs(drift) < _OWN_DRIFT)
    if np.abs(logs).max() < _OWN_FLICKER:
        return depth
    return np.where(depth < SKY, depth * np.exp(logs)[:, None, None].astype(np.float32), depth)


def _sized(maps: np.ndarray, size: Size) -> np.ndarray:
    return maps if size_of(maps[0]) == size else np.stack([nearest(values, size) for values in maps])

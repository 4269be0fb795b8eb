"""Footage on its way into a world, kept on disk so that any length fits in RAM."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ..camera import CameraPath
from ..depth.alignment import align
from ..depth.predictor import DepthPredictor
from ..errors import InputError
from ..geometry.projection import typical_inverse_depth, view_distance
from ..identity import identity_of
from ..limits import MAX_FRAMES, MAX_SIDE
from ..media.filters import Size
from ..media.framing import Framing
from ..media.images import as_depth, resize, size_of
from ..memory import Memory
from ..memory.moving import stored, unpacked
from ..store.recipe import Recipe
from ..store.records import Frames
from ..store.segment import Segment, frame_arrays
from ..store.sources import Source

logger = logging.getLogger(__name__)

OnProgress = Callable[[str, int, int], object]
"""Is told a stage's name, and how much of how much is done. A total of 0 is unknown; 0 of 0 is a note to show."""
_FILE_FRAMES = 48
"""Frames in each chunk file, which is as many as are in RAM at once."""


@dataclass(frozen=True)
class StagedFootage:
    """Frames and their depth on disk, whose poses are still to be settled."""

    segments: tuple[Segment, ...]
    size: Size
    scratch: Path | None
    predictor: DepthPredictor | None = None
    """The model that gave the depth, if one did."""
    notes: dict[str, Any] = field(default_factory=dict)
    """What was found out about the footage."""
    freed: tuple[np.ndarray, ...] = ()
    """The user's masks of what moves, as packed bits: none, the first frame's, or every frame's."""
    source: Source | None = None
    framing: Framing | None = None
    """The crop of the user's pictures, if the working size has another shape."""
    stills: bool = False
    """Whether the frames are separate views and not a video."""
    on_progress: OnProgress = lambda stage, done, total: None

    @classmethod
    def write(
        cls,
        images: Iterable[Any],
        depths: Iterable[Any] | None,
        path: CameraPath | None,
        predictor: DepthPredictor | None,
        scratch: Path | None,
        size: Size,
        compact: bool = False,
    ) -> "StagedFootage":
        """Scale frames to the working `size` and store them. Without `depths` the predictor, if any, runs."""
        segments: list[Segment] = []
        maps = None if depths is None else iter(depths)
        for batch in _batches(images, size, None if path is None else len(path)):
            if maps is not None:
                depth = _given_depth(maps, len(batch), size_of(batch[0]))
            elif predictor is not None:
                depth = _predicted_depth(predictor, batch, segments[-1] if segments else None)
            else:
                depth = np.zeros(batch.shape[:3], np.float16)
            frames = np.arange(len(batch)) + len(segments) * _FILE_FRAMES
            poses = CameraPath.origin()[0 * frames] if path is None else path[frames]
            segments.append((Segment.write_compact if compact else Segment.write)(scratch, poses, batch, depth))
        if maps is not None and next(maps, None) is not None:
            raise InputError(f"There are more depth maps than the {sum(map(len, segments))} images.")
        return cls(tuple(segments), size_of(batch[0]), scratch, predictor if depths is None else None)

    def __len__(self) -> int:
        return sum(map(len, self.segments))

    def read(self, name: str, frame: int) -> np.ndarray:
        return self.segments[frame // _FILE_FRAMES].read(name, frame % _FILE_FRAMES)

    def marks(self, frame: int) -> np.ndarray:
        return (
            unpacked(self.freed[frame], self.size) if frame < len(self.freed) else np.zeros(self.size[::-1], np.uint8)
        )

    def joined(self, name: str) -> np.ndarray:
        return np.concatenate([segment.read(name) for segment in self.segments])

    def counted(self, stage: str) -> Iterator[int]:
        """Yield each frame's number, and show the user how far this stage of the work has come."""
        for frame in range(len(self)):
            self.on_progress(stage, frame, len(self))
            yield frame

    def typical_step(self) -> float:
        """Return the median distance between the views of neighbouring frames, as `view_distance` measures it."""
        poses, scene = self.joined("camera_to_world"), typical_inverse_depth(self.joined("nearness").astype(np.float32))
        return float(np.median(view_distance(poses[1:], poses[:-1], scene))) if len(poses) > 1 else 0

    def with_marks(self, marks: Iterable[np.ndarray]) -> "StagedFootage":
        rest = (one for _, one in zip(self.counted("Finding what moves"), marks, strict=True))
        segments = tuple(one.with_arrays(stored(islice(rest, len(one))), self.scratch) for one in self.segments)
        return replace(self, segments=segments)

    def posed(
        self,
        path: CameraPath,
        corrected: Callable[[int, np.ndarray], np.ndarray] | None = None,
        **per_frame: np.ndarray,
    ) -> "StagedFootage":
        """Give the frames their poses. `corrected` maps a frame's number and its depth to a better depth."""
        segments = []
        for number, old in enumerate(self.segments):
            some = slice(first := number * _FILE_FRAMES, first + len(old))
            depth, extra = old.read("depth"), {name: values[some] for name, values in per_frame.items()}
            if corrected:
                depth = np.stack([corrected(first + n, one.astype(np.float32)) for n, one in enumerate(depth)])
            arrays = frame_arrays(path[some], old.read("rgb"), depth) | extra
            del arrays["rgb"]  # The stored pictures stay, since compressing them again would lose more.
            segments.append(old.with_arrays(arrays, self.scratch))
            self.on_progress("Storing", first + len(old), len(self))
        return replace(self, segments=tuple(segments))

    def noting(self, name: str, value: Any, sentence: str) -> "StagedFootage":
        logger.info("%s", sentence)
        return replace(self, notes=self.notes | {name: value})

    def memory(self, step: str, prompt: str) -> Memory:
        recipe = Recipe.of_step(step, prompt, depth_model=identity_of(self.predictor))
        recipe = recipe.with_found(self.notes)
        first = Frames(self.segments, len(self), recipe=recipe, source=self.source, stills=self.stills)
        return Memory.of([first], self.size)


def check_size(size: Size) -> None:
    if max(size) > MAX_SIDE or min(size) < 8:
        raise InputError(f"Each side of a world must be from 8 to {MAX_SIDE} pixels, not {size[0]}×{size[1]}.")


def _batches(images: Iterable[Any], size: Size, poses: int | None) -> Iterator[np.ndarray]:
    check_size(size)
    pictures, seen = (resize(image, size) for image in images), 0
    while batch := list(islice(pictures, _FILE_FRAMES)):
        seen += len(batch)
        if poses is not None and seen > poses:
            raise InputError(f"There are more images than the path's {poses} poses. Give one pose for each.")
        if seen > MAX_FRAMES:
            raise InputError(f"A world holds at most {MAX_FRAMES:,} frames, and the footage has more.")
        yield np.stack(batch)
    if poses is not None and seen < poses:
        raise InputError(f"There are {seen} images but {poses} poses. Give one pose for each image.")


def _given_depth(maps: Iterator[Any], count: int, size: Size) -> np.ndarray:
    """Take the next depth maps. A sensor may drop a frame, so a map of zeros is unknown depth and no error."""
    depth = [as_depth(one, size) if np.any(one) else np.zeros(size[::-1], np.float32) for one in islice(maps, count)]
    if len(depth) < count:
        raise InputError("There are fewer depth maps than images. Give one for each.")
    return np.stack(depth)


def _predicted_depth(predictor: DepthPredictor, frames: np.ndarray, before: Segment | None) -> np.ndarray:
    """Predict the frames' depth, on the scale that the last frame of the file `before` has."""
    anchor = np.zeros(frames.shape[1:3], np.float32)
    if before is not None:
        frames = np.concatenate([before.read("rgb", len(before) - 1)[None], frames])
        anchor = before.read("depth", len(before) - 1)
    prediction = np.asarray(predictor.predict(frames))
    return align(prediction[0], anchor, predictor.metric)(prediction[before is not None :])

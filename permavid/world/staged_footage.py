"""Footage on its way into a world: stored, posed, and marked where its pixels are no memory of their place.

It is kept on disk, so that any length fits in RAM.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ..camera import CameraPath
from ..depth.alignment import align
from ..depth.predictor import DepthPredictor
from ..errors import InputError
from ..limits import MAX_FRAMES, MAX_SIDE
from ..media.filters import Size, grow, nearest
from ..media.framing import Framing
from ..media.images import as_depth, as_image, as_mask, check_orientation, is_one_mask, resize, size_of
from ..memory.moving import LASTS, ROAMS, Marked, packed, stored, unpacked
from ..store.segment import Segment, frame_arrays
from ..store.sources import Source
from ..tracking.chunks import LEAST_SIDE
from ..tracking.motion import SmallFrame, find_moving
from ..tracking.overlays import find_overlays
from ..tracking.segmenter import Segmenter

logger = logging.getLogger(__name__)

OnProgress = Callable[[str, int, int], object]
"""Is told a stage's name, and how much of how much is done. A total of 0 is unknown; 0 of 0 is a note to show."""
_FILE_FRAMES = 48
"""Frames in each chunk file, which is as many as are in RAM at once."""
_HALO = 0.01
"""A segmenter's outline grows by this share of the picture, for hair, blur and the soft edge of predicted depth."""


@dataclass
class StagedFootage:
    """The frames that a world starts from, while they are worked on. Each step replaces their files."""

    size: Size
    """The working size."""
    framing: Framing
    """The size of the user's pictures, and their crop if the working size has another shape."""
    scratch: Path | None
    on_progress: OnProgress = lambda stage, done, total: None
    segments: list[Segment] = field(default_factory=list)
    predictor: DepthPredictor | None = None
    """The model that gave the depth, if one did."""
    notes: dict[str, Any] = field(default_factory=dict)
    """What was found out about the footage."""
    freed: Sequence[np.ndarray] = ()
    """The user's masks of what moves, as packed bits: none, the first frame's, or every frame's."""
    source: Source | None = None
    stills: bool = False
    """Whether the frames are separate views and not a video."""

    def write(
        self,
        images: Iterable[Any],
        depths: Iterable[Any] | None,
        path: CameraPath | None,
        predictor: DepthPredictor | None,
        compact: bool = False,
    ) -> None:
        """Crop the user's pictures, scale them to the working size and store them, with given or predicted depth."""
        check_size(self.size)
        pictures, maps = self._pictures(images, path), iter(() if depths is None else depths)
        self.predictor = predictor if depths is None else None
        while len(batch := np.array(list(islice(pictures, _FILE_FRAMES)))):
            given = (self._given(next(maps, None)) for _ in batch)
            depth = self._predicted(batch) if depths is None else np.stack(list(given))
            frames = np.arange(len(batch)) + len(self)
            poses = CameraPath.origin()[0 * frames] if path is None else path[frames]
            self.segments.append(Segment.of_arrays(self.scratch, frame_arrays(poses, batch, depth), compact))
        if path is not None and len(self) < len(path):
            raise InputError(f"There are {len(self)} images but {len(path)} poses. Give one pose for each image.")
        if next(maps, None) is not None:
            raise InputError(f"There are more depth maps than the {len(self)} images.")
        if self.framing.crop:
            part = "the middle {}×{} of {}×{}".format(*self.framing.size, *self.framing.whole)
            sentence = "A size of {}×{} has another shape than the picture, so it is cropped to {}."
            self.note("crop", part, sentence.format(*self.size, part))

    def _pictures(self, images: Iterable[Any], path: CameraPath | None) -> Iterator[np.ndarray]:
        for number, image in enumerate(map(as_image, images)):
            if size_of(image) != self.framing.whole:
                raise InputError("Image {} is {}×{}, not {}×{}.".format(number, *size_of(image), *self.framing.whole))
            if path is not None and number == len(path):
                raise InputError(f"There are more images than the path's {len(path)} poses. Give one pose for each.")
            if number == MAX_FRAMES:
                raise InputError(f"A world holds at most {MAX_FRAMES:,} frames, and the footage has more.")
            yield resize(self.framing.cut(image), self.size)

    def _given(self, depth: Any) -> np.ndarray:
        """Fit one of the user's depth maps. A sensor may drop a frame, so a map of zeros is unknown and no error."""
        if depth is None:
            raise InputError("There are fewer depth maps than images. Give one for each.")
        if not np.any(depth):
            return np.zeros(self.size[::-1], np.float32)
        return nearest(self.framing.cut(checked_depth(depth, self.framing.whole)), self.size)

    def _predicted(self, frames: np.ndarray) -> np.ndarray:
        """Predict the next frames' depth, on the scale of the last stored frame. Without a model it is unknown."""
        if self.predictor is None:
            return np.zeros(frames.shape[:3], np.float16)
        anchor, count = np.zeros(frames.shape[1:3], np.float32), len(frames)
        if (last := len(self) - 1) >= 0:
            frames, anchor = np.concatenate([[self.read("rgb", last)], frames]), self.read("depth", last)
        prediction = np.asarray(self.predictor.predict(frames))
        return align(prediction[0], anchor, self.predictor.metric)(prediction[-count:])

    def __len__(self) -> int:
        return sum(map(len, self.segments))

    def read(self, name: str, frame: int) -> np.ndarray:
        return self.segments[frame // _FILE_FRAMES].read(name, frame % _FILE_FRAMES)

    def joined(self, name: str) -> np.ndarray:
        return np.concatenate([segment.read(name) for segment in self.segments])

    def counted(self, stage: str, items: Any) -> Iterator[Any]:
        """Go through a collection, and show the user how far this stage of the work has come."""
        for done, item in enumerate(items):
            self.on_progress(stage, done, len(items))
            yield item

    def note(self, name: str, value: Any, sentence: str) -> None:
        """Tell the user something that was found out, and keep it for the world's record."""
        logger.info("%s", sentence)
        self.notes[name] = value

    def pose(self, path: CameraPath, corrections: Sequence[Callable[..., np.ndarray]] = (), **more: np.ndarray) -> None:
        """Give the frames their poses, and any `more` arrays. Each frame's depth goes through its correction."""
        for number, old in enumerate(self.segments):
            some, depth = slice(first := number * _FILE_FRAMES, first + len(old)), old.read("depth")
            if corrections:
                depth = np.stack([corrections[n](one.astype(np.float32)) for n, one in enumerate(depth, first)])
            arrays = frame_arrays(path[some], old.read("rgb"), depth) | {name: more[name][some] for name in more}
            del arrays["rgb"]  # The stored pictures stay, since compressing them again would lose more.
            self.segments[number] = old.with_arrays(arrays, self.scratch)
            self.on_progress("Storing", some.stop, len(self))

    def free(self, masks: Any) -> None:
        """Take the user's masks of what moves, of the uncropped picture: one for the first frame, or one for each."""
        if masks is None:
            return
        masks, framing = each_mask(masks), self.framing
        masks = (framing.cut(as_mask(mask, framing.whole)) for mask in masks) if framing.crop else masks
        self.freed = [packed(as_mask(mask, self.size) * LASTS) for mask in masks]
        if (count := len(self.freed)) not in (1, len(self)):
            raise InputError(
                f"There are {count} masks of what moves, for {len(self)} frames. Give one, or one for each."
            )

    def freed_in(self, frame: int) -> np.ndarray:
        """Return the H×W marks that the user's masks put on a frame."""
        masked = frame < len(self.freed)
        return unpacked(self.freed[frame], self.size) if masked else np.zeros(self.size[::-1], np.uint8)

    def mark(self, segmenter: Segmenter | None) -> None:
        """Mark what is seen to move in posed frames, their overlays, and what the user has masked.

        A segmenter adds the people and animals of the last frame, from which the video goes on.
        """
        marks = self._marks(segmenter)
        self.segments = [one.with_arrays(stored(islice(marks, len(one))), self.scratch) for one in self.segments]

    def _marks(self, segmenter: Segmenter | None) -> Iterator[np.ndarray]:
        path = CameraPath.concatenate([segment.path for segment in self.segments])
        sure = self.joined("measured") if "measured" in self.segments[0].names else np.ones(len(self), bool)

        def still(frame: int) -> SmallFrame:
            return SmallFrame.of(self.read("rgb", frame), self.read("depth", frame), path[frame])

        overlays = find_overlays(lambda frame: self.read("rgb", frame), len(self))
        first = Marked(self.freed_in(0), self.read("depth", 0), path[0])
        found = find_moving(still, sure & (max(self.size) >= LEAST_SIDE))
        for frame, mask in zip(self.counted("Finding what moves", range(len(self))), found, strict=True):
            marks = self.freed_in(frame) | nearest(mask * ROAMS, self.size) | overlays(frame) * ROAMS
            if frame and len(self.freed) == 1:
                marks |= first.lasting_in(self.read("depth", frame), path[frame])
            if segmenter and frame == len(self) - 1:
                marks |= grow(segmenter.subjects(self.read("rgb", frame)), _HALO * max(self.size)) * (ROAMS | LASTS)
            yield marks


def each_mask(masks: Any) -> Iterator[Any]:
    """Go through masks that are given either as one or as several."""
    return iter([masks] if is_one_mask(masks) else masks)


def checked_depth(depth: Any, picture: Size) -> np.ndarray:
    """Return a depth map in metres, if it lies as its picture does."""
    check_orientation("depth map", metres := as_depth(depth), picture)
    return metres


def check_size(size: Size) -> None:
    if max(size) > MAX_SIDE or min(size) < 8:
        raise InputError(f"Each side of a world must be from 8 to {MAX_SIDE} pixels, not {size[0]}×{size[1]}.")

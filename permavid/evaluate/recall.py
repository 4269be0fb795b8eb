"""View recall: how alike the two pictures of each revisit are, in colour or in depth."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np

from ..depth.alignment import Alignment
from ..depth.predictor import DepthPredictor
from ..geometry.projection import invert
from ..media.filters import fill_holes
from ..memory.pictures import depth_pictures
from .footage import Footage, Reader
from .poses import Pair
from .similarity import Measure
from .views import seen_from

_BATCH_PIXELS = 20_000_000
"""The most pixels of earlier frames that are held at a time."""
_MOST_PAIRS = 96
"""The most pairs that are compared between two chances to interrupt."""


def compare(
    pairs: Sequence[Pair],
    read: Reader,
    footage: Footage,
    measures: Mapping[str, Measure],
    tick: Callable[[], None],
) -> dict[str, dict[int, float]]:
    """Apply each measure to each pair, and file the values under the later frame.

    Frames are read forwards in batches.
    """
    step = int(np.clip(_BATCH_PIXELS // math.prod(footage.size), 1, _MOST_PAIRS))

    def measured(pair: Pair, *pictures: np.ndarray) -> list[float]:
        a, b = _aligned(footage, *pair, *pictures) if footage.strays else pictures
        return [measure(a, b) for measure in measures.values()]

    rows: list[list[float]] = []
    with ThreadPoolExecutor(min(cv2.getNumThreads(), 8)) as pool:
        for start in range(0, len(pairs) if measures else 0, step):
            earlier, later = zip(*(batch := pairs[start : start + step]), strict=True)
            rows += pool.map(measured, batch, _pictures(read, earlier), _pictures(read, later))
            tick()
    frames = [later for _, later in pairs]
    return {name: dict(zip(frames, column, strict=True)) for name, *column in zip(measures, *rows, strict=True)}


def _aligned(footage: Footage, earlier: int, later: int, old: np.ndarray, new: np.ndarray) -> list[np.ndarray]:
    """Warp the earlier picture into the later one's view.

    Both lose the rim that a miss within tolerance can leave bare.
    """
    depth = next(footage.read_depth([later])) if footage.read_depth else np.zeros(new.shape[:2], np.float32)
    inverse_depth = fill_holes(invert(depth), depth > 0)
    rows, columns = (slice(side // 16, side - side // 16) for side in new.shape[:2])
    return [
        picture[rows, columns]
        for picture in (seen_from(footage.path[later], inverse_depth, old, footage.path[earlier])[0], new)
    ]


def _pictures(read: Reader, frames: Sequence[int]) -> list[np.ndarray]:
    numbers = sorted(set(frames))
    found = dict(zip(numbers, read(numbers), strict=True))
    return [found[frame] for frame in frames]


def depth_reader(footage: Footage, predictor: DepthPredictor | None) -> Reader | None:
    """Make a reader of depth as gray pictures, from the predictor or else from the footage's own maps."""
    read = partial(_predicted, footage.read, predictor) if predictor else footage.read_depth
    return None if read is None else lambda frames: map(depth_gray, read(frames))


def depth_gray(depth: np.ndarray) -> np.ndarray:
    """Draw inverse depth on its own range, so that a predictor's scale and shift drop out."""
    return depth_pictures([depth])[0]


def _predicted(read: Reader, predictor: DepthPredictor, frames: Iterable[int]) -> Iterator[np.ndarray]:
    return iter(Alignment(predictor.metric, not predictor.metric)(predictor.predict(np.stack(list(read(frames))))))

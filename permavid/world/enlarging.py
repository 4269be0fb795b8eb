"""Generated frames at a larger size, with the detail of the user's photo or footage wherever that shows the surface.

The full-size pictures are warped into the frame's view, and are aligned to the frame by optical flow, since a model
never sits exactly at its pose. They replace the enlarged frame where the two agree. Where they don't, the model has
shown something else, such as a person who moved or a reflection, and the model is right.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from ..camera import CameraPath
from ..geometry.source_view import SourceView
from ..media.filters import Size, blur, displaced, distance_to, fill_holes, grow, magnitude, optical_flow
from ..media.framing import Framing
from ..media.images import resize, size_of
from ..memory import Memory
from ..memory.index import Index
from ..memory.rendering import warp_along
from ..store import history, timeline

Upscale = Callable[[np.ndarray], np.ndarray]
"""A model that enlarges a uint8 image by a factor of its own."""
_FLOW_NOISE = 0.3
"""Working pixels. Less flow than this is the estimator's own error, and following it would only blur."""
_FLOW_PATCH = 12
"""Working pixels. The estimator matches patches, so anything within this distance can disturb its answer."""
_LEAST_FLOW_SIDE = 32
"""Pixels. OpenCV's flow needs a few patches along each side."""
_TINT_BLUR = 0.03
"""The share of the picture's width over which the model's shift of colour is averaged."""
_TINT_REACH = 0.15
"""The share of the picture's width, from a border with generated pixels, over which that shift fades out."""
_AGREES, _DIFFERS = 8, 20
"""Levels of difference. A model's copy of a picture stays below the first, and other content lies above the second."""
_FEATHER = 4
"""Working pixels over which detail fades in from a border."""


@dataclass(frozen=True, eq=False)
class _OwnFrames:
    """A memory of which only the frames that have a full size are warped."""

    memory: Memory
    size: Size
    index: Index

    def source(self, frame: int, size: Size) -> SourceView:
        """Read a frame larger than the warp asks, since that would let it be magnified a little."""
        return self.memory.source(frame, (2 * size[0], 2 * size[1]))

    def marks(self, frame: int) -> np.ndarray:
        return self.memory.marks(frame)


@dataclass(frozen=True)
class Enlarger:
    """Enlarges the `framing` part of a world's frames to `size`."""

    memory: Memory
    size: Size
    framing: Framing
    upscale: Upscale | None
    _then: dict[int, _OwnFrames] = field(default_factory=dict)

    def picture(self, frame: int) -> np.ndarray:
        whole = self.memory.frame(frame)
        small = self.framing.cut(whole)
        if self.size[0] <= small.shape[1]:
            return resize(small, self.size)
        enlarged = resize(self.framing.cut(self.upscale(whole) if self.upscale else whole), self.size)
        if not (memory := self._own_memory(frame)).index.original.any():
            return enlarged
        view = self.memory.index.path[frame]
        view = CameraPath(view.camera_to_world, self.framing.lens(view.intrinsics))
        warped = next(warp_along(memory, view, self.size))
        return with_detail(small, enlarged, warped.rgb, warped.known)

    def _own_memory(self, frame: int) -> _OwnFrames:
        """Return memory as it was before any edit that a frame doesn't show yet."""
        end = min((edit.frame for edit in self.memory.edits if edit.frame > frame), default=len(self.memory))
        if end not in self._then:
            memory, own = self.memory.become(history.rewound(self.memory.records, end)), np.zeros(end, bool)
            for first, record in timeline.placed(memory.records):
                own[first : first + len(record)] = record.source is not None
            for edit in memory.edits:
                own[edit.frame] |= edit.scope == "global" and "layers" in edit.segment.names
            own &= memory.index.original & memory.index.coloured.any(axis=(1, 2))
            self._then.clear()
            self._then[end] = _OwnFrames(memory, memory.size, replace(memory.index, original=own))
        return self._then[end]


def with_detail(small: np.ndarray, enlarged: np.ndarray, detailed: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Lay a `detailed` picture of the same view over an enlarged frame, where it is `known` and shows the same."""
    size, work = size_of(enlarged), size_of(small)
    detailed = cv2.copyTo(detailed, known.view(np.uint8), enlarged.copy())
    inside = resize(known * np.uint8(255), work) == 255
    if not inside.any():
        return enlarged
    detailed = _aligned(detailed, small)
    difference = small.astype(np.float32) - resize(detailed, work)
    alike = inside & (magnitude(blur(difference - np.median(difference[inside][::7], axis=0), 1)) < _DIFFERS)
    tint = _smoothed(difference, alike)
    agreement = (_DIFFERS - magnitude(blur(difference - tint, 1.5))) / (_DIFFERS - _AGREES)
    distance = distance_to(~inside | (agreement < 0))
    weight = blur(np.minimum(agreement, distance / _FEATHER).clip(0, 1), 1) * inside
    # Next to generated pixels the user's picture takes on the model's colour, so that no border shows.
    tint *= (1 - distance / (_TINT_REACH * work[0])).clip(0, 1)[..., None]
    detailed = cv2.add(detailed, cv2.resize(tint, size), dtype=cv2.CV_8U)
    weight = cv2.resize(weight, size)
    return cv2.blendLinear(detailed, enlarged, weight, 1 - weight)


def _aligned(detailed: np.ndarray, small: np.ndarray) -> np.ndarray:
    """Move each part of a large picture to where a small picture of the same view shows it."""
    size, work = size_of(detailed), size_of(small)
    if min(work) < _LEAST_FLOW_SIDE:
        return detailed
    ours, theirs = (
        cv2.cvtColor(np.ascontiguousarray(one), cv2.COLOR_RGB2GRAY) for one in (small, resize(detailed, work))
    )
    flow = optical_flow(ours, theirs, refinements=5)
    # Flow means nothing near what only one picture shows. There it is continued from the surroundings.
    unexplained = blur(cv2.absdiff(ours, displaced(theirs, flow, cv2.INTER_CUBIC)), 2) > _DIFFERS
    flow = blur(fill_holes(flow, ~grow(unexplained, _FLOW_PATCH)), _FLOW_PATCH / 2)
    flow *= (np.linalg.norm(flow, axis=2, keepdims=True) / _FLOW_NOISE - 0.5).clip(0, 1) * np.divide(size, work)
    return displaced(detailed, cv2.resize(flow, size), cv2.INTER_CUBIC)


def _smoothed(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    """Average H×W×3 values over a wide neighbourhood, counting only those `where` says."""
    size = size_of(where)
    coarse = max(round(2 / _TINT_BLUR * size[0] / max(size)), 1), max(round(2 / _TINT_BLUR * size[1] / max(size)), 1)
    total, count = (blur(resize(one, coarse), 2) for one in (values * where[..., None], where.astype(np.float32)))
    return cv2.resize(fill_holes(total / np.maximum(count, 1e-3)[..., None], count > 1e-3), size)

"""Where a local edit lies in space and in the frames before it, as the edit's file stores that."""

from __future__ import annotations

from dataclasses import dataclass, field, fields

import numpy as np

from .segment import Segment

FIT_NUMBERS = 18
"""The length of one row of `Trace.keyframe_fits`."""


@dataclass(frozen=True)
class Trace:
    """The results of looking for an edit's place in earlier frames. Each field is an array of that name in the file."""

    old_balls: np.ndarray = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    """The `Volume` of the solid thing that the edit removed or changed. It is empty if there was none."""
    anchors: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    """The earlier frames whose poses were measured against the edited one. Any other takes after the closest."""
    corrections: np.ndarray = field(default_factory=lambda: np.zeros((0, 4, 4)))
    """K×4×4 matrices from the world as the edited frame has it to the world as each anchor has it."""
    slack: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """The radians by which each anchor may still be off."""
    outlined: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    """The frames for which a mask of the old thing is known."""
    outlines: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.uint8))
    """Those masks, as packed bits."""
    keyframes: np.ndarray | None = None
    """N×2: the number of one of the edit's patches, and a frame that it was aligned with. Older files have none."""
    keyframe_fits: np.ndarray | None = None
    """The result of each of those alignments, as a row of numbers."""
    usual_difference: np.ndarray | None = None
    """uint8 H×W: the median levels by which the keyframes differ from the edited frame, before its edit."""

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: array for name, array in vars(self).items() if array is not None}

    def fits(self, size: tuple[int, int]) -> bool:
        """Whether arrays from a file have the shapes and the kinds of number that they need, for frames of a size."""
        anchors, outlined = self.anchors.size, self.outlined.size
        bits = -(-size[0] * size[1] // 8) if outlined else self.outlines.shape[-1]
        shapes = [(self.old_balls.size // 4, 4), (anchors,), (anchors, 4, 4), (anchors,), (outlined,), (outlined, bits)]
        if self.keyframes is not None:
            shapes += [(self.keyframes.size // 2, 2), (self.keyframes.size // 2, FIT_NUMBERS), size[::-1]]
        return len(shapes) == len(self.arrays) and all(
            array.shape == shape and array.dtype.kind == kind and np.isfinite(array).all()
            for array, shape, kind in zip(self.arrays.values(), shapes, "fiffiuifu", strict=False)
        )

    @classmethod
    def stored_in(cls, segment: Segment) -> Trace | None:
        """Read the trace in an edit's file. A file of format 1 has none."""
        arrays = {one.name: segment.read(one.name) for one in fields(cls) if one.name in segment.names}
        return cls(**arrays) if arrays else None

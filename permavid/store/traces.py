"""Where a local edit lies in space and in the frames before it, as its file stores that."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from .segment import Segment


@dataclass(frozen=True)
class Trace:
    """It is stored with the edit, as arrays of these names."""

    old_balls: np.ndarray
    """The `Body` of what was there. It is empty if the edit only hid a background."""
    new_balls: np.ndarray
    """That of what now stands in space that was empty."""
    anchors: np.ndarray
    """Some earlier frames, in time order. Any other takes after the closest of these."""
    corrections: np.ndarray
    """K×4×4, from the world as the edited frame has it to the world as each anchor has it."""
    slack: np.ndarray
    """Radians by which each may still be off."""
    outlined: np.ndarray
    """The frames for which the old object's mask is known."""
    outlines: np.ndarray
    """Those masks, as packed bits."""

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def fits(self, packed_pixels: int) -> bool:
        """Whether arrays from a file have the shapes and kinds that they need."""
        anchors, outlined = self.anchors.size, self.outlined.size
        balls = [(one.size // 4, 4) for one in (self.old_balls, self.new_balls)]
        shapes = [*balls, (anchors,), (anchors, 4, 4), (anchors,), (outlined,), (outlined, packed_pixels)]
        return all(
            one.shape == shape and one.dtype.kind == kind and np.isfinite(one).all()
            for one, shape, kind in zip(self.arrays.values(), shapes, "ffiffiu", strict=True)
        )

    @classmethod
    def stored_in(cls, segment: Segment) -> Trace | None:
        return cls(*(segment.read(field.name) for field in fields(cls))) if "old_balls" in segment.names else None

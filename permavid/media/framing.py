"""Fitting a picture to another shape by cropping its sides or its top and bottom, and never by squeezing it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..strides import WAN
from .filters import Size
from .images import size_of
from .playback import Box


@dataclass(frozen=True)
class Framing:
    """The part of a picture of the size `whole` that is used."""

    whole: Size
    crop: Box | None = None

    @classmethod
    def filling(cls, whole: Size, shape: Size) -> "Framing":
        """Return the largest part in the middle that has this shape. Its corner is even, as halved chroma needs."""
        scale = min(whole[0] / shape[0], whole[1] / shape[1])
        width, height = (max(1, round(side * scale)) for side in shape)
        left, top = (whole[0] - width) // 4 * 2, (whole[1] - height) // 4 * 2
        return cls(whole, None if (width, height) == whole else (left, top, width, height))

    @classmethod
    def for_working_size(cls, whole: Size, size: Size) -> "Framing":
        """Crop as `filling` does, unless rounding each side to Wan's grid explains the difference in shape."""
        least = max((side - WAN.patch / 2) / own for side, own in zip(size, whole, strict=True))
        most = min((side + WAN.patch / 2) / own for side, own in zip(size, whole, strict=True))
        return cls(whole) if least <= most else cls.filling(whole, size)

    @property
    def size(self) -> Size:
        return self.crop[2:] if self.crop else self.whole

    @property
    def window(self) -> np.ndarray:
        """Left, top, width and height, as fractions of the whole picture."""
        return np.divide(self.crop or (0, 0, *self.whole), self.whole * 2)

    def cut(self, picture: np.ndarray) -> np.ndarray:
        """Return this part of a picture, a depth map or a mask of any resolution."""
        left, top, width, height = np.rint(self.window * (size_of(picture) * 2)).astype(int)
        return picture[top : top + max(height, 1), left : left + max(width, 1)]

    def lens(self, intrinsics: ArrayLike) -> np.ndarray:
        """Convert intrinsics from fractions of the whole picture to fractions of this part."""
        left, top, width, height = self.window
        return np.subtract(intrinsics, (0, 0, left, top)) / (width, height, width, height)

"""What RAM holds of the two banks: poses, thumbnails and validity, one entry for each frame."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from ..camera import CameraPath
from ..geometry.projection import projections, typical_inverse_depth, view_distance
from ..media.filters import Size
from ..media.images import resize
from ..store.thumbnails import thumbnails
from .pictures import depth_pictures

_BANKS = ("rgb_valid", "depth_valid", "rgb_usable", "depth_usable")
_FEW_PIXELS = 0.02
"""The share of a frame that a preview may have invented, if the frame is still to serve as a reference."""
_GRAY_SPAN = 48
"""The released weights saw depth scaled to gray over one chunk of this many new frames."""


@dataclass(frozen=True, eq=False)
class Index:
    """One row for each frame, in arrays that are never changed. Thumbnails have h×w cells."""

    path: CameraPath
    projections: np.ndarray
    inverse_depth: np.ndarray
    """N×h×w inverse depth at each cell's centre. 0 is unknown, or erased by an edit."""
    farthest: np.ndarray
    """The least inverse depth in each cell, N×h×w."""
    brightness: np.ndarray
    """The mean gray level of each cell, N×h×w, by which frames are recognised."""
    coloured: np.ndarray
    """The N×h×w cells whose colour is still true: nothing moves there, and no edit has outdated it."""
    rgb_valid: np.ndarray
    """The RGB bank: frames of the current version that show no region edited since."""
    depth_valid: np.ndarray
    """The depth bank: frames that have depth and show no geometry changed since."""
    rgb_usable: np.ndarray
    """The RGB bank, and the frames that can be repaired for it."""
    depth_usable: np.ndarray
    """The depth bank, and the frames that can be repaired for it."""
    age: np.ndarray
    """The first frame of the chunk or footage that each frame came with. Older memory outranks newer."""
    original: np.ndarray
    """False for frames that only repeat memory, as previews and cuts do."""
    asked: np.ndarray
    """N×4×4: where each frame was asked to be. `path` is where it is."""
    asked_lenses: np.ndarray
    """The N×4 intrinsics that were asked for. They differ from the path's where a zoom was missed."""
    measured: np.ndarray
    """False for frames whose picture could not be tracked, and whose pose is therefore unsure."""

    def __post_init__(self) -> None:
        for array in self._arrays():
            array.flags.writeable = False

    @classmethod
    def of(
        cls,
        path: CameraPath,
        size: Size,
        depths: Iterable[np.ndarray] | None = None,
        images: Iterable[np.ndarray] | None = None,
    ) -> Index:
        """Build valid entries for posed frames."""
        return cls.of_thumbnails(path, *thumbnails(len(path), size, depths, images).values())

    @classmethod
    def of_thumbnails(
        cls, path: CameraPath, inverse_depth: np.ndarray, farthest: np.ndarray, brightness: np.ndarray
    ) -> Index:
        everywhere, every = np.ones(inverse_depth.shape, bool), np.ones(len(path), bool)
        has_depth, age = inverse_depth.max(axis=(1, 2)) > 0, np.zeros(len(path), int)
        pictures, banks = (inverse_depth, farthest, brightness, everywhere), (every, has_depth, every, has_depth)
        return cls(path, projections(path), *pictures, *banks, age, every, path.camera_to_world, path.intrinsics, every)

    @classmethod
    def concatenate(cls, parts: Sequence[Index]) -> Index:
        arrays = zip(*(part._arrays() for part in parts), strict=True)
        return cls(CameraPath.concatenate([part.path for part in parts]), *map(np.concatenate, arrays))

    def __len__(self) -> int:
        return len(self.age)

    def __getitem__(self, frames: slice) -> Index:
        return Index(self.path[frames], *(array[frames] for array in self._arrays()))

    @property
    def grid(self) -> Size:
        return self.inverse_depth.shape[2], self.inverse_depth.shape[1]

    @property
    def typical_inverse_depth(self) -> float:
        """The size of the scene, as the median inverse depth of the newest frame."""
        return typical_inverse_depth(self.inverse_depth[-1].astype(np.float32))

    @property
    def asked_path(self) -> CameraPath:
        return CameraPath.unchecked(self.asked, self.asked_lenses)

    def apart(self, some: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return the `view_distance` between frames, given two arrays of their numbers that broadcast together."""
        poses = self.path.camera_to_world
        return view_distance(poses[some], poses[others], self.typical_inverse_depth)

    def dated(self, age: int, original: bool) -> Index:
        """Set the age of all entries. Frames that are not `original` only repeat memory, and enter neither bank."""
        every = np.full(len(self), original)
        return replace(self.keeping(every), age=np.full(len(self), age), original=every)

    def keeping(self, frames: np.ndarray) -> Index:
        """Take all frames out of both banks, except those that a mask picks."""
        return replace(self, **{name: getattr(self, name) & frames for name in _BANKS})

    def without(self, pixels: np.ndarray) -> Index:
        """Forget the colour and depth of some of one frame's H×W pixels. With more than a few, it is no reference."""
        if not pixels.any():
            return self
        kept, few = resize(pixels.astype(np.float32), self.grid) < 0.5, pixels.mean() < _FEW_PIXELS
        return replace(self.keeping(few), coloured=self.coloured & kept, inverse_depth=self.inverse_depth * kept)

    def without_colour(self) -> Index:
        """Empty the RGB bank, as a global edit does."""
        none = np.zeros_like(self.rgb_valid)
        return replace(self, rgb_valid=none, rgb_usable=none, coloured=np.zeros_like(self.coloured))

    def depth_picture(self, frame: int, depth: np.ndarray) -> np.ndarray:
        """Turn a frame's depth into the gray picture of a reference, on one scale with the rest of its chunk."""
        start = max(frame - 1, 0) // _GRAY_SPAN * _GRAY_SPAN
        return depth_pictures([depth], among=self.inverse_depth[start : start + _GRAY_SPAN + 1])[0]

    def _arrays(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in fields(self)[1:]]

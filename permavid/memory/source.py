"""A stored frame made ready for warping."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from ..geometry.projection import TYPICAL_INVERSE_DEPTH
from ..geometry.source_view import SourceView
from ..media.filters import Size, fill_holes, nearest, square
from ..media.images import resize, size_of

EDGE = 1.1
"""The ratio of inverse depth between neighbours that makes a depth edge."""
_SMOOTH, _BEND = 0.75, 0.06
"""A cell's surroundings are one surface if their least inverse depth is this share of the greatest, or if they bend
less."""
_FEATHER = 0.08
"""The share of the picture over which a frame fades out towards its border, so that it leaves no seam there."""
_SET_BACK = 0.85
"""Where a surface is erased, its surroundings are continued at this share of their inverse depth, without colour.

So whatever another frame saw there comes in front, but no hole opens onto what lies far behind.
"""
_HOLE_DOUBT = 0.03
"""The share by which a filled hole's inverse depth may be off, even where all its surroundings agree."""


@dataclass(frozen=True)
class Source:
    to_world: np.ndarray
    """4×4, from (column, row, 1, inverse depth) to the world."""
    rgba: np.ndarray | None
    """None after a global edit. OpenCV looks up four channels twice as fast as three."""
    inverse_depth: np.ndarray
    """H×W with its holes filled. Negative where the colour is outdated."""
    around: np.ndarray
    """h×w×4, for each cell: the greatest and the least inverse depth around it, how far its own may be off, and its
    feather.

    The feather is 0 beside anything outdated.
    """
    smooth: np.ndarray
    """h×w bytes: 1 where all around the cell is one surface, however slanted."""
    planes: np.ndarray
    """h×w×3: each cell's surface, as the q of q·x = 1 in the frame's axes."""
    points: np.ndarray
    """4×P: the surfaces as (column, row, 1, inverse depth), one for each cell, and two at a depth edge."""
    focal: float
    pose: np.ndarray

    @classmethod
    def of_view(cls, view: Source | SourceView, size: Size) -> Source:
        if isinstance(view, Source):
            return view
        inverse_depth, rgb = nearest(view.inverse_depth, size), None if view.rgb is None else resize(view.rgb, size)
        outdated = np.zeros(size[::-1], bool) if view.valid is None else nearest(view.valid.view(np.uint8), size) == 0
        lost = (mask if mask.any() else None for mask in (outdated, outdated & (inverse_depth == 0)))
        return cls.of(view.camera.camera_to_world[0], view.camera.intrinsics[0], rgb, inverse_depth, *lost)

    @classmethod
    def of(
        cls,
        pose: np.ndarray,
        intrinsics: np.ndarray,
        rgb: np.ndarray | None,
        inverse_depth: np.ndarray,
        outdated: np.ndarray | None = None,
        erased: np.ndarray | None = None,
    ) -> Source:
        size, cell = size_of(inverse_depth), cell_side(size_of(inverse_depth))
        coarse = max(2, size[0] // cell), max(2, size[1] // cell)
        lens = pixel_lens(intrinsics, size)
        filled, doubt = _filled(inverse_depth, erased, coarse)
        if erased is not None:
            filled = np.where(erased, _SET_BACK * filled, filled)
        centres = cv2.resize(filled, coarse)
        near, far = (nearest(spread(filled, square(cell // 2)), coarse) for spread in (cv2.dilate, cv2.erode))
        columns, rows = (
            (np.arange(n, dtype=np.float32) + 0.5) * side / n - 0.5 for n, side in zip(coarse, size, strict=True)
        )
        points = np.ones((4, *centres.shape), np.float32)
        straight = cv2.dilate(np.abs(centres - cv2.blur(centres, (3, 3))), square(1)) < _BEND * (
            near - far + centres / 2
        )
        split = (near > EDGE * far) & ~straight
        points[0], points[1], points[3] = columns, rows[:, None], np.where(split, near, centres)
        behind = np.concatenate([points[:3], far[None]])
        near, far = cv2.dilate(near, square(1)), cv2.erode(far, square(1))
        smooth = (straight | (far > _SMOOTH * near)).view(np.uint8)
        feather = _feather(coarse)
        if outdated is not None:
            feather = feather * (
                cv2.dilate(cv2.resize(outdated.astype(np.float32), coarse, interpolation=cv2.INTER_AREA), square(1))
                == 0
            )
            filled = np.where(outdated, -filled, filled)
        if erased is not None:
            doubt = np.where(
                nearest(cv2.dilate(erased.view(np.uint8), square(cell // 2)), coarse),
                doubt + (1 - _SET_BACK) * 1.2 * centres,
                doubt,
            )
        around = cv2.merge([near, far, doubt, feather])
        planes = _planes(centres, columns, rows, lens)
        points = np.hstack([points.reshape(4, -1), behind[:, split]])
        rgba = None if rgb is None else cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)
        return cls(pose @ np.linalg.inv(lens), rgba, filled, around, smooth, planes, points, float(lens[0, 0]), pose)


def cell_side(size: Size) -> int:
    """Pixels. Whatever changes slowly is worked out once for each cell."""
    return 1 if max(size) <= 128 else 2 if max(size) <= 416 else 4 if max(size) <= 1280 else 8


def pixel_lens(intrinsics: np.ndarray, size: Size) -> np.ndarray:
    """4×4, from a camera's axes to (column, row, 1, inverse depth), up to scale."""
    lens = np.eye(4)
    lens[[0, 1, 0, 1], [0, 1, 2, 2]] = intrinsics * np.tile(size, 2) - (0, 0, 0.5, 0.5)
    return lens


def _filled(inverse_depth: np.ndarray, erased: np.ndarray | None, coarse: Size) -> tuple[np.ndarray, np.ndarray]:
    """Inverse depth without holes, and each cell's doubt: 0 where it was measured, else how much its surroundings vary.

    A sensor misses dark and shiny things, such as a black door. The wall around it says well enough where it is.
    """
    measured = inverse_depth > 0 if erased is None else (inverse_depth > 0) & ~erased
    if measured.all():
        return inverse_depth, np.zeros(coarse[::-1], np.float32)
    if not measured.any():
        return np.full_like(inverse_depth, TYPICAL_INVERSE_DEPTH), np.full(
            coarse[::-1], 2 * TYPICAL_INVERSE_DEPTH, np.float32
        )
    small, known = nearest(inverse_depth, coarse), nearest(measured.view(np.uint8), coarse) > 0
    mean, squares = cv2.split(fill_holes(np.dstack([small, small**2]), known, TYPICAL_INVERSE_DEPTH))
    doubt = (np.sqrt(np.maximum(squares - mean**2, 0)) + _HOLE_DOUBT * mean) * ~known
    return np.where(measured, inverse_depth, cv2.resize(mean, size_of(inverse_depth))), doubt


def _feather(coarse: Size) -> np.ndarray:
    across, down = (np.minimum(np.arange(n), np.arange(n)[::-1]) + 0.25 for n in coarse)
    return ((np.minimum(across, down[:, None]) / (_FEATHER * max(coarse))).clip(max=1) ** 2).astype(np.float32)


def _planes(inverse_depth: np.ndarray, columns: np.ndarray, rows: np.ndarray, lens: np.ndarray) -> np.ndarray:
    """A plane's inverse depth is linear in the pixel, and its slopes give the plane. Noise is smoothed away first."""
    smooth = cv2.GaussianBlur(inverse_depth, (5, 5), 0)
    across = cv2.Sobel(
        smooth, cv2.CV_32F, 1, 0, scale=1 / 8 / (columns[1] - columns[0]), borderType=cv2.BORDER_REPLICATE
    )
    down = cv2.Sobel(smooth, cv2.CV_32F, 0, 1, scale=1 / 8 / (rows[1] - rows[0]), borderType=cv2.BORDER_REPLICATE)
    fx, fy, cx, cy = lens[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()
    return cv2.merge([across * fx, down * fy, smooth - across * (columns - cx) - down * (rows[:, None] - cy)])

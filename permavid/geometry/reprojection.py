"""Finding where each pixel of a new view lies in one source view.

The source's pixels are projected into a z-buffer over the new view, which gives each pixel there a depth. With that
depth the pixel is projected back, and looked up in the source. Looking up leaves no cracks, and it is a check too: if
the source has another depth at that place, it doesn't show the pixel.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..camera.path import CameraPath
from ..media.filters import Size
from .maps import TINY, blurred, dilated, eroded, gradient, look_up, pixel_centres, positive, ramp
from .projection import between
from .source_view import SourceView
from .visibility import depth_gap

_CENTRED = np.array([[2.0, 0, -1, 0], [0, 2, -1, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
"""From fractions of the picture to coordinates that run from -1 to 1."""
_MISS = 1
"""Cells. A difference of depth is harmless, however large, if it moves a point by no more than this."""
_WIDEST_CRACK = 12
"""Cells. Cracks of up to twice this width are closed in the z-buffer, which is enough to magnify five times."""
_SPECK = 0.3
"""A cell is a stray point if less than this share of the 5×5 around it is shown."""
_SMOOTH = 0.02
"""The z-buffer is smoothed where that changes it by less than this share, which spares the edges."""


@dataclass(frozen=True)
class Reprojection:
    """One source view as a new view sees it. Each map has one value for each cell of the new view."""

    source: SourceView
    to_source: np.ndarray
    """4×4, from the new view's pixels to the source's."""
    empty_to: Tensor
    """Over the source's own cells: the inverse depth down to which it saw empty space."""
    coordinates: Tensor
    """2×h×w: where each cell lies in the source."""
    inverse_depth: Tensor
    shown: Tensor
    """A mask of the cells whose surface the source shows."""
    valid: Tensor
    """A mask of the cells for which the source has colour."""
    doubt: Tensor
    """How far the inverse depth may be off. It is 0 but in holes that were filled."""
    parallax: Tensor
    """The share of the view's width by which a point moves for an error of 1 in its inverse depth."""
    magnification: Tensor
    """How much larger the surface looks in the new view, because the camera is nearer or has zoomed in."""
    stretch: Tensor
    """How much larger its area is beyond that, because the source saw it at a more grazing angle."""

    def sees_through(self, pixels: Tensor, inverse_depth: Tensor, tolerance: float) -> Tensor:
        """A mask of the new view's points that lie in space which the source saw to be empty."""
        coordinates, ratio = transfer(self.to_source, pixels, inverse_depth)
        gap = depth_gap(look_up(self.empty_to[None], coordinates, "nearest")[0] * ratio, inverse_depth)
        return positive(margin(coordinates)) * ramp(gap, -tolerance, -1.5 * tolerance)


def reproject(source: SourceView, camera: CameraPath, pixels: Tensor) -> Reprojection:
    """Find a source view's surfaces at the 2×h×w `pixels` of a camera."""
    height, width = pixels.shape[1:]
    to_view = centred(between(source.camera, camera)[0])
    to_source, zoom = np.linalg.inv(to_view), float(camera.intrinsics[0, 0] / source.camera.intrinsics[0, 0])
    maps = torch.from_numpy(source.surface(width * max(zoom, 1))).to(pixels.device)
    inverse_depth = _z_buffer(maps[0], to_view, (width, height), zoom * width / maps.shape[2])

    right, down, ahead = to_view[:3, 3].tolist()
    parallax = ((right - ahead * pixels[0]).abs_() + (down - ahead * pixels[1]).abs_() * (height / width)) / 2

    # Closing the cracks also closes true gaps, in which the source shows something farther. That gets a second try.
    coordinates, ratio = transfer(to_source, pixels, inverse_depth)
    surface, slack = look_up(maps[:2], coordinates, "nearest").mul_(ratio)
    harmless = (_MISS / width) * (ratio * zoom).clamp_(min=1) / (parallax + TINY)
    inverse_depth.lerp_(surface, positive(inverse_depth - surface - slack.clamp_(min=harmless / 2)))

    coordinates, ratio = transfer(to_source, pixels, inverse_depth)
    surface, slack, valid, doubt = look_up(maps[:4], coordinates, "nearest")
    error = (surface * ratio - inverse_depth).abs_() / harmless.clamp_(min=slack * ratio)
    shown, magnification = ramp(error, 1.5, 1) * positive(margin(coordinates) * inverse_depth), ratio * zoom

    # A surface that is seen from behind comes out mirrored, and so has a negative area. The mean hides depth edges.
    area, density = (_area(coordinates) * magnification**2).clamp_(-1, 2), blurred(shown, 2)
    area = blurred(area * shown, 2) / (density + TINY)
    shown, stretch = shown * ramp(area, -0.3, -0.1) * ramp(density, _SPECK, 1.2 * _SPECK), 1 / area.clamp(min=1e-3)
    found = inverse_depth, shown, valid, doubt * ratio, parallax, magnification, stretch
    return Reprojection(source, to_source, maps[4], coordinates, *found)


def centred(matrix: np.ndarray) -> np.ndarray:
    """Restate a 4×4 matrix between two cameras' pixels for coordinates that run from -1 to 1, as `transfer` needs."""
    return _CENTRED @ matrix @ np.linalg.inv(_CENTRED)


def transfer(matrix: np.ndarray, coordinates: Tensor, inverse_depth: Tensor) -> tuple[Tensor, Tensor]:
    """Project pixels into another camera: their coordinates there, and their depth there over their depth here.

    Points behind that camera land outside its picture.
    """
    x, y, ratio = (dot(row, coordinates, inverse_depth) for row in matrix[:3])
    behind = ramp(ratio, 2e-6, 1e-6)
    return torch.stack([x, y]).div_(ratio.clamp_(min=1e-6)).clamp_(-9, 9).add_(behind, alpha=18), ratio


def dot(row: np.ndarray, coordinates: Tensor, inverse_depth: Tensor) -> Tensor:
    """One row of a matrix times each pixel's (x, y, 1, inverse depth). A GPU's matrix product may be too inexact."""
    a, b, c, d = row.tolist()
    return (inverse_depth * d).add_(coordinates[0], alpha=a).add_(coordinates[1], alpha=b).add_(c)


def margin(coordinates: Tensor) -> Tensor:
    """How far ...×2×h×w coordinates lie inside the picture: 1 at its centre, 0 on its border, and negative beyond."""
    return 1 - coordinates.abs().amax(-3)


def _z_buffer(inverse_depth: Tensor, to_view: np.ndarray, size: Size, zoom: float) -> Tensor:
    """The inverse depth of the nearest source cell that lands in each cell of the new view, or 0 if none does.

    Magnifying pulls the cells apart. The cracks between them are closed, and the steps which that leaves are smoothed.
    """
    pixels = pixel_centres((inverse_depth.shape[1], inverse_depth.shape[0]), inverse_depth.device)
    coordinates, ratio = transfer(to_view, pixels, inverse_depth)
    # The ground ahead stretches with the square of the approach.
    approach = float((positive(margin(coordinates)) / ratio).max())
    radius = min(max(math.ceil(zoom * approach * max(approach, 1) / 2), 1), _WIDEST_CRACK)
    # A border takes the points that close the outermost cracks. Its outer ring takes all that miss, and is dropped.
    border = 2 * radius + 1
    width, height = size[0] + 2 * border, size[1] + 2 * border
    column = ((coordinates[0] + 1) * (size[0] / 2) + border).floor_().clamp_(0, width - 1)
    row = ((coordinates[1] + 1) * (size[1] / 2) + border).floor_().clamp_(0, height - 1)
    cells, buffer = column.add_(row, alpha=width).long().ravel(), inverse_depth.new_zeros(height * width)
    buffer.scatter_reduce_(0, cells, (inverse_depth / ratio).ravel(), "amax")
    grown = dilated(buffer.view(height, width)[1:-1, 1:-1], radius)
    closed = eroded(grown, radius)
    closed = closed.lerp_(grown, 1 - positive(closed))[border - 1 : 1 - border, border - 1 : 1 - border]
    mean = blurred(closed, radius)
    return torch.lerp(closed, mean, ramp(depth_gap(mean, closed).abs_(), 2 * _SMOOTH, _SMOOTH))


def _area(coordinates: Tensor) -> Tensor:
    """The share of the source's picture that each cell covers, over its own share of the new view."""
    across, down = gradient(coordinates)
    return (across[0] * down[1] - across[1] * down[0]) * (coordinates[0].numel() / 4)

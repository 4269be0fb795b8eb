"""The warp: showing some source views from another camera, as one picture.

1. Each source is reprojected by its own depth, which fits its own picture even where it disagrees with the others'.
2. A surface that another source hides is dropped, and so is one that the leading sources saw through.
3. What is left gets weights that change smoothly, so that there are no seams.
4. The sources are matched in exposure, and aligned by their pictures.
5. Their colours are looked up and blended.

Steps 1 to 4 run on at most about 100,000 cells. Only the last has the size of the output, which may be any.
"""

import math
from collections.abc import Sequence
from types import EllipsisType

import numpy as np
import torch
from torch import Tensor

from ..camera.path import CameraPath
from ..media.filters import Size
from .maps import TINY, blurred, device_with_room, halved, look_up, pixel_centres, positive, ramp, resized
from .matching import aligning_flows, matching_gains
from .reprojection import Reprojection, dot, margin, reproject
from .source_view import Layer, Warped
from .visibility import depth_gap

_CELLS = 105_000
"""The most cells on which geometry is worked out: half of 832×480 each way. A quarter loses about 1 dB."""
_SENIORITY = 3
"""How much more the sources of one rank count in a dispute over a surface than those of the next."""
_COLOURLESS = 0.01
"""How much a source without colour counts in such a dispute. It must not take away the only colour that there is."""
_LEAST_TOLERANCE = 0.05
"""The depth gap up to which two sources show one surface, if their depth is exact."""
_TOLERANCE_PER_GAP = 40
"""The tolerance grows by this many times the sources' median gap, since a network's errors have a long tail."""
_MOST_TOLERANCE = 0.4
"""Surfaces that are farther apart than this are two, however poor the depth."""
_FEATHER = 0.16
"""The margin over which a source fades out towards its border, as a share of the way to its centre."""
_SHARP = 1.25
"""A source keeps all its precedence while its pixels are up to this much larger than the sharpest source's."""
_BLURRED = 2.0
"""At this ratio it has none left."""
_SOFT = 4
"""Colour that is magnified by more than this no longer counts as sharp."""
_MISPLACED = 1 / 200
"""A colour counts half if the doubt of its depth may move it by this share of the view's width."""
_LOST = 5
"""If the doubt may move it so many times as far, it is a guess, unless the doubt itself is small."""
_PLACED = 0.15
"""A filled hole counts as known depth if its doubt is under this share of its inverse depth."""
_GUESSED = 0.4
"""Its colour still counts as known up to this share. A picture without any depth has a doubt of 1."""
_SLIGHT = 0.05
"""A source with less than this share of the strongest one's weight is left out of a cell, to save its look-up."""
_SMEARED = 4
"""Colour is not sure where it is stretched by more than this."""
_DISPUTED = 15
"""Nor is it where the sources differ from their blend by more than this many levels on average."""
_SHADING = 6
"""The radius of a smooth difference, in pairs of cells. It is light and not a ghost, and so counts half."""


@torch.inference_mode()
def warp(layers: Sequence[Layer], camera: CameraPath, size: Size, device: str | None = None) -> Warped:
    """Show the layers' source views from a camera, at a width and height. By default a GPU is used if it has room."""
    step = math.ceil(math.sqrt(size[0] * size[1] / _CELLS))
    largest = max((one.source.rgb.size // 3 for one in layers if one.source.rgb is not None), default=0)
    where = torch.device(device) if device else device_with_room(size[0] * size[1] + largest + len(layers) * _CELLS)
    pixels = pixel_centres((-(-size[0] // step), -(-size[1] // step)), where)
    views = [reproject(layer.source, camera, pixels) for layer in layers]
    importance = _importance(layers, pixels)
    visible = _unoccluded(views, importance, pixels)

    # Colour over a filled hole is known if the filling is nearly certain, or if its error can't move the colour far.
    doubt = _each(views, "doubt")
    misplacement = doubt * _each(views, "parallax") / _MISPLACED
    doubt /= _each(views, "inverse_depth") + TINY
    coloured = visible * _each(views, "valid")
    known = coloured * torch.maximum(ramp(misplacement, _LOST, 0.8 * _LOST), ramp(doubt, _GUESSED, 0.9 * _GUESSED))
    feather = ramp(margin(_each(views, "coordinates")), -_FEATHER / 40, _FEATHER) ** 2
    quality = coloured * feather / (1 + misplacement**2)
    weights = _weights(layers, quality, _sharpness(layers, views, known, size), known)

    coordinates, gains, undisputed = _matched(views, known, weights, pixels)
    stretch, magnification = _each(views, "stretch").clamp_(min=1), _each(views, "magnification")
    sure = known * undisputed * ramp(stretch / magnification.clamp(min=1), 1.2 * _SMEARED, _SMEARED)
    sharp = sure * positive(_SOFT - magnification * stretch.sqrt())
    masks = resized(torch.stack([(weights * mask).sum(0) for mask in (1, known, sure, sharp)]), size)

    # Depth is never blended: each cell takes it from the source with the most weight, or the most important one.
    score = visible * ramp(doubt, _PLACED, 0.9 * _PLACED) * (weights + 1e-3 * importance)
    leads = positive(score) * (1 - positive(score.amax(0) - score))
    rgb, inverse_depth = _blend(views, [at - pixels for at in coordinates], weights, gains, leads, size)
    # At the rim of a hole the enlarged weights sum to less than 1.
    rgb = rgb.mul_(positive(masks[0] - 0.5) / (masks[0] + TINY)).round_().clamp_(0, 255).byte()
    picture = torch.stack(rgb.unbind(), -1).cpu().numpy()
    return Warped(picture, inverse_depth.cpu().numpy(), *(masks.cpu().numpy() > 0.5))


def _each(views: Sequence[Reprojection], name: str) -> Tensor:
    return torch.stack([getattr(view, name) for view in views])


def _importance(layers: Sequence[Layer], like: Tensor) -> Tensor:
    """K×1×1: how much each source counts in a dispute over a surface. A rank outvotes all the later ones together."""
    ranks = np.unique([layer.rank for layer in layers], return_inverse=True)[1]
    weights = np.array([layer.weight for layer in layers])
    colour = np.where([layer.source.rgb is None for layer in layers], _COLOURLESS, 1)
    return like.new_tensor(colour * weights / np.bincount(ranks, weights)[ranks] / _SENIORITY**ranks)[:, None, None]


def _unoccluded(views: Sequence[Reprojection], importance: Tensor, pixels: Tensor) -> Tensor:
    """K×h×w masks of the cells in which each source shows the surface that the new view sees.

    That is the nearest surface, unless the sources that saw through it outweigh those that show it. So a stray point
    doesn't float in space, and a frame whose depth is too near throughout doesn't hide the others.
    """
    shown, inverse_depth, doubt = (_each(views, name) for name in ("shown", "inverse_depth", "doubt"))
    if len(views) == 1:
        return shown
    tolerance = _tolerance(shown[:, ::8, ::8], inverse_depth[:, ::8, ::8], importance)
    least, most = (inverse_depth - 2 * doubt).clamp_(min=0), inverse_depth + 2 * doubt

    def not_behind(surface: Tensor, front: Tensor) -> Tensor:
        return ramp(depth_gap(surface, front), -1.5 * tolerance, -tolerance)

    front = (least * positive(shown - 0.5)).amax(0)
    on_front = shown * not_behind(least, front)
    through = torch.stack([view.sees_through(pixels, front, tolerance) for view in views])
    upheld = shown - on_front * positive(((through - on_front) * importance).sum(0))
    upheld = torch.lerp(shown, upheld, positive(upheld.amax(0) - 0.5))  # A doubtful surface is better than a hole.
    return upheld * not_behind(most, (least * positive(upheld - 0.5)).amax(0))


def _tolerance(shown: Tensor, inverse_depth: Tensor, importance: Tensor) -> float:
    """The depth gap up to which these sources show one surface. It follows how well their depths agree."""
    mean = (inverse_depth * shown * importance).sum(0) / ((shown * importance).sum(0) + TINY)
    gaps = depth_gap(inverse_depth, mean).abs()[(shown > 0.5) & (shown.sum(0) > 1.5)]
    usual = float(gaps.median()) if len(gaps) else 0
    return min(_LEAST_TOLERANCE + _TOLERANCE_PER_GAP * usual, _MOST_TOLERANCE)


def _sharpness(layers: Sequence[Layer], views: Sequence[Reprojection], known: Tensor, size: Size) -> Tensor:
    """K×h×w: 1 where a source's pixels are about as small in the new view as any source's, and 0 where far larger."""
    widths = [size[0] if one.source.rgb is None else one.source.rgb.shape[1] for one in layers]
    resolution = known.new_tensor(widths)[:, None, None] / size[0]
    enlarged = _each(views, "magnification") * _each(views, "stretch").clamp_(min=1).sqrt_()
    resolution = (resolution / enlarged).clamp_(max=1)
    return ramp((resolution * known).amax(0) / (resolution + TINY), _BLURRED, _SHARP)


def _weights(layers: Sequence[Layer], quality: Tensor, sharpness: Tensor, known: Tensor) -> Tensor:
    """K×h×w: each source's share of each cell's colour. The shares sum to 1, or to 0 where there is no colour.

    Rank covers rank like coats of paint, each as opaque as its sources are sharp and far from their borders.
    """
    weight, opacity = quality.new_tensor([(one.weight, one.opacity) for one in layers]).T[..., None, None]
    # A blurred or guessed colour keeps a little weight, so that it fills what nothing better shows.
    within = quality * weight * (sharpness + 0.05) * (known + 1e-3)
    weights, ranks = _shares(within), np.array([layer.rank for layer in layers])
    cover = ramp(quality / (quality.amax(0) + TINY), 0, 0.25) * sharpness * known * opacity
    for rank in np.unique(ranks)[::-1]:
        rows = np.flatnonzero(ranks == rank).tolist()
        coat = cover[rows].amax(0)
        weights *= 1 - coat
        weights[rows] += _shares(within[rows] * opacity[rows]) * coat
    return _shares((weights - _SLIGHT * weights.amax(0)).clamp_(min=0))


def _shares(weights: Tensor) -> Tensor:
    return weights / (weights.sum(0) + TINY**2)


def _matched(
    views: Sequence[Reprojection], known: Tensor, weights: Tensor, pixels: Tensor
) -> tuple[list[Tensor], Tensor, Tensor | float]:
    """Compare the sources' pictures at a small size.

    The results are each source's aligned coordinates, its gains, and a mask of where the sources agree.
    """
    coordinates, gains = [view.coordinates for view in views], pixels.new_ones(len(views), 3, 1, 1)
    used = weights.amax((1, 2)).nonzero().ravel().tolist()
    if len(used) < 2:
        return coordinates, gains, 1
    known, weights = halved(known[used]), _shares(halved(weights[used]))
    cells, small = (pixels.shape[2], pixels.shape[1]), (known.shape[2], known.shape[1])

    colours = torch.stack([_colours(views[source], halved(coordinates[source]), small[0]) for source in used])
    gains[used] = matching_gains(*(maps[..., ::2, ::2] for maps in (colours, known, weights)))[..., None, None]
    colours *= gains[used]
    for row, flow in aligning_flows(colours.mean(1), known, weights).items():
        moved = pixels + resized(flow, cells)
        coordinates[used[row]] = moved + look_up(coordinates[used[row]] - pixels, moved)
    # Aligning makes the blend sharp, but doesn't show which source was right. So they are compared as they lay.
    residuals = (colours - (colours * weights[:, None]).sum(0)) * known[:, None]
    residuals -= blurred(residuals, _SHADING) / (2 * blurred(known, _SHADING)[:, None] + TINY)
    spread = blurred((residuals.abs_().amax(1) * _shares(positive(weights))).sum(0), 1)
    return coordinates, gains, resized(ramp(spread, 1.1 * _DISPUTED, 0.9 * _DISPUTED), cells)


def _blend(
    views: Sequence[Reprojection], shifts: Sequence[Tensor], weights: Tensor, gains: Tensor, leads: Tensor, size: Size
) -> tuple[Tensor, Tensor]:
    """The weighted sum of the sources' colours, and the inverse depth of the one that leads, at the output's size.

    `shifts` lead from each cell to its place in a source. Each source is read only within the box where it counts.
    """
    pixels, cell = pixel_centres(size, weights.device), 2 / min(weights.shape[1:])
    rgb, inverse_depth = pixels.new_zeros(3, *size[::-1]), pixels.new_zeros(size[::-1])
    for view, shift, weight, gain, lead in zip(views, shifts, weights, gains, leads, strict=True):
        if (box := _box(weight + lead, size)) is None:
            continue
        # Across a depth edge the shifts jump, and a mean of the two would lead to neither surface.
        own = resized(shift, size, "nearest-exact")[box]
        at = (resized(shift, size)[box] - own).clamp_(-cell, cell).add_(own).add_(pixels[box])
        if weight.max() > 0:
            rgb[box].addcmul_(_colours(view, at, size[0]).mul_(gain), resized(weight, size)[box])
        stored = look_up(torch.from_numpy(view.source.filled[0]).to(at.device)[None], at, "nearest")[0]
        ratio = dot(np.linalg.inv(view.to_source)[2], at, stored).clamp_(min=1e-6)
        inverse_depth[box].lerp_(stored / ratio, resized(lead, size, "nearest-exact")[box])
    return rgb, inverse_depth


def _colours(view: Reprojection, coordinates: Tensor, width: int) -> Tensor:
    """A source's colours at some coordinates, read from a picture as fine as a new view of that width needs."""
    shown, magnification = view.shown[::4, ::4], view.magnification[::4, ::4]
    needed = width * float((magnification * shown).sum() + 1) / float(shown.sum() + 1)
    return look_up(torch.from_numpy(view.source.picture(needed)).to(coordinates.device).float(), coordinates)


def _box(cells: Tensor, size: Size) -> tuple[EllipsisType, slice, slice] | None:
    """The box of the output's pixels that the positive cells touch, or None if there are none."""
    spans = []
    for axis, side in ((1, size[1]), (0, size[0])):
        (used,) = cells.amax(axis).cpu().numpy().nonzero()
        if not len(used):
            return None
        scale = side / cells.shape[1 - axis]
        spans.append(slice(int(max(used[0] - 1, 0) * scale), math.ceil((used[-1] + 2) * scale)))
    return ..., spans[0], spans[1]

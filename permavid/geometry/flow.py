"""Dense optical flow from one gray picture to several others at once, on any device.

It works from coarse to fine. At each size a pixel first takes over whichever neighbour's flow fits it best, as in
PatchMatch, which keeps the outline of a thing that moves. One step of Lucas and Kanade's method then refines that.

A flow is 2×H×W, in the coordinates of `maps.pixel_centres`, so it stays the same when it is resized.
"""

import torch
from torch import Tensor

from .maps import blurred, displaced, gradient, halved, look_up, pixel_centres, resized

_SMALLEST = 8
"""Pictures are halved for as long as their shorter side keeps this many pixels."""
_WINDOW = 2
"""The radius, in pixels of each size, of the window in which two pictures are compared."""
_NEIGHBOUR = 3
"""A pixel tries the flow of the four pixels that lie this far away, just outside its window."""
_SHADING = 4
"""A picture's mean within this radius is taken off before the flow is refined, so that light is no motion."""
_DAMPING = 40
"""A window whose squared slopes average this many levels² is refined half-way. Plainer ones keep the flow they have."""


def optical_flow(first: Tensor, others: Tensor) -> Tensor:
    """Find where each pixel of an H×W picture has gone in K×H×W others, as K flows. Gray runs from 0 to 255."""
    return resized(_flow(halved(torch.cat([first[None], others])[:, None])), (first.shape[1], first.shape[0]))


def _flow(pictures: Tensor) -> Tensor:
    """Find the flows from the first of N×1×H×W pictures to the rest, starting from those at half the size."""
    height, width = pictures.shape[2:]
    if min(height, width) < _SMALLEST:
        return pictures.new_zeros(len(pictures) - 1, 2, height, width)
    flow = _propagated(pictures, resized(_flow(halved(pictures)), (width, height)))
    return blurred(_refined(pictures - blurred(pictures, _SHADING), flow), 1)


def _propagated(pictures: Tensor, flow: Tensor) -> Tensor:
    """Give each pixel the flow that makes its window most alike: none, its own, or a neighbour's."""
    count, _, height, width = flow.shape
    neighbours = (flow.roll(step, axis) for step in (-_NEIGHBOUR, _NEIGHBOUR) for axis in (2, 3))
    candidates = torch.stack([torch.zeros_like(flow), flow, *neighbours], 2)
    places = (candidates + pixel_centres((width, height), flow.device)[:, None]).flatten(2, 3)
    differences = look_up(pictures[1:], places).view(count, 1, -1, height, width) - pictures[0]
    best = blurred(differences.abs_(), _WINDOW).min(2, keepdim=True).indices
    return candidates.gather(2, best.expand(-1, 2, -1, -1, -1))[:, :, 0]


def _refined(pictures: Tensor, flow: Tensor) -> Tensor:
    """Solve for the shift that best explains each pixel's window, with the pictures linear around the given flow."""
    slopes, pixel = gradient(pictures[0, 0]), 2 / flow.new_tensor(flow.shape[:1:-1])[:, None, None]
    shift = flow / pixel
    change = pictures[0] - displaced(pictures[1:], flow) + (slopes * shift).sum(1, keepdim=True)
    x, y = blurred((slopes * change).add_(shift, alpha=_DAMPING), _WINDOW).unbind(1)
    (xx, xy), (_, yy) = blurred(slopes * slopes[:, None], _WINDOW)
    xx, yy = xx + _DAMPING, yy + _DAMPING
    return torch.stack([yy * x - xy * y, xx * y - xy * x], 1) * (pixel / (xx * yy - xy * xy))

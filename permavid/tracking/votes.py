"""The votes of other frames on which of a frame's pixels move. This is the dense part of `motion`, and runs in torch.

The other frames are warped into the frame's view as if everything stood still. One votes "moving" if optical flow finds
the pixel elsewhere than the warp put it, if the pixel's colour is nowhere near there, or if it saw through the pixel's
place. It abstains if something hides that place.

Maps are K×H×W, for K other frames, and masks are floats. Lengths are in pixels of the small frames.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..geometry.fitting import robust_fit
from ..geometry.flow import optical_flow
from ..geometry.maps import blurred, device_with_room, dilated, displaced, look_up, pixel_centres, positive
from ..geometry.reprojection import centred, transfer
from ..geometry.visibility import depth_gap
from ..media.filters import LUMA
from .views import OTHER_SURFACE, SmallFrame

_LEAST_SIDE = 16
"""A frame with a shorter side is too small for optical flow, and gets no votes."""
_LEAST_OVERLAP = 0.5
"""A frame that shares less of the view has no vote."""
_MOST_NOISE = 1.0
"""Nor has one that fits so badly that even the better pixels' flow is longer than this."""
_ROUGH = 0.15
"""With more noise than this, a colour is looked for twice as far around its place."""
_LEAST_FLOW = 0.5
"""A moving pixel's flow is longer than this, plus the noise."""
_NOISES = 6
"""That noise is this many times the flow of the better pixels."""
_BETTER = 1.2
"""Flow is believed only where it makes the pictures more alike by this factor."""
_LEAST_GAIN = 2
"""It must also do so by this many levels more than the pictures' grain."""
_UNLIKE = 18
"""Colours that are this many levels apart are not the same."""
_CLIPPED = 245
"""A level above this may have been cut off by the camera."""
_SAMPLED = np.s_[..., ::8, ::8]
"""The pixels from which exposure, noise and the smooth part of a flow are estimated. More would only be slower."""


@torch.inference_mode()
def count_votes(ours: SmallFrame, others: Sequence[SmallFrame]) -> np.ndarray:
    """Sum the other frames' votes on each of our pixels, as 2×H×W: that it moves, and that it stands still."""
    (height, width), device = ours.measured.shape, device_with_room(len(others) * ours.measured.size)
    rgb, inverse_depth, measured, error = (maps[0] for maps in _tensors([ours], device))
    pixels, half = pixel_centres((width, height), device), rgb.new_tensor([width / 2, height / 2])[:, None, None]
    moves = np.array([centred(other.projection @ np.linalg.inv(ours.projection)) for other in others])
    places, ratio = map(torch.stack, zip(*(transfer(move, pixels, inverse_depth) for move in moves), strict=True))
    inside = positive(((1 - places.abs()) * half).amin(1) - 1.5)
    voters = (inside.mean((1, 2)) >= _LEAST_OVERLAP).nonzero().ravel().tolist()
    if not voters or min(width, height) < _LEAST_SIDE:
        return np.zeros((2, height, width))
    places, ratio, inside = places[voters], ratio[voters], inside[voters]
    pictures, surfaces, known, _ = _tensors([others[one] for one in voters], device)

    # Each picture gets our exposure and white balance. Where it shows nothing, it becomes our picture.
    gains = (rgb[_SAMPLED] + 4) / (look_up(pictures, places[_SAMPLED]) + 4)
    gains = _quantile(gains, inside[:, None], 0.5)
    pictures = (pictures * gains).clamp_(max=255)
    warped = torch.lerp(gray := _gray(rgb), look_up(_gray(pictures)[:, None], places)[:, 0], inside)
    flow = optical_flow(gray, warped) * half
    common, own, noise = _split(flow, inside)
    unmoved = torch.lerp(rgb, look_up(pictures, places + common / half), inside[:, None])
    # A highlight that was clipped in their picture may truly be as bright as ours, whatever the gain made of it.
    unmoved = torch.lerp(unmoved, unmoved.maximum(rgb), positive(unmoved - _CLIPPED * gains))
    inside *= noise <= _MOST_NOISE
    noises = noise.clamp(max=_MOST_NOISE).ravel().tolist()

    followed = displaced(warped[:, None], flow / half)[:, 0]
    worse, better = (blurred((one - gray).abs_(), 2) for one in (_gray(unmoved), followed))
    grain, shift = 1.5 * _quantile(worse[_SAMPLED], inside, 0.3), rgb.new_tensor(moves[voters, :3, 3, None, None])
    slack = _length((shift[:, :2] - places * shift[:, 2:]) * half) * error
    flows = positive(own - slack - (_LEAST_FLOW + _NOISES * noise))
    flows *= positive(worse - _BETTER * better - (_LEAST_GAIN + grain))
    beyond = torch.stack([_beyond(rgb, one, 1 + (off > _ROUGH)) for one, off in zip(unmoved, noises, strict=True)])
    unlike = positive(beyond - (_UNLIKE + 2 * grain)) * positive(2 - slack)

    # A frame can't have seen through a hole in its depth, so that counts as very near.
    front = [dilated(one, 2 + int(4 * off)) for one, off in zip(surfaces + 1e3 * (1 - known), noises, strict=True)]
    there = look_up(torch.stack([dilated(surfaces, 2), torch.stack(front)], 1), places, "nearest")
    hidden, past = depth_gap(there, (inverse_depth / ratio)[:, None]).unbind(1)
    shown = inside * positive(OTHER_SURFACE - hidden)
    through = inside * measured * positive(-OTHER_SURFACE - past) * positive((unmoved - rgb).abs_().amax(1) - _UNLIKE)
    moving = torch.maximum(shown * torch.maximum(flows, unlike), through)
    # Only a thing that moves is seen through, so that vote counts three times.
    return torch.stack([(moving + 2 * through).sum(0), (shown * (1 - moving)).sum(0)]).cpu().numpy()


def _tensors(frames: Sequence[SmallFrame], device: torch.device) -> list[Tensor]:
    """Stack the frames' colours as K×3×H×W, their inverse depth, where it was measured, and its error."""
    maps = ((one.rgb.transpose(2, 0, 1), one.inverse_depth, one.measured, one.error) for one in frames)
    return [torch.from_numpy(np.array(same, order="C")).to(device).float() for same in zip(*maps, strict=True)]


def _split(flow: Tensor, inside: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Split flows into a smooth part that most pixels share and the length of the rest, and measure the rest's noise.

    The smooth part is a quadratic, and comes of errors in the poses, the lens and the depth.
    """
    x, y = pixel_centres((flow.shape[3], flow.shape[2]), flow.device)
    terms = torch.stack([x, y, torch.ones_like(x), x * x, x * y, y * y])
    design, targets, usable = (one[_SAMPLED].flatten(-2).cpu().numpy() for one in (terms, flow, inside > 0))
    fits = [
        robust_fit(design.T[some], target.T[some], lambda errors: 2 * np.median(errors) + 0.05, strict=True).T
        for target, some in zip(targets, usable, strict=True)
    ]
    common = torch.tensordot(flow.new_tensor(np.array(fits)), terms, 1)
    rest, whole = (_quantile(_length(one[_SAMPLED]), inside, 0.3) for one in (flow - common, flow))
    common *= (rest <= whole)[:, None]  # Otherwise large things that move have pulled the fit along.
    return common, _length(flow - common), torch.minimum(rest, whole)


def _quantile(samples: Tensor, inside: Tensor, share: float) -> Tensor:
    """Take a quantile of each sampled map over the pixels that are inside, as a map of one pixel. It is 0 for none."""
    return (
        samples.where(inside[_SAMPLED] > 0, torch.nan).flatten(-2).nanquantile(share, -1).nan_to_num()[..., None, None]
    )


def _beyond(picture: Tensor, other: Tensor, radius: int) -> Tensor:
    """Measure by how many levels a 3×H×W picture's colour lies outside the range that another has within a radius."""
    return (torch.cat([picture, -picture]) - dilated(torch.cat([other, -other]), radius)).amax(0)


def _gray(rgb: Tensor) -> Tensor:
    return (rgb * rgb.new_tensor(LUMA)[:, None, None]).sum(-3)


def _length(vectors: Tensor) -> Tensor:
    return vectors.square().sum(1).sqrt_()

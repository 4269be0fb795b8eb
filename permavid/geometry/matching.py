"""Making several warped pictures of one view agree, in exposure and in position.

Each function takes K small pictures, masks of where each is `shown`, and the `weights` by which they will be blended.
"""

import torch
from torch import Tensor

from .flow import optical_flow
from .maps import TINY, blurred, displaced, ramp

_DARK = 12
"""Levels added to a colour before ratios are taken, so that the noise of black areas sets no gain."""
_CLIPPED = 250
"""A colour this bright may have been clipped, and then says nothing of the exposure."""
_SLIGHT_GAIN = 0.02
"""A gain that differs from 1 by less is what resampling alone makes of equal pictures, and is left out."""
_SEAM = 1 / 20
"""The share of the view's width up to which a place counts as near the part that a picture supplies."""
_ELSEWHERE = 0.01
"""How much the other places count in matching exposures."""
_WORTH_ALIGNING = 0.02
"""Levels. A picture whose misalignment adds less than this to the blend's mean error is left as it lies."""
_MORE_ALIKE = 1.3
"""A flow is followed only where it makes two pictures more alike, and in full where it does so by this factor."""
_SMOOTHING = 3
"""The radius, in pixels, over which a flow is averaged. Errors of depth and pose are smooth, and noise is not."""


def matching_gains(colours: Tensor, shown: Tensor, weights: Tensor) -> Tensor:
    """K×3 gains for K×3×h×w colours, which make each two pictures equally bright where both are shown.

    No one gain fits a whole picture of a real camera, so they are compared mostly along the seam where they meet. The
    view's own exposure is the mean of the pictures', by their weights. So it changes as smoothly along a path as they
    do, and from where a picture was taken it is that picture's.
    """
    near, colours = blurred(weights, int(_SEAM * max(shown.shape[1:]))).flatten(1), colours.flatten(2)
    usable = shown.flatten(1) * (colours.amax(1) < _CLIPPED) * (near / (near.amax(1, True) + TINY) + _ELSEWHERE)
    # sums[i, j] is picture i's colour where picture j is too.
    overlap, sums = (usable @ usable.T).double(), usable @ ((colours + _DARK) * usable[:, None]).mT + 1
    # Least squares on the logarithms, of g[i] + log sums[i, j] = g[j] + log sums[j, i].
    wanted = (overlap[..., None] * (sums.transpose(0, 1) / sums).log()).sum(1)
    logs = torch.linalg.solve(torch.diag(overlap.sum(1) + 1) - overlap, wanted).float()
    logs -= weights.sum((1, 2)) / (weights.sum() + TINY) @ logs
    slight = logs.clamp(-_SLIGHT_GAIN, _SLIGHT_GAIN) * (logs.abs() / (-4 * _SLIGHT_GAIN)).exp()
    return (logs - slight).exp()


def aligning_flows(gray: Tensor, shown: Tensor, weights: Tensor) -> dict[int, Tensor]:
    """For each of K×h×w gray pictures that needs it, by number: the `optical_flow` to it from the leading pictures.

    Errors of depth and pose leave warped pictures a few pixels apart, and their blend would be blurred or doubled.
    """
    leading = (gray * weights**2).sum(0) / ((weights**2).sum(0) + TINY)
    differences = (gray - leading) * shown
    numbers = ((differences.abs() * weights).mean((1, 2)) > _WORTH_ALIGNING).nonzero().ravel().tolist()
    if not numbers:
        return {}
    pictures = (leading + differences[numbers])[:, None]
    flows = optical_flow(leading, pictures[:, 0])
    before, after = (blurred((one - leading).abs_(), 2) for one in (pictures, displaced(pictures, flows)))
    trusted = blurred(ramp(before / (after + 0.1), 1, _MORE_ALIKE), 1)
    return dict(zip(numbers, blurred(flows * trusted, _SMOOTHING), strict=True))

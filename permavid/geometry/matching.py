"""Making several warped pictures of one view agree, in exposure and in position.

Each function takes K small pictures, masks of where each is `shown`, and the `weights` by which they will be blended.
"""

import cv2
import numpy as np

from ..media.filters import optical_flow

_DARK = 12
"""Levels added to a colour before ratios are taken, so that the noise of black areas sets no gain."""
_CLIPPED = 250
"""A colour this bright may have been clipped, and then says nothing of the exposure."""
_SLIGHT_GAIN = 0.02
"""A gain that differs from 1 by less is what resampling alone makes of equal pictures, and is left out."""
_SEAM = 1 / 20
"""The share of the view's width up to which a place counts as near the part that a picture supplies."""
_ELSEWHERE = np.float32(0.01)
"""How much the other places count in matching exposures."""
_SMALLEST_FLOW = 32
"""Pixels. A picture with a shorter side has too few patches for optical flow."""
_WORTH_ALIGNING = 0.02
"""Levels. A picture whose misalignment adds less than this to the blend's mean error is left as it lies."""


def matching_gains(colours: np.ndarray, shown: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """K×3 gains for K×3×h×w colours, which make each two pictures equally bright where both are shown.

    No one gain fits a whole picture of a real camera, so they are compared mostly along the seam where they meet. The
    view's own exposure is the mean of the pictures', by their weights. So it changes as smoothly along a path as they
    do, and from where a picture was taken it is that picture's.
    """
    count, side = len(colours), 2 * int(_SEAM * max(shown.shape[1:])) + 1
    near = np.array([cv2.blur(one, (side, side)).ravel() for one in weights])
    colours, share = colours.reshape(count, 3, -1), weights.sum(axis=(1, 2)) / (weights.sum() + 1e-9)
    usable = shown.reshape(count, -1) * (colours.max(axis=1) < _CLIPPED)
    usable *= near / (near.max(axis=1, keepdims=True) + np.float32(1e-9)) + _ELSEWHERE
    # sums[i, j] is picture i's colour where picture j is too.
    overlap, sums = usable @ usable.T, usable @ ((colours + _DARK) * usable[:, None]).transpose(0, 2, 1) + 1
    # Least squares on the logarithms, of g[i] + log sums[i, j] = g[j] + log sums[j, i].
    wanted = (overlap[..., None] * np.log(sums.transpose(1, 0, 2) / sums)).sum(axis=1)
    logs = np.linalg.solve(np.diag(overlap.sum(axis=1, dtype=float) + 1) - overlap, wanted)
    logs -= share @ logs
    slight = logs.clip(-_SLIGHT_GAIN, _SLIGHT_GAIN) * np.exp(-np.abs(logs) / (4 * _SLIGHT_GAIN))
    return np.exp(logs - slight).astype(np.float32)


def aligning_flows(gray: np.ndarray, shown: np.ndarray, weights: np.ndarray) -> dict[int, np.ndarray]:
    """For each of K×h×w gray pictures that needs it, by number: the h×w×2 optical flow to it from the leading pictures.

    Errors of depth and pose leave warped pictures a few pixels apart, and their blend would be blurred or doubled.
    """
    if min(gray.shape[1:]) < _SMALLEST_FLOW:
        return {}
    leading = (gray * weights**2).sum(axis=0) / ((weights**2).sum(axis=0) + np.float32(1e-12))
    return {
        number: optical_flow(cv2.convertScaleAbs(leading), cv2.convertScaleAbs(leading + difference), refinements=2)
        for number, difference in enumerate((gray - leading) * shown)
        if (np.abs(difference) * weights[number]).mean() > _WORTH_ALIGNING
    }

"""Finding one frame's pose relative to one other frame, and keeping only the matches that agree with it."""

from dataclasses import replace

import cv2
import numpy as np

from .bundle_adjustment import adjust, residuals
from .cameras import Camera, Matches, MotionPrior
from .matching import Frame, follow_corners, match_descriptors, warped_correlation

LEAST_MATCHES = 12
"""Fewer matches than this may agree on a pose by chance."""
_INLIER = 4.0
"""A match agrees with a pose if its residual is under this many times its error."""
_LEAST_CORRELATION = 0.25
"""A pose that rests on under twice the least number of matches must make the whole pictures correlate this well."""
SLIGHTLY_WORSE = 0.05
"""A right pose may make the whole pictures correlate this much worse than the first guess did, but no more."""
_WIDTHS = (12, 6, 3, 2)
"""The robust widths of the steps that fit one pose. See `adjust`."""
_LOOSE = np.array([0.2, 0.2, 0.2, 0.3, 0.3, 0.3, 0.3, 1])
"""The errors of the first guess, as a `MotionPrior` has them, but with the step in typical depths."""


def locate(host: Frame, target: Frame, levels: int, least_share: float) -> tuple[Matches, Camera] | None:
    """Follow the host's corners into the target, whose camera is a first guess, and fit a better camera to them.

    The answer is the matches that agree and that camera, or None if under `least_share` of the corners in view agree.
    `levels` says how far off the guess may be; see `follow_corners`.
    """
    guess = Frame(target.view, replace(target.camera))
    matches = _inliers(follow_corners(host, guess, levels))
    if len(matches) < max(LEAST_MATCHES, least_share * matches.tried):
        return None
    if len(matches) < 2 * LEAST_MATCHES:
        least = max(_LEAST_CORRELATION, warped_correlation(host, target) - SLIGHTLY_WORSE)
        if warped_correlation(host, guess) < least:
            return None
    return replace(matches, target=target.camera), guess.camera


def relocate(host: Frame, target: Frame, least_share: float = 0.2) -> tuple[Matches, Camera] | None:
    """Find the target's camera without any first guess, starting from descriptors. It answers as `locate` does."""
    guess = Frame(target.view, replace(target.camera, log_scale=host.camera.log_scale))
    matches = match_descriptors(host, guess)
    if (consensus := _ransac(matches)) is None:
        return None
    matches = matches.only(consensus)
    known = np.maximum(*(depth[:, 1] / depth[:, 0] for depth in (matches.depth, matches.found_depth))) < 1
    if known.sum() > 3:
        ratios = matches.found_depth[:, 0] / matches.inverse_depth_in_target()
        guess.camera.log_scale += float(np.median(np.log(ratios[known])))
    _inliers(matches)
    found = locate(host, guess, 2, least_share)
    return found and (replace(found[0], target=target.camera), found[1])


def _inliers(matches: Matches) -> Matches:
    """Move the target camera to fit the matches, and drop those that then disagree with it."""
    if len(matches) < LEAST_MATCHES / 2:
        return matches
    first = replace(matches.target)
    agrees = _fit(matches)
    if agrees.mean() < 0.7:  # The fit may have settled between the scene and something that moves across it.
        other = replace(matches, target=first)
        if (consensus := _ransac(other)) is not None and consensus.sum() > agrees.sum():
            _fit(other.only(consensus))
            if (better := residuals(other) < _INLIER).sum() > agrees.sum():
                matches.target.pose, matches.target.log_scale, agrees = first.pose, first.log_scale, better
    return matches.only(agrees)


def _fit(matches: Matches) -> np.ndarray:
    """Move the target camera to the nearest good fit, and say which matches agree with it."""
    errors = _LOOSE / np.repeat([1, np.quantile(matches.depth[:, 0], 0.75), 1], [3, 3, 2])
    prior = MotionPrior(replace(matches.target, fixed=True), matches.target, np.eye(4), errors)
    adjust([replace(matches, host=replace(matches.host, fixed=True))], [prior], _WIDTHS)
    return residuals(matches) < _INLIER


def _ransac(matches: Matches) -> np.ndarray | None:
    """Put the target camera where the most matches agree, however far that is, and say which of them do."""
    if len(matches) < LEAST_MATCHES / 2:
        return None
    points = matches.host.rays(matches.at) / matches.depth[:, :1] * np.exp(matches.host.log_scale)
    fx, fy, cx, cy = matches.target.lens
    lens, pixels = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), matches.found.astype(np.float64)
    found, turn, shift, inliers = cv2.solvePnPRansac(
        points, pixels, lens, None, reprojectionError=4, iterationsCount=300, flags=cv2.SOLVEPNP_AP3P
    )
    if not found or inliers is None or len(inliers) < LEAST_MATCHES / 2 or not np.isfinite([turn, shift]).all():
        return None
    move = np.vstack([np.hstack([cv2.Rodrigues(turn)[0], shift]), (0, 0, 0, 1)])
    matches.target.pose = matches.host.pose @ np.linalg.inv(move)
    return np.isin(np.arange(len(matches)), inliers)

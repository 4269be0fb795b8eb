"""Placing one frame against one other, and keeping only the matches that agree with the result."""

from dataclasses import replace

import cv2
import numpy as np

from .adjustment import adjust, misses
from .cameras import Camera, Expectation, Link
from .matching import Frame, agreement, follow, recognise

LEAST_MATCHES = 12
_AGREES = 4.0
"""Errors by which a match may miss."""
_MANY, _LIKE, _WORSE = 24, 0.25, 0.05
"""With fewer matches, the whole pictures must correlate this well, and hardly worse than at the first guess."""
_NARROWING = (12, 6, 3, 2)
_LOOSE = np.array([0.2, 0.2, 0.2, 0.3, 0.3, 0.3, 0.3])
"""How far one link may move a camera from its first guess, at little cost. Steps are in typical depths."""


def locate(host: Frame, target: Frame, levels: int, least_share: float) -> tuple[Link, Camera] | None:
    """The matches, and the target's camera as they alone would have it. The target's own camera is the first guess.

    None unless at least this share of the corners in view agree on one.
    """
    guess = Frame(target.view, replace(target.camera))
    link = _agreeing(follow(host, guess, levels))
    if LEAST_MATCHES / 2 <= len(link) < 0.5 * link.tried:  # A better guess gives a better warp, and more matches.
        link = _agreeing(follow(host, guess, 1))
    enough = len(link) >= max(LEAST_MATCHES, least_share * link.tried)
    if not enough or (len(link) < _MANY and agreement(host, guess) < max(_LIKE, agreement(host, target) - _WORSE)):
        return None
    return replace(link, target=target.camera), guess.camera


def relocate(host: Frame, target: Frame, least_share: float = 0.2) -> tuple[Link, Camera] | None:
    """As `locate`, but without any first guess."""
    guess = Frame(target.view, replace(target.camera, log_scale=host.camera.log_scale))
    link = recognise(host, guess)
    if (consensus := _consensus(link)) is None:
        return None
    link = link.only(consensus)
    known = np.maximum(*(depth[:, 1] / depth[:, 0] for depth in (link.depth, link.found_depth))) < 1
    if known.sum() > 3:
        guess.camera.log_scale += float(
            np.median(np.log(link.found_depth[known, 0] / link.inverse_depth_in_target()[known]))
        )
    recognised = _agreeing(link)
    if found := locate(host, guess, 2, least_share):
        return replace(found[0], target=target.camera), found[1]
    if len(recognised) < 2 * LEAST_MATCHES:
        return None
    return replace(recognised, target=target.camera), guess.camera


def _agreeing(link: Link) -> Link:
    """Move the link's target to fit it, and drop the matches that then miss."""
    if len(link) < LEAST_MATCHES / 2:
        return link
    first = replace(link.target)
    agrees = _fit(link)
    if agrees.mean() < 0.7:  # The fit may have settled between the scene and something that moves across it.
        other = replace(link, target=first)
        if (consensus := _consensus(other)) is not None and consensus.sum() > agrees.sum():
            _fit(other.only(consensus))
            if (better := misses(other) < _AGREES).sum() > agrees.sum():
                link.target.pose, link.target.log_scale, agrees = first.pose, first.log_scale, better
    return link.only(agrees)


def _fit(link: Link) -> np.ndarray:
    held = replace(link, host=replace(link.host, fixed=True))
    errors = _LOOSE / np.repeat([1, max(np.median(link.depth[:, 0]), 0.02), 1], [3, 3, 1])
    adjust([held], [Expectation(replace(link.target, fixed=True), link.target, np.eye(4), errors)], _NARROWING)
    return misses(link) < _AGREES


def _consensus(link: Link) -> np.ndarray | None:
    """Put the target where most matches agree, by RANSAC, and say which do."""
    if len(link) < LEAST_MATCHES / 2:
        return None
    points = link.host.rays(link.at) / link.depth[:, :1] * np.exp(link.host.log_scale)
    fx, fy, cx, cy = link.target.lens
    lens = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    found, turn, shift, inliers = cv2.solvePnPRansac(
        points,
        link.found.astype(np.float64),
        lens,
        None,
        reprojectionError=4,
        iterationsCount=300,
        flags=cv2.SOLVEPNP_AP3P,
    )
    if not found or inliers is None or len(inliers) < LEAST_MATCHES / 2 or not np.isfinite([turn, shift]).all():
        return None
    move = np.vstack([np.hstack([cv2.Rodrigues(turn)[0], shift]), (0, 0, 0, 1)])
    link.target.pose = link.host.pose @ np.linalg.inv(move)
    return np.isin(np.arange(len(link)), inliers)

"""Moving cameras until their matches agree: a bundle adjustment that has no unknowns for the points.

A match says where a pixel of one frame, at its depth there, lies in another. An error of that depth slides the point
along one line of the other picture, the epipolar line. So instead of solving for each point's depth, a residual along
that line counts for less, the less sure the depth is. With exact depth this is the perspective-n-point problem; with
none it is the epipolar constraint; and when the camera only turns there is no such line, and depth does not matter.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation

from ..geometry.fitting import robust_weights
from .cameras import Camera, Matches, MotionPrior

_OWN = 8
"""Each camera has this many unknowns: a turn (3) and a step (3) in its own axes, its log scale, and its log zoom."""
_SHARED = 3
"""All cameras share this many more: the log focal length, and the principal point in focal lengths (2)."""
_LENS_ERRORS = np.array([0.3, 0.01, 0.01])
"""How far each shared unknown is likely to be from its guess."""
_FOCAL_RANGE = np.log([1 / 2.5, 8])
"""The limits of the focal length over its guess. Very wrong depth is explained best by a lens that can't exist."""
_STIFF = 1e12
"""The weight that holds the focal length at one of its limits."""
_DENSE = 200
"""With fewer unknowns than this, a dense solver is the faster one."""
_SETTLED = 2e-5
"""The adjustment ends early once no unknown changes by more than this."""


@dataclass(frozen=True)
class FreeLens:
    """Which parts of the lens a bundle adjustment solves for. By default it leaves every lens as it is."""

    guess: np.ndarray | None = None
    """The lens, in pixels, that the first camera is likely to have. The focal length and the centre need it."""
    focal: bool = False
    centre: bool = False
    zoom: bool = False
    """Whether each camera has a focal length of its own."""


KNOWN_LENS = FreeLens()
Counted = Callable[[Sequence[Any]], Iterable[Any]]
"""A function that goes through the items of a long step, and may show the user how far it has come."""


def adjust(
    matches: Sequence[Matches],
    priors: Sequence[MotionPrior],
    widths: Sequence[float],
    free: FreeLens = KNOWN_LENS,
    counted: Counted = iter,
) -> None:
    """Move the cameras of the matches and priors to their best fit, by one Gauss-Newton step for each of the `widths`.

    A width is the residual, in multiples of a match's error, at which the match has half its weight. Wide steps come
    first to get near the answer, and narrow ones then shut the outliers out.
    """
    pairs = [(one.before, one.after) for one in priors] + [(one.host, one.target) for one in matches]
    cameras = list(dict.fromkeys(camera for pair in pairs for camera in pair))
    own = [[not camera.fixed] * (_OWN - 1) + [free.zoom and not camera.fixed] for camera in cameras]
    solved = np.append(own, [free.focal, free.centre, free.centre])
    # Unknowns that aren't solved for all go to one extra place in the equations, which is cut off.
    places = np.where(solved, np.cumsum(solved) - 1, count := int(solved.sum()))
    places_of, shared = dict(zip(cameras, places[:-_SHARED].reshape(-1, _OWN), strict=True)), places[-_SHARED:]
    columns = np.array([np.concatenate([places_of[first], places_of[second], shared]) for first, second in pairs])
    for width in widths:
        terms = [*map(_prior_term, priors), *(_match_term(one, width) for one in counted(matches))]
        blocks = np.array([jacobian.T @ np.column_stack([jacobian, residual]) for jacobian, residual in terms])
        lens = cameras[0].lens
        guess = lens if free.guess is None else free.guess
        offset = np.append(np.log(lens[0] / guess[0]), (lens - guess)[2:] / guess[0])
        blocks[0, -3:, -4:] += np.column_stack([np.eye(3), offset]) / _LENS_ERRORS[:, None] ** 2
        step = _solve(blocks, columns, count)[places]
        if (allowed := np.clip(offset[0] + step[-3], *_FOCAL_RANGE)) != offset[0] + step[-3]:
            blocks[0, -3, [-4, -1]] += np.array([1, offset[0] - allowed]) * _STIFF
            step = _solve(blocks, columns, count)[places]
        _move(cameras, step[:-_SHARED].reshape(-1, _OWN), step[-_SHARED:])
        if width == widths[-1] and np.abs(step).max() < _SETTLED:
            return


def residuals(matches: Matches) -> np.ndarray:
    """Measure how far each match is from where the cameras put it, in multiples of its error."""
    return np.linalg.norm(_linearised(matches, with_jacobian=False)[1][:, :2], axis=1)


def _match_term(matches: Matches, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Give the Jacobian and the residuals of some matches, with the rows of outliers weighted down."""
    jacobian, residual = _linearised(matches)
    across = np.hypot(residual[:, 0], residual[:, 1])
    weight = np.sqrt(robust_weights(np.column_stack([across, across, np.hypot(across, residual[:, 2])]), width))
    return (jacobian * weight[..., None]).reshape(-1, jacobian.shape[2]), (residual * weight).ravel()


def _linearised(matches: Matches, with_jacobian: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Give the K×3×19 Jacobian and the K×3 residuals of some matches, both divided by the matches' errors.

    Two residuals are of the place in the target, and the third is of the log depth there. The Jacobian's columns are
    the host's unknowns, the target's, and the shared ones.
    """
    host, target = matches.host, matches.target
    move = np.linalg.solve(target.pose, host.pose)
    turn, shift = move[:3, :3], move[:3, 3]
    rays, (inverse_depth, error) = host.rays(matches.at), matches.depth.T * np.exp(-host.log_scale)
    points = rays @ turn.T + inverse_depth[:, None] * shift  # In the target's axes, divided by their depth in the host.
    ahead = np.maximum(points[:, 2:], 0.05)
    seen = points[:, :2] / ahead * target.lens[:2]
    found_inverse_depth, found_error = matches.found_depth.T
    log_depth = np.log(found_inverse_depth * ahead[:, 0] / inverse_depth) - target.log_scale
    residual = np.column_stack([seen + target.lens[2:] - matches.found, log_depth])

    by_point = np.zeros((len(matches), 3, 3))
    by_point[:, range(3), range(3)] = np.append(target.lens[:2], 1) / ahead
    by_point[:, :2, 2] = -seen / ahead
    # A match's covariance is that of the pixel plus that of the slide. This is its inverse square root.
    slide = by_point[:, :2] @ shift * error[:, None] / matches.pixel_error
    length = np.sqrt(1 + (slide**2).sum(axis=1))[:, None, None]
    whiten = np.zeros((len(matches), 3, 3))
    whiten[:, :2, :2] = (np.eye(2) - slide[:, :, None] * slide[:, None] / (length * (length + 1))) / matches.pixel_error
    whiten[:, 2, 2] = 1 / np.hypot(error / inverse_depth, found_error / found_inverse_depth)
    if matches.slopes is not None:
        whiten[:, :2], whiten[:, 2, :2] = 0, matches.slopes * whiten[:, 2, 2:]
    residual = (whiten @ residual[..., None])[..., 0]
    if not with_jacobian:
        return whiten, residual

    by_ray, rows = by_point @ turn, np.zeros((len(matches), 3, 2 * _OWN + _SHARED))
    by_host, by_target, by_lens = np.split(rows, [_OWN, 2 * _OWN], axis=2)
    by_host[..., 0:3] = by_ray @ -_cross_matrices(rays)
    by_host[..., 3:6] = by_ray * inverse_depth[:, None, None]
    by_host[..., 6] = by_point @ shift * -inverse_depth[:, None] + (0, 0, 1)
    by_host[..., 7] = -(by_ray[..., :2] @ rays[:, :2, None])[..., 0]
    by_target[..., 0:3] = by_point @ _cross_matrices(points)
    by_target[..., 3:6] = by_point * -inverse_depth[:, None, None]
    by_target[:, 2, 6], by_target[:, :2, 7] = -1, seen
    by_lens[..., 0] = by_host[..., 7] + by_target[..., 7]
    by_lens[..., 1:] = np.eye(3, 2) * target.lens[:2] - by_ray[..., :2]
    return whiten @ rows, residual


def _prior_term(prior: MotionPrior) -> tuple[np.ndarray, np.ndarray]:
    """Give the Jacobian and the residuals of a prior, both divided by its errors."""
    motion = np.linalg.solve(prior.before.pose, prior.after.pose)
    off, back = np.linalg.solve(prior.motion, motion), motion[:3, :3].T
    zoom = np.log(prior.after.lens[0] / prior.before.lens[0]) - prior.zoom
    residual = np.concatenate([cv2.Rodrigues(off[:3, :3])[0][:, 0], off[:3, 3], [prior.after.log_scale, zoom]])
    jacobian = np.hstack([-np.eye(_OWN), np.eye(_OWN), np.zeros((_OWN, _SHARED))])
    jacobian[:3, :3], jacobian[3:6, 3:6], jacobian[6, 6] = -back, -back, 0
    jacobian[3:6, :3] = back @ _cross_matrices(motion[None, :3, 3])[0]
    return jacobian / prior.errors[:, None], residual / prior.errors


def _cross_matrices(vectors: np.ndarray) -> np.ndarray:
    """Give the K×3×3 matrices that take the cross product with each of K vectors."""
    matrices = np.zeros((len(vectors), 3, 3))
    matrices[:, 2, 1], matrices[:, 0, 2], matrices[:, 1, 0] = vectors.T
    return matrices - matrices.transpose(0, 2, 1)


def _solve(blocks: np.ndarray, columns: np.ndarray, count: int) -> np.ndarray:
    """Sum each term's block of the normal equations into its unknowns' places, and solve them.

    The answer ends with a zero, for the extra place of the unknowns that aren't solved for.
    """
    gradient = np.bincount(columns.ravel(), blocks[..., -1].ravel(), count + 1)[:count]
    rows, others = np.broadcast_arrays(columns[:, :, None], columns[:, None])
    entries = blocks[..., :-1].ravel()
    if count < _DENSE:
        normal = np.bincount((rows * (count + 1) + others).ravel(), entries, (count + 1) ** 2).reshape(count + 1, -1)
        return np.append(-np.linalg.solve(normal[:count, :count] + 1e-6 * np.eye(count), gradient), 0)
    matrix = sparse.csc_matrix((entries, (rows.ravel(), others.ravel())), (count + 1, count + 1))[:count, :count]
    return np.append(-spsolve(matrix + 1e-6 * sparse.identity(count, format="csc"), gradient), 0)


def _move(cameras: Sequence[Camera], steps: np.ndarray, shared: np.ndarray) -> None:
    """Change each camera by its own step of the unknowns, and all their lenses by the shared step."""
    motions = np.tile(np.eye(4), (len(steps), 1, 1))
    motions[:, :3, :3], motions[:, :3, 3] = Rotation.from_rotvec(steps[:, :3]).as_matrix(), steps[:, 3:6]
    centre = shared[1:] * cameras[0].lens[:2]
    for camera, motion, (growth, zoom) in zip(cameras, motions, steps[:, 6:], strict=True):
        camera.pose, camera.log_scale = camera.pose @ motion, float(np.clip(camera.log_scale + growth, -5, 5))
        camera.lens = np.append(camera.lens[:2] * np.exp(zoom + shared[0]), camera.lens[2:] + centre)

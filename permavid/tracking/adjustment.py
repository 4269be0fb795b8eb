"""Moving cameras until their matches agree: a bundle adjustment without points.

A match says where a pixel of one frame, at its depth there, lies in another. An error of that depth slides the point
along one line of the other picture, the epipolar line. So instead of solving for each point's depth, a miss along that
line counts for less, the less sure the depth is. With exact depth this is PnP; with none it is the epipolar constraint;
and when the camera only turns there is no such line, and depth does not matter.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation

from .cameras import Camera, Expectation, Link

_OWN = 7
"""A camera's unknowns: a turn and a step in its own axes, and its depth's log scale."""
_LENS_ERRORS = np.array([0.3, 0.01, 0.01])
"""What is known before any match: the log of the focal length, and the principal point in focal lengths."""
_LENS_RANGE, _STIFF = np.log([1 / 2.5, 8]), 1e12
"""Of the focal length, over its first guess. Very wrong depth is explained best by a lens that can't exist."""
_ZOOM_ERROR, _OVERDONE = 0.3, (-1.2, 1)
"""The share by which a zoom is likely to be missed, and by which it can be. -1 is no zoom at all."""
_DENSE = 200
_SETTLED = 2e-5


def adjust(
    links: Sequence[Link],
    expectations: Sequence[Expectation],
    widths: Sequence[float],
    lens_guess: np.ndarray | None = None,
    solve_zoom: bool = False,
) -> None:
    """Gauss-Newton, with one step for each of the `widths`: the miss, in errors, at which a match loses half its say.

    With a `lens_guess`, the lens that all cameras share is solved for too. With `solve_zoom`, so is one more number:
    the share of their zooms that the cameras really made.
    """
    pairs = [(link.host, link.target) for link in links] + [(one.before, one.after) for one in expectations]
    cameras = list(dict.fromkeys(camera for pair in pairs for camera in pair))
    free = [camera for camera in cameras if not camera.fixed]
    count = _OWN * len(free) + solve_zoom + 3 * (lens_guess is not None)
    # Unknowns that aren't solved for all go to one extra place, which is cut off.
    places = {camera: np.full(_OWN, count) for camera in cameras}
    places |= {camera: _OWN * number + np.arange(_OWN) for number, camera in enumerate(free)}
    lens = np.full(3, count) if lens_guess is None else np.arange(count - 3, count)
    zoom, overdone = [_OWN * len(free) if solve_zoom else count], 0.0
    columns = np.array([np.concatenate([places[first], places[second], zoom, lens]) for first, second in pairs])
    for width in widths:
        terms = [_matched(link, width) for link in links] + list(map(_expected, expectations))
        blocks = np.array([slopes.T @ np.column_stack([slopes, misses]) for slopes, misses in terms])
        if lens_guess is not None:
            offset = np.append(np.log(free[0].lens[0] / lens_guess[0]), (free[0].lens - lens_guess)[2:] / lens_guess[0])
            blocks[0, -3:, -4:] += np.column_stack([np.eye(3), offset]) / _LENS_ERRORS[:, None] ** 2
        blocks[0, 2 * _OWN, [2 * _OWN, -1]] += np.array([1, overdone]) / _ZOOM_ERROR**2
        step = _solve(blocks, columns, count)
        if lens_guess is not None and (allowed := np.clip(offset[0] + step[-3], *_LENS_RANGE)) != offset[0] + step[-3]:
            blocks[0, -3, [-4, -1]] += np.array([1, offset[0] - allowed]) * _STIFF
            step = _solve(blocks, columns, count)
        _move(free, step[: _OWN * len(free)].reshape(-1, _OWN))
        if solve_zoom:
            overdone += (change := float(np.clip(overdone + step[zoom[0]], *_OVERDONE)) - overdone)
            for camera in cameras:
                camera.lens = np.append(camera.lens[:2] * np.exp(change * camera.zoom), camera.lens[2:])
        for camera in cameras if lens_guess is not None else ():
            camera.lens = np.append(camera.lens[:2] * np.exp(step[-3]), camera.lens[2:] + step[-2:] * camera.lens[:2])
        if width == widths[-1] and np.abs(step).max() < _SETTLED:
            return


def misses(link: Link) -> np.ndarray:
    """How far each match is from where the cameras put it, in multiples of its error."""
    return np.linalg.norm(_linearised(link, slopes=False)[1][:, :2], axis=1)


def _matched(link: Link, width: float) -> tuple[np.ndarray, np.ndarray]:
    slopes, miss = _linearised(link)
    weight = np.ones(miss.shape) / np.sqrt(1 + (miss[:, :2] ** 2).sum(axis=1, keepdims=True) / width**2)
    weight[:, 2] /= np.sqrt(1 + (miss[:, 2] / width) ** 2)
    return (slopes * weight[..., None]).reshape(-1, slopes.shape[2]), (miss * weight).ravel()


def _linearised(link: Link, slopes: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """K×3 misses, two of place and one of depth, after their K×3×18 slopes: host, target, zoom and lens."""
    host, target = link.host, link.target
    move = np.linalg.solve(target.pose, host.pose)
    turn, shift = move[:3, :3], move[:3, 3]
    rays, (inverse_depth, error) = host.rays(link.at), link.depth.T * np.exp(-host.log_scale)
    points = rays @ turn.T + inverse_depth[:, None] * shift  # In the target's axes, divided by their depth in the host.
    ahead = np.maximum(points[:, 2:], 0.05)
    seen = points[:, :2] / ahead
    found_inverse_depth, found_error = link.found_depth.T
    log_depth = np.log(found_inverse_depth * ahead[:, 0] / inverse_depth) - target.log_scale
    miss = np.column_stack([seen * target.lens[:2] + target.lens[2:] - link.found, log_depth])

    by_point = np.zeros((len(link), 3, 3))
    by_point[:, range(3), range(3)] = np.append(target.lens[:2], 1) / ahead
    by_point[:, :2, 2] = -seen * target.lens[:2] / ahead
    slide = by_point[:, :2] @ shift * error[:, None] / link.pixel_error
    length = np.sqrt(1 + (slide**2).sum(axis=1))[:, None, None]
    whiten = np.zeros((len(link), 3, 3))
    whiten[:, :2, :2] = (np.eye(2) - slide[:, :, None] * slide[:, None] / (length * (length + 1))) / link.pixel_error
    whiten[:, 2, 2] = 1 / np.hypot(error / inverse_depth, found_error / found_inverse_depth)
    if link.slopes is not None:
        whiten[:, :2], whiten[:, 2, :2] = 0, link.slopes * whiten[:, 2, 2:]
    miss = (whiten @ miss[..., None])[..., 0]
    if not slopes:
        return whiten, miss

    in_host, rows = by_point @ turn, np.zeros((len(link), 3, 2 * _OWN + 4))
    rows[..., 0:3], rows[..., 3:6] = in_host @ -_cross_matrices(rays), in_host * inverse_depth[:, None, None]
    rows[..., 6] = by_point @ shift * -inverse_depth[:, None] + (0, 0, 1)
    rows[..., 7:10], rows[..., 10:13] = by_point @ _cross_matrices(points), by_point * -inverse_depth[:, None, None]
    rows[:, 2, 13] = -1
    rows[..., 15], rows[..., 16:18] = -(in_host[..., :2] @ rays[:, :2, None])[..., 0], -in_host[..., :2]
    rows[..., 14] = rows[..., 15] * host.zoom
    rows[:, :2, 14:16] += (seen * target.lens[:2])[..., None] * (target.zoom, 1)
    rows[:, :2, 16:18] += np.diag(target.lens[:2])
    return whiten @ rows, miss


def _expected(one: Expectation) -> tuple[np.ndarray, np.ndarray]:
    motion = np.linalg.solve(one.before.pose, one.after.pose)
    off, back = np.linalg.solve(one.motion, motion), motion[:3, :3].T
    miss = np.concatenate([cv2.Rodrigues(off[:3, :3])[0][:, 0], off[:3, 3], [one.after.log_scale]])
    slopes = np.hstack([-np.eye(_OWN), np.eye(_OWN), np.zeros((_OWN, 4))])
    slopes[:3, :3], slopes[3:6, 3:6], slopes[6, 6] = -back, -back, 0
    slopes[3:6, :3] = back @ _cross_matrices(motion[None, :3, 3])[0]
    return slopes / one.errors[:, None], miss / one.errors


def _cross_matrices(vectors: np.ndarray) -> np.ndarray:
    """K×3×3: the matrices that take the cross product with each vector."""
    matrices = np.zeros((len(vectors), 3, 3))
    matrices[:, 2, 1], matrices[:, 0, 2], matrices[:, 1, 0] = vectors.T
    return matrices - matrices.transpose(0, 2, 1)


def _solve(blocks: np.ndarray, columns: np.ndarray, count: int) -> np.ndarray:
    """Sum each term's block of the normal equations into its unknowns' places, and solve them."""
    gradient = np.bincount(columns.ravel(), blocks[..., -1].ravel(), count + 1)[:count]
    rows, others = np.broadcast_arrays(columns[:, :, None], columns[:, None])
    entries = blocks[..., :-1].ravel()
    if count < _DENSE:
        normal = np.bincount((rows * (count + 1) + others).ravel(), entries, (count + 1) ** 2).reshape(count + 1, -1)
        return -np.linalg.solve(normal[:count, :count] + 1e-6 * np.eye(count), gradient)
    matrix = sparse.csc_matrix((entries, (rows.ravel(), others.ravel())), (count + 1, count + 1))[:count, :count]
    return -spsolve(matrix + 1e-6 * sparse.identity(count, format="csc"), gradient)


def _move(cameras: Sequence[Camera], steps: np.ndarray) -> None:
    motions = np.tile(np.eye(4), (len(steps), 1, 1))
    motions[:, :3, :3], motions[:, :3, 3] = Rotation.from_rotvec(steps[:, :3]).as_matrix(), steps[:, 3:6]
    for camera, motion, growth in zip(cameras, motions, steps[:, 6], strict=True):
        camera.pose, camera.log_scale = camera.pose @ motion, float(np.clip(camera.log_scale + growth, -5, 5))

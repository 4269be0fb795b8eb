"""A solid thing in space: finding all of it among the surfaces that frames show, and drawing its outline in any view.

An edited view doesn't show a thing's back, or what the frame cuts off. Earlier frames give a cloud of those surfaces.
Floor and walls are taken out of it, since they touch everything. What is left goes to the thing if a walk over the
cloud reaches it sooner from the thing's own points than from any that are known to be something else.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property

import cv2
import numpy as np
from scipy.sparse import coo_matrix, csr_matrix
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

from ..geometry.projection import SKY_INVERSE_DEPTH, cells_of, invert, pixels, project, z_buffer
from ..media.filters import Size, square
from .shortlist import one_per_cube

_WIDEST = 24
"""The most cells by which a ball is spread in an outline."""
_PROBES = 48
"""The points that are enough to tell whether a camera faces the volume."""
_PLANES = 6
"""The most planes that are taken for floor and walls."""
_TRIES = 120
"""The guesses that RANSAC makes for each."""
_LARGE = 0.03
"""The share of a view that a plane must fill to be background."""
_FLAT = 0.015
"""The share of its distance from its camera within which a point lies on a plane."""
_PARALLEL = 0.75
"""The least cosine between its normal and the plane's."""
_FINENESS = 0.012
"""The side of the cubes that keep one point each, as a share of the thing's distance."""
_LINK = 3.5
"""The longest step of the walk, in cubes."""
_NEIGHBOURS = 10
"""The most steps that lead from one point."""
_COARSE = 3
"""How many times larger the cubes of a second graph are. It bridges what no frame saw, as under a table's top."""
_COST = 0.4
"""The cost of a step, as a share of its length."""


@dataclass(frozen=True)
class Volume:
    """The space that a thing takes up, as many small balls."""

    balls: np.ndarray
    """N×4: each point in the world, and a radius that reaches its neighbours."""

    @classmethod
    def of(cls, points: np.ndarray, radii: np.ndarray, most: int) -> Volume:
        """Build a volume of at most `most` balls, by keeping one of N×3 points in each cube of a fine enough grid."""
        side = float(np.median(radii)) if len(points) else 1.0
        while len(kept := one_per_cube(points, side)) > most:
            side *= 1.25
        return cls(np.column_stack([points[kept], np.maximum(radii[kept], 0.7 * side)]).astype(np.float32))

    def __len__(self) -> int:
        return len(self.balls)

    @cached_property
    def points(self) -> np.ndarray:
        """The balls' centres, as 4×N homogeneous points."""
        return np.vstack([self.balls[:, :3].T, np.ones(len(self), np.float32)])

    def thinned(self, most: int) -> Volume:
        return Volume.of(self.balls[:, :3], self.balls[:, 3], most)

    def in_view(self, projections: np.ndarray, margin: float) -> np.ndarray:
        """For each camera, whether some of the volume lies within a share of the picture of its borders."""
        u, v, _ = project(projections, self.points[:, :: 1 + len(self) // _PROBES])
        return (np.maximum(np.abs(u - 0.5), np.abs(v - 0.5)) < 0.5 + margin).any(axis=-1)

    def outlines(self, projections: np.ndarray, size: Size, slack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the N×H×W inverse depth of the volume's front and of its back in each view, with 0 beside it.

        Each ball is spread by its radius and by the view's `slack`, in radians.
        """
        padded = size[0] + 2 * _WIDEST, size[1] + 2 * _WIDEST
        u, v, inverse_depth = project(projections, self.points)
        across, ahead = projections[:, 0, :3], projections[:, 2, :3]
        scales = np.linalg.norm(ahead, axis=1)
        focals = np.linalg.norm(np.cross(across, ahead), axis=1) / scales**2 * size[0]
        cells, inside = cells_of((u * size[0] + _WIDEST) / padded[0], (v * size[1] + _WIDEST) / padded[1], padded)
        front, back = np.zeros((2, len(projections), size[1], size[0]), np.float32)
        for view in np.flatnonzero(inside.any(axis=1)):
            at, near = cells[view, inside[view]], inverse_depth[view, inside[view]]
            angles = self.balls[inside[view], 3] * near * scales[view]
            angle = np.sort(angles)[len(angles) * 9 // 10] + slack[view]
            reach = square(int(min(angle * focals[view] + 0.7, _WIDEST)))
            for result, values in ((front, near * (1 + angles)), (back, 1 / near)):
                result[view] = cv2.dilate(z_buffer(at, values, padded), reach)[_WIDEST:-_WIDEST, _WIDEST:-_WIDEST]
        return front, invert(back)


@dataclass(frozen=True)
class Cloud:
    """Points on surfaces, each with its normal."""

    points: np.ndarray
    """Their N×3 positions in the world."""
    normals: np.ndarray
    ranges: np.ndarray
    """Each point's distance from the camera that saw it, which says how noisy it is."""

    @classmethod
    def of(cls, inverse_depth: np.ndarray, projection: np.ndarray) -> Cloud:
        """Make one point for each pixel of a frame. Where the depth is unknown it is as far as the sky."""
        back = np.linalg.inv(projection)
        found = back @ pixels(np.maximum(inverse_depth, SKY_INVERSE_DEPTH))
        points = (found[:3] / found[3]).T.astype(np.float32)
        smooth = cv2.blur(np.ascontiguousarray(points).reshape(*inverse_depth.shape, 3), (3, 3))
        normals = np.cross(*np.gradient(smooth, axis=(0, 1))).reshape(-1, 3)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
        return cls(points, normals, np.linalg.norm(points - back[:3, 3] / back[3, 3], axis=1))

    @classmethod
    def joined(cls, clouds: list[Cloud]) -> Cloud:
        return cls(*(np.concatenate([getattr(cloud, field.name) for cloud in clouds]) for field in fields(cls)))

    def __getitem__(self, which: np.ndarray) -> Cloud:
        which = which.ravel()
        return Cloud(self.points[which], self.normals[which], self.ranges[which])

    def __len__(self) -> int:
        return len(self.points)

    @property
    def homogeneous(self) -> np.ndarray:
        """The points as a 4×N array."""
        return np.vstack([self.points.T, np.ones(len(self))])

    def on(self, planes: np.ndarray) -> np.ndarray:
        """Return N×K booleans: which points lie on which of K planes, each given as a unit normal and an offset.

        In a corner a point's normal means nothing, so there it is enough to be very close.
        """
        off = np.abs(self.points @ planes[:, :3].T - planes[:, 3]) / (_FLAT * self.ranges[:, None])
        return off < np.where(np.abs(self.normals @ planes[:, :3].T) > _PARALLEL, 1, 1 / 3)


def background_planes(cloud: Cloud) -> np.ndarray:
    """Find the large planes in a cloud by RANSAC, and return them as K×4 unit normals and offsets."""
    rng, planes = np.random.default_rng(0), list[np.ndarray]()
    cloud = cloud[rng.permutation(len(cloud))[:3000]]
    least = max(_LARGE * len(cloud), 8)
    while len(planes) < _PLANES and len(cloud) > least:
        tried = cloud[rng.integers(len(cloud), size=_TRIES)]
        held = cloud.on(np.column_stack([tried.normals, (tried.normals * tried.points).sum(axis=1)]))
        on = held[:, held.sum(axis=0).argmax()]
        for _ in range(3):
            if on.sum() <= least:
                return np.reshape(planes, (-1, 4))
            centre = cloud.points[on].mean(axis=0)
            normal = np.linalg.svd(cloud.points[on] - centre, full_matrices=False)[2][2]
            on = cloud.on((plane := np.append(normal, normal @ centre))[None])[:, 0]
        planes.append(plane)
        cloud = cloud[~on]
    return np.reshape(planes, (-1, 4))


def claimed(ours: Cloud, others: Cloud, unseen: Cloud, reach: np.ndarray) -> Cloud:
    """Return the `unseen` points that a walk reaches sooner from `ours` than from `others`, within their `reach`."""
    if not len(ours) or not len(unseen):
        return unseen[np.zeros(len(unseen), bool)]
    side = _FINENESS * float(np.median(ours.ranges))
    low, high = ours.points.min(axis=0) - reach.max() / _COST, ours.points.max(axis=0) + reach.max() / _COST

    def thinned(cloud: Cloud) -> np.ndarray:
        close = np.flatnonzero(((cloud.points > low) & (cloud.points < high)).all(axis=1))
        return close[one_per_cube(cloud.points[close], side)]

    picks = list(map(thinned, (unseen, ours, others)))
    whole = Cloud.joined([cloud[some] for cloud, some in zip((unseen, ours, others), picks, strict=True)])
    coarse = one_per_cube(whole.points, _COARSE * side)
    graph = _graph(whole, np.arange(len(whole)), side).maximum(_graph(whole, coarse, _COARSE * side))
    first, other = len(picks[0]), len(picks[0]) + len(picks[1])
    walked, _, origin = dijkstra(graph, False, np.arange(first, len(whole)), True, min_only=True)
    return unseen[picks[0][(origin[:first] < other) & (walked[:first] < reach[picks[0]])]]


def _graph(cloud: Cloud, some: np.ndarray, side: float) -> csr_matrix:
    """Link some of a cloud's points to their neighbours, with the cost of each step."""
    points = cloud.points[some]
    lengths, linked = cKDTree(points).query(points, _NEIGHBOURS, distance_upper_bound=_LINK * side)
    found = np.isfinite(lengths)
    start, end = some[np.nonzero(found)[0]], some[linked[found]]
    return coo_matrix((lengths[found] * _COST + 1e-6, (start, end)), (len(cloud),) * 2).tocsr()

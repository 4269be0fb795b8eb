"""Finding the parts of an edited object that the edited view doesn't show: its back, and what the frame cuts off.

Earlier frames give a cloud of the surfaces that the view can't see. Floor and walls are taken out of it, since they
touch everything. What is left goes to the object if a walk over the cloud reaches it sooner from the object's own
points than from any that are known to be something else. A change of colour slows the walk.
"""

from __future__ import annotations

from dataclasses import dataclass, fields

import cv2
import numpy as np
from scipy.sparse import coo_matrix, csr_matrix
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

from ..geometry.projection import SKY_INVERSE_DEPTH, pixels
from ..media.filters import nearest
from ..media.images import size_of
from .volume import one_per_cube

_PLANES, _TRIES = 6, 120
_LARGE = 0.03
"""The share of a view that a plane must fill to be background."""
_FLAT, _PARALLEL = 0.015, 0.75
"""A point is on a plane within this share of its distance from its camera, if its normal has this cosine with it."""
_FINENESS, _LINK, _NEIGHBOURS = 0.012, 3.5, 10
"""Cubes of this share of the object's distance hold one point each, which is linked to those within so many cubes."""
_COARSE, _BRIDGE = 3, 1.5
_ALIKE, _UNLIKE = 0.4, 30
"""A step costs this share of its length, and its whole length more for each so many levels that the colour changes."""


@dataclass(frozen=True)
class Cloud:
    points: np.ndarray
    """N×3, in the world."""
    normals: np.ndarray
    ranges: np.ndarray
    """From the camera that saw each."""
    colours: np.ndarray

    @classmethod
    def of(cls, inverse_depth: np.ndarray, projection: np.ndarray, image: np.ndarray | None = None) -> Cloud:
        """One point for each pixel. Where the depth is unknown it is as far as the sky."""
        back = np.linalg.inv(projection)
        found = back @ pixels(np.maximum(inverse_depth, SKY_INVERSE_DEPTH))
        points = (found[:3] / found[3]).T.astype(np.float32)
        smooth = cv2.blur(np.ascontiguousarray(points).reshape(*inverse_depth.shape, 3), (3, 3))
        normals = np.cross(*np.gradient(smooth, axis=(0, 1))).reshape(-1, 3)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
        colours = (
            np.zeros_like(points)
            if image is None
            else nearest(image, size_of(inverse_depth)).reshape(-1, 3).astype("f4")
        )
        return cls(points, normals, np.linalg.norm(points - back[:3, 3] / back[3, 3], axis=1), colours)

    @classmethod
    def joined(cls, clouds: list[Cloud]) -> Cloud:
        return cls(*(np.concatenate([getattr(cloud, field.name) for cloud in clouds]) for field in fields(cls)))

    def __getitem__(self, which: np.ndarray) -> Cloud:
        which = which.ravel()
        return Cloud(self.points[which], self.normals[which], self.ranges[which], self.colours[which])

    def __len__(self) -> int:
        return len(self.points)

    @property
    def homogeneous(self) -> np.ndarray:
        """The points as a 4×N array."""
        return np.vstack([self.points.T, np.ones(len(self))])

    def heights(self, planes: np.ndarray) -> np.ndarray:
        """N×K, over K planes that are given as a unit normal and an offset, in multiples of each point's noise."""
        return (self.points @ planes[:, :3].T - planes[:, 3]) / (_FLAT * self.ranges[:, None])

    def on(self, planes: np.ndarray) -> np.ndarray:
        """N×K. In a corner a point's normal says nothing, so there it is enough to be very close."""
        off = np.abs(self.heights(planes))
        return off < np.where(np.abs(self.normals @ planes[:, :3].T) > _PARALLEL, 1, 1 / 3)


def background_planes(cloud: Cloud) -> np.ndarray:
    """K×4: the large planes, by RANSAC."""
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
    """The `unseen` points that belong with `ours`. The walk to each may cost as much as its `reach`."""
    if not len(ours) or not len(unseen):
        return unseen[np.zeros(len(unseen), bool)]
    side = _FINENESS * float(np.median(ours.ranges))
    low, high = ours.points.min(axis=0) - reach.max() / _ALIKE, ours.points.max(axis=0) + reach.max() / _ALIKE

    def thinned(cloud: Cloud) -> np.ndarray:
        close = np.flatnonzero(((cloud.points > low) & (cloud.points < high)).all(axis=1))
        return close[one_per_cube(cloud.points[close], side)]

    picks = list(map(thinned, (unseen, ours, others)))
    whole = Cloud.joined([cloud[some] for cloud, some in zip((unseen, ours, others), picks, strict=True)])
    # A second, coarser web bridges what no frame saw, such as the gap between a table's top and its legs.
    webs = (np.arange(len(whole)), side), (one_per_cube(whole.points, _COARSE * side), _COARSE * side)
    graph = _web(whole, *webs[0]).maximum(_BRIDGE * _web(whole, *webs[1]))
    first, other = len(picks[0]), len(picks[0]) + len(picks[1])
    walked, _, origin = dijkstra(graph, False, np.arange(first, len(whole)), True, min_only=True)
    return unseen[picks[0][(origin[:first] < other) & (walked[:first] < reach[picks[0]])]]


def _web(cloud: Cloud, some: np.ndarray, side: float) -> csr_matrix:
    """The cost of a step between some of the points and their neighbours."""
    lengths, linked = cKDTree(cloud.points[some]).query(
        cloud.points[some], _NEIGHBOURS, distance_upper_bound=_LINK * side
    )
    found = np.isfinite(lengths)
    start, end = some[np.nonzero(found)[0]], some[linked[found]]
    change = np.abs(cloud.colours[start] - cloud.colours[end]).max(axis=1)
    return coo_matrix((lengths[found] * (_ALIKE + change / _UNLIKE) + 1e-6, (start, end)), (len(cloud),) * 2).tocsr()

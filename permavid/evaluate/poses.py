"""Which frames were taken from the same pose on different visits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from ..camera import CameraPath
from ..errors import InputError

Pair = tuple[int, int]
"""The numbers of an earlier frame and a later one."""

NO_REVISIT = "No pose is visited twice without an edit in between."
_LEFT = 3
"""A visit ends when the camera is this many tolerances from the pose."""
_ZOOM = 0.005
"""The share by which two lenses may differ and still be the same."""


@dataclass(frozen=True)
class Tolerance:
    """How far two poses may differ and still be the same."""

    degrees: float = 0.25
    metres: float = 0.01

    def __post_init__(self) -> None:
        if not (1e-6 <= self.degrees <= 45 and 1e-9 <= self.metres < np.inf):
            raise InputError(f"Tolerances must be above 0, and at most 45 degrees: not {self.degrees}, {self.metres}.")


STRAYING = Tolerance(degrees=2, metres=0.08)
"""The tolerance for a model that does not follow the camera exactly, and so never returns to the very same pose."""


class Poses:
    """A path's poses as points whose distances are in tolerances."""

    def __init__(self, path: CameraPath, tolerance: Tolerance) -> None:
        poses, lenses = path.camera_to_world, path.intrinsics
        turns = poses[:, :3, :3].reshape(-1, 9) / (np.sqrt(2) * np.radians(tolerance.degrees))
        zooms = np.hstack([np.log(lenses[:, :2]), lenses[:, 2:]]) / _ZOOM
        self._points = np.hstack([poses[:, :3, 3] / tolerance.metres, turns, zooms])

    def apart(self, frame: int, others: slice | np.ndarray) -> np.ndarray:
        return np.linalg.norm(self._points[others] - self._points[frame], axis=1)

    def travel(self) -> np.ndarray:
        """Measure how far the camera has moved and turned up to each frame."""
        return np.append(0, np.linalg.norm(np.diff(self._points, axis=0), axis=1).cumsum())

    def revisits(self, edits: Sequence[int]) -> list[Pair]:
        """Pair each frame that returns to a pose with the first visit to it since the last of the `edits`."""
        bounds = sorted({0, *edits, len(self._points)})
        return [pair for start, end in pairwise(bounds) for pair in self._match(range(start, end), range(start, end))]

    def across(self, edits: Sequence[int], local: Sequence[int] = ()) -> list[Pair]:
        """Pair each frame after one of the `edits` that comes back to a pose from before it, with its match.

        No pair spans one of the `local` edits, which may rightly have changed the shapes.
        """
        pairs: list[Pair] = []
        for first, last in pairwise(sorted({0, *local, len(self._points)})):
            for start, end in pairwise(sorted({*(edit for edit in edits if first < edit < last), last})):
                pairs += self._match(range(first, start), range(start, end))
        return pairs

    def _match(self, earlier: range, later: range) -> Iterator[Pair]:
        # Only the first frame at each pose is searched, so that a camera at rest doesn't cost the square of its frames.
        rounded = np.rint(self._points[earlier.start : earlier.stop] * 16).astype(np.int64)
        firsts = earlier.start + np.sort(np.unique(rounded, axis=0, return_index=True)[1])
        tree, departure = KDTree(self._points[firsts]), cache(self._departure)
        for frame in later:
            near = firsts[tree.query_ball_point(self._points[frame], 1, return_sorted=True)]
            if len(near) and near[0] < frame and (end := departure(near[0])) < frame:
                visit = near[near < end]
                yield int(visit[self.apart(frame, visit).argmin()]), frame

    def _departure(self, frame: int) -> int:
        """Find the first later frame in which the camera has left this pose."""
        start, span = frame, 64
        while start < len(self._points):
            if len(left := np.flatnonzero(self.apart(frame, slice(start, start + span)) > _LEFT)):
                return start + int(left[0])
            start, span = start + span, span * 2
        return len(self._points)

"""Following a camera through frames.

Each frame is placed against the one before, which always looks much like it, and then against a keyframe, so that
small errors don't add up from frame to frame. A keyframe is also matched with older views of the same place, which
takes out the drift of a whole loop. In the end all cameras are adjusted together.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial.transform import Rotation

from ..geometry.projection import typical_inverse_depth
from .adjustment import adjust, misses
from .cameras import Camera, Expectation, Link
from .locating import LEAST_MATCHES, locate, relocate
from .matching import Frame, agreement, overlap, surfaces
from .views import View

Recall = Callable[[Camera], Iterable[Frame]]
"""Older views that a camera may share something with, the most wanted first."""

_NEW_KEYFRAME = 0.6
"""A frame becomes a keyframe when less than this share of the last one's corners is found again."""
_TO_PREVIOUS, _TO_KEYFRAME, _TO_OLDER = 0.15, 0.2, 0.35
"""The share of corners that must agree. A wrong match with an old view, as in a brick wall, would do the most harm."""
_WIDTHS = (1000, 100, 10, 3, 2, 2)
"""A link's own outliers are gone, so at first all its matches count in full, however far a loop has drifted."""
_ROUGH_WIDTHS = (1000, 10, 2)
_OFF, _FAR_OFF = 0.75, 3
"""Errors by which two links, or any one, must miss given poses for those to be wrong."""
_PATIENCE = 4
"""After so many frames in a row that match nothing, descriptors are no longer tried: they are slow."""
_CONVINCING = 0.6
"""Fewer may be one patch of the picture that fits a wrong pose, so other guesses are tried too."""
_MOST_DRIFT = np.radians(15)
"""A match with an old view that would turn the camera farther is of something that only looks the same."""
_LEAST_ERRORS = np.array([0.02, 0.02, 0.02, 0.01, 0.01, 0.01])
"""Radians and typical depths by which any frame may differ from the motion that is expected of it."""


class Tracker:
    def __init__(self, first: Frame, recall: Recall, scale_error: float) -> None:
        """`scale_error` is the share by which the scale of any one frame's depth may be off."""
        self.cameras, self.measured = [first.camera], [True]
        self.textured = [True]
        """Whether each frame shows enough that it should have been found, had it been of the same place."""
        self.keyframes, self.links = [first], list[Link]()
        self._previous, self._recall, self._scale_error = first, recall, scale_error
        self._tied: set[tuple[Camera, Camera]] = set()
        self._surfaces: list[Link] = []
        self._expectations: list[Expectation] = []
        self.closed_a_loop = False
        """Whether an older view has been matched since the last adjustment."""

    def add(
        self, view: View, lens: np.ndarray, motion: np.ndarray, trust: float = 1.0, among: Sequence[Frame] = ()
    ) -> bool:
        """Place the next frame, and say whether its picture told where. If not, it has made the expected `motion`.

        A frame that matches neither the one before nor the keyframe is searched for `among` other views.
        """
        before = self._previous
        frame = Frame(view, Camera(before.camera.pose @ motion, lens, before.camera.log_scale))
        stepped = self._take(self._step(before, frame), before, frame)
        key, tied = self.keyframes[-1], None
        if key is not before:
            tied = self._take(locate(key, frame, 1 if stepped else 3, _TO_KEYFRAME), key, frame)
        for other in () if stepped or tied else reversed(among):
            if other is not before and (tied := self._take(relocate(other, frame), other, frame)):
                break
        link = stepped if key is before else tied
        if len(view.corners) and (link is None or len(link) < _NEW_KEYFRAME * len(key.view.corners)):
            self._add_keyframe(frame)
        self._expect(before, frame, motion, trust)
        self._previous = frame
        self.cameras.append(frame.camera)
        self.textured.append(len(view.corners) > 3 * LEAST_MATCHES)
        self.measured.append(bool(stepped or tied))
        return self.measured[-1]

    def finish(self) -> None:
        """Tie the last frame to older views too: the next chunk starts from it."""
        if self._previous is not self.keyframes[-1]:
            self._add_keyframe(self._previous)

    def adjust(self, lens_guess: np.ndarray | None = None, solve_zoom: bool = False, rough: bool = False) -> None:
        """A `rough` adjustment takes half the steps, which is enough to go on tracking from."""
        if self.links:
            widths = _ROUGH_WIDTHS if rough else _WIDTHS
            adjust(self.links + self._surfaces, self._expectations, widths, lens_guess, solve_zoom)
        self.closed_a_loop = False

    def fits(self, poses: np.ndarray) -> bool:
        """Whether these poses explain the links about as well as the measured ones do."""
        given = {ours: replace(ours, pose=pose) for ours, pose in zip(self.cameras, poses, strict=True)}
        excess = []
        for link in self.links:
            other = replace(link, host=given.get(link.host, link.host), target=given[link.target])
            excess.append(np.median(misses(other)) - 1.25 * np.median(misses(link)))
        return bool(max(excess, default=0) < _FAR_OFF and np.count_nonzero(np.greater(excess, _OFF)) < 2)

    def tied_to_first(self) -> np.ndarray:
        """For each frame, whether some chain of links leads to it from the first."""
        numbers = {camera: number for number, camera in enumerate(self.cameras)}
        ends = np.array([(numbers.get(link.host, 0), numbers[link.target]) for link in self.links], int).reshape(-1, 2)
        parts = connected_components(coo_matrix((np.ones(len(ends)), tuple(ends.T)), (len(numbers),) * 2))[1]
        return parts == parts[0]

    def _take(self, found: tuple[Link, Camera] | None, host: Frame, frame: Frame) -> Link | None:
        if found is None:
            return None
        self.links.append(found[0])
        frame.camera.pose, frame.camera.log_scale = found[1].pose, found[1].log_scale
        if touching := surfaces(host, frame):
            self._surfaces.append(touching)
        return found[0]

    def _step(self, before: Frame, frame: Frame) -> tuple[Link, Camera] | None:
        """The camera has made the expected motion, or has stood still, or else it may be anywhere."""
        still = Frame(frame.view, replace(frame.camera, pose=before.camera.pose))
        best, least = None, agreement(before, frame) - 0.05
        for attempt in (
            lambda: locate(before, frame, 3, _TO_PREVIOUS),
            lambda: locate(before, still, 3, _TO_PREVIOUS),
            lambda: relocate(before, frame) if any(self.measured[-_PATIENCE:]) else None,
        ):
            if (found := attempt()) and (score := agreement(before, Frame(frame.view, found[1]))) > least:
                best, least = (replace(found[0], target=frame.camera), found[1]), score
            if best and len(best[0]) > _CONVINCING * best[0].tried:
                break
        return best

    def _add_keyframe(self, frame: Frame) -> None:
        for recent in self.keyframes[-3:-1]:
            if overlap(recent, frame.camera) > 0.25 and (found := locate(recent, frame, 2, _TO_KEYFRAME)):
                self.links.append(found[0])
        self.tie_to_older(frame)
        self.keyframes.append(frame)

    def tie_to_older(self, frame: Frame) -> None:
        """Where drift has carried the cameras too far apart to follow corners, descriptors may still match."""
        for rank, older in enumerate(self._recall(frame.camera)):
            if (older.camera, frame.camera) in self._tied or overlap(older, frame.camera) < 0.2:
                continue
            found = locate(older, frame, 3, _TO_OLDER) or (None if rank else relocate(older, frame, _TO_OLDER))
            if found and _turn_between(found[1], frame.camera) < _MOST_DRIFT:
                self.links.append(found[0])
                self._tied.add((older.camera, frame.camera))
                self.closed_a_loop = True

    def _expect(self, before: Frame, frame: Frame, motion: np.ndarray, trust: float) -> None:
        depth = 1 / typical_inverse_depth(frame.view.inverse_depth[::16, ::16].astype(np.float32))
        sizes = Rotation.from_matrix(motion[:3, :3]).magnitude(), np.linalg.norm(motion[:3, 3])
        errors = (_LEAST_ERRORS * np.repeat([1, depth], 3) + 0.5 * np.repeat(sizes, 3)) / trust
        self._expectations.append(
            Expectation(before.camera, frame.camera, motion, np.append(errors, self._scale_error))
        )


def _turn_between(one: Camera, other: Camera) -> float:
    return float(Rotation.from_matrix(one.pose[:3, :3].T @ other.pose[:3, :3]).magnitude())

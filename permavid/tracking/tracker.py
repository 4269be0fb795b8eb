"""Following a camera through a sequence of frames.

Each frame is located against the one before, which always looks much like it, and then against a keyframe, so that
small errors don't add up from frame to frame. A keyframe is also matched with older views of the same place, which
takes out the drift of a whole loop. In the end all cameras are adjusted together.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial.transform import Rotation

from ..geometry.projection import lens_matrices
from .bundle_adjustment import KNOWN_LENS, Counted, FreeLens, adjust, residuals
from .cameras import Camera, Matches, MotionPrior
from .matching import Frame, Recall, follow_corners, match_descriptors, match_surfaces, overlap, warped_correlation
from .views import View

_NEW_KEYFRAME = 0.6
"""A frame becomes a keyframe when less than this share of the last keyframe's corners is found in it."""
_TO_RECENT = 0.2
"""The share of the corners in view that must agree on a frame's pose, against the frame before or a keyframe."""
_TO_OLDER = 0.35
"""The same against an old view. A wrong match with one, as in a brick wall, would do the most harm."""
_LEAST_OVERLAP = 0.2
"""Frames that share less of their corners are not worth matching."""
_WIDTHS = (1000, 100, 10, 3, 2, 2)
"""The robust widths of an adjustment. Each pair's outliers are gone, so at first a drifted loop counts in full."""
_ROUGH_WIDTHS = (1000, 10, 2)
"""The widths of an adjustment that need only be good enough to go on tracking from."""
_OFF = 0.75
"""Given poses are wrong if two pairs of frames miss them by this many errors more than they miss the measured ones."""
_FAR_OFF = 3
"""They are also wrong if any one pair misses them by this many more."""
_PATIENCE = 4
"""After so many frames in a row that match nothing, descriptors are no longer tried: they are slow."""
_CONVINCING = 0.6
"""A smaller share of the corners may be one patch that fits a wrong pose, so other first guesses are tried too."""
_MOST_DRIFT = np.radians(15)
"""A match with an old view that would turn the camera farther is of something that only looks the same."""
_LEAST_ERRORS = np.array([0.02, 0.02, 0.02, 0.01, 0.01, 0.01, 0.005])
"""How far any frame may differ from its expected motion: in radians (3), in typical depths (3) and in log zoom."""
_LEAST_MATCHES = 12
"""Fewer matches than this may agree on a pose by chance."""
_INLIER = 4.0
"""A match agrees with a pose if its residual is under this many times its error."""
_LEAST_CORRELATION = 0.25
"""A pose that rests on under twice the least number of matches must make the whole pictures correlate this well."""
_SLIGHTLY_WORSE = 0.05
"""A right pose may make the whole pictures correlate this much worse than the first guess did, but no more."""
_POSE_WIDTHS = (12, 6, 3, 2)
"""The robust widths of the steps that fit one pose. See `adjust`."""
_LOOSE = np.array([0.2, 0.2, 0.2, 0.3, 0.3, 0.3, 0.3, 1])
"""The errors of the first guess, as a `MotionPrior` has them, but with the step in typical depths."""


class Tracker:
    """The cameras of the frames added so far, and the matches between pairs of frames that place them."""

    def __init__(self, first: Frame, recall: Recall, scale_error: float) -> None:
        """Start at a frame. `scale_error` is the share by which the scale of any one frame's depth may be off."""
        self.cameras, self.measured = [first.camera], [True]
        self.textured = [_is_textured(first.view)]
        """Whether each frame shows enough that it should have been found, had it been of the same place."""
        self.keyframes, self.matches = [first], list[Matches]()
        self.closed_a_loop = False
        """Whether an older view has been matched since the last adjustment."""
        self.counted: Counted = iter
        self._previous, self._recall, self._scale_error = first, recall, scale_error
        self._loops: set[tuple[Camera, Camera]] = set()
        self._surfaces: list[Matches] = []
        self._priors: list[MotionPrior] = []

    def add(
        self, view: View, lens: np.ndarray, motion: np.ndarray, trust: float = 1.0, among: Sequence[Frame] = ()
    ) -> bool:
        """Locate the next frame, and say whether its picture told where. If not, it has made the expected `motion`.

        `trust` weighs that expectation. A frame that matches neither the one before nor the keyframe is searched for
        `among` other frames.
        """
        before = self._previous
        frame = Frame(view, Camera(before.camera.pose @ motion, lens, before.camera.log_scale))
        stepped = self._accept(self._step(before, frame), before, frame)
        key, tied = self.keyframes[-1], None
        if key is not before:
            tied = self._accept(_locate(key, frame, 1 if stepped else 3, _TO_RECENT), key, frame)
        for other in () if stepped or tied else reversed(among):
            if other is not before and (tied := self._accept(_relocate(other, frame), other, frame)):
                break
        to_key = stepped if key is before else tied
        if len(view.corners) and (to_key is None or len(to_key) < _NEW_KEYFRAME * len(key.view.corners)):
            self._add_keyframe(frame)
        self._priors.append(self._prior(before, frame, motion, trust))
        self._previous = frame
        self.cameras.append(frame.camera)
        self.textured.append(_is_textured(view))
        self.measured.append(bool(stepped or tied))
        return self.measured[-1]

    def finish(self) -> None:
        """Match the last frame with older views too, since the next chunk starts from it."""
        if self._previous is not self.keyframes[-1]:
            self._add_keyframe(self._previous)

    def adjust(self, free: FreeLens = KNOWN_LENS, rough: bool = False) -> None:
        """Fit all cameras to all matches together. A `rough` adjustment takes half the steps."""
        if self.matches:
            adjust(self.matches + self._surfaces, self._priors, _ROUGH_WIDTHS if rough else _WIDTHS, free, self.counted)
        self.closed_a_loop = False

    def try_lens(self, free: FreeLens, share: float) -> bool:
        """Adjust with a freer lens, and say whether the cost fell to this share. If not, the cameras are put back.

        Any freedom fits a little better, by soaking up errors of the depth.
        """
        before, cost = [replace(camera) for camera in self.cameras], self.cost()
        adjust(self.matches + self._surfaces, self._priors, _WIDTHS[-3:], free, self.counted)
        if self.cost() < share * cost:
            self.adjust(free)
            return True
        for camera, old in zip(self.cameras, before, strict=True):
            camera.pose, camera.lens, camera.log_scale = old.pose, old.lens, old.log_scale
        return False

    def cost(self) -> float:
        """Measure how badly the cameras explain the matches: Cauchy's loss, with a floor for what noise leaves."""
        losses = [np.log1p((2 * residuals(one)) ** 2).mean() for one in self.matches]
        return 0.05 + float(sum(losses)) / max(len(losses), 1)

    def fits(self, poses: np.ndarray) -> bool:
        """Tell whether these poses, one for each frame, explain the matches about as well as the measured ones."""
        given = {ours: replace(ours, pose=pose) for ours, pose in zip(self.cameras, poses, strict=True)}
        excess = []
        for one in self.matches:
            other = replace(one, host=given.get(one.host, one.host), target=given[one.target])
            excess.append(np.median(residuals(other)) - 1.25 * np.median(residuals(one)))
        return bool(max(excess, default=0) < _FAR_OFF and np.count_nonzero(np.greater(excess, _OFF)) < 2)

    def tied_to_first(self, first: int = 0) -> np.ndarray:
        """Tell for each frame whether a chain of matches leads to it from the frame numbered `first`."""
        numbers = {camera: number for number, camera in enumerate(self.cameras)}
        ends = np.array([(numbers.get(one.host, 0), numbers[one.target]) for one in self.matches], int).reshape(-1, 2)
        parts = connected_components(coo_matrix((np.ones(len(ends)), tuple(ends.T)), (len(numbers),) * 2))[1]
        return parts == parts[first]

    def close_loops(self, frame: Frame) -> None:
        """Match a frame with older views of its place. Descriptors take over where it has drifted too far for flow."""
        for rank, older in enumerate(self._recall(frame.camera)):
            if (older.camera, frame.camera) in self._loops or overlap(older, frame) < _LEAST_OVERLAP:
                continue
            found = _locate(older, frame, 3, _TO_OLDER) or (None if rank else _relocate(older, frame, _TO_OLDER))
            if found and _turn(np.linalg.solve(found[1].pose, frame.camera.pose)) < _MOST_DRIFT:
                self.matches.append(found[0])
                self._loops.add((older.camera, frame.camera))
                self.closed_a_loop = True

    def _accept(self, found: tuple[Matches, Camera] | None, host: Frame, frame: Frame) -> Matches | None:
        """Keep the matches of a frame that was located against a host, and move its camera there."""
        if found is None:
            return None
        self.matches.append(found[0])
        frame.camera.pose, frame.camera.log_scale = found[1].pose, found[1].log_scale
        if surfaces := match_surfaces(host, frame):
            self._surfaces.append(surfaces)
        return found[0]

    def _step(self, before: Frame, frame: Frame) -> tuple[Matches, Camera] | None:
        """Locate a frame against the one before. It has moved as expected, or stood still, or may be anywhere."""
        still = Frame(frame.view, replace(frame.camera, pose=before.camera.pose))
        best, least = None, warped_correlation(before, frame) - _SLIGHTLY_WORSE
        for attempt in (
            lambda: _locate(before, frame, 3, _TO_RECENT),
            lambda: _locate(before, still, 3, _TO_RECENT),
            lambda: _relocate(before, frame) if any(self.measured[-_PATIENCE:]) else None,
        ):
            if (found := attempt()) and (score := warped_correlation(before, Frame(frame.view, found[1]))) > least:
                best, least = (replace(found[0], target=frame.camera), found[1]), score
            if best and len(best[0]) > _CONVINCING * best[0].tried:
                break
        return best

    def _add_keyframe(self, frame: Frame) -> None:
        for recent in self.keyframes[-3:-1]:
            if overlap(recent, frame) > _LEAST_OVERLAP and (found := _locate(recent, frame, 2, _TO_RECENT)):
                self.matches.append(found[0])
        self.close_loops(frame)
        self.keyframes.append(frame)

    def _prior(self, before: Frame, frame: Frame, motion: np.ndarray, trust: float) -> MotionPrior:
        """Expect a motion, and the zoom between the frames' lenses. Any frame may miss either by half."""
        zoom = float(np.log(frame.camera.lens[0] / before.camera.lens[0]))
        least = _LEAST_ERRORS / np.repeat([1, frame.view.typical_inverse_depth, 1], [3, 3, 1])
        errors = least + 0.5 * np.repeat([_turn(motion), np.linalg.norm(motion[:3, 3]), abs(zoom)], [3, 3, 1])
        errors[:6] /= trust
        return MotionPrior(before.camera, frame.camera, motion, np.insert(errors, 6, self._scale_error), zoom)


def _locate(host: Frame, target: Frame, levels: int, least_share: float) -> tuple[Matches, Camera] | None:
    """Follow the host's corners into the target, whose camera is a first guess, and fit a better camera to them.

    The answer is the matches that agree and that camera, or None if under `least_share` of the corners in view agree.
    `levels` says how far off the guess may be; see `follow_corners`.
    """
    guess = Frame(target.view, replace(target.camera))
    matches = _inliers(follow_corners(host, guess, levels))
    if len(matches) < max(_LEAST_MATCHES, least_share * matches.tried):
        return None
    if len(matches) < 2 * _LEAST_MATCHES:
        least = max(_LEAST_CORRELATION, warped_correlation(host, target) - _SLIGHTLY_WORSE)
        if warped_correlation(host, guess) < least:
            return None
    return replace(matches, target=target.camera), guess.camera


def _relocate(host: Frame, target: Frame, least_share: float = 0.2) -> tuple[Matches, Camera] | None:
    """Find the target's camera without any first guess, starting from descriptors. It answers as `_locate` does."""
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
    found = _locate(host, guess, 2, least_share)
    return found and (replace(found[0], target=target.camera), found[1])


def _inliers(matches: Matches) -> Matches:
    """Move the target camera to fit the matches, and drop those that then disagree with it."""
    if len(matches) < _LEAST_MATCHES / 2:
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
    adjust([replace(matches, host=replace(matches.host, fixed=True))], [prior], _POSE_WIDTHS)
    return residuals(matches) < _INLIER


def _ransac(matches: Matches) -> np.ndarray | None:
    """Put the target camera where the most matches agree, however far that is, and say which of them do."""
    if len(matches) < _LEAST_MATCHES / 2:
        return None
    points = matches.host.rays(matches.at) / matches.depth[:, :1] * np.exp(matches.host.log_scale)
    lens, pixels = lens_matrices(matches.target.lens)[:3, :3].copy(), matches.found.astype(np.float64)
    found, turn, shift, inliers = cv2.solvePnPRansac(
        points, pixels, lens, None, reprojectionError=4, iterationsCount=300, flags=cv2.SOLVEPNP_AP3P
    )
    if not found or inliers is None or len(inliers) < _LEAST_MATCHES / 2 or not np.isfinite([turn, shift]).all():
        return None
    move = np.vstack([np.hstack([cv2.Rodrigues(turn)[0], shift]), (0, 0, 0, 1)])
    matches.target.pose = matches.host.pose @ np.linalg.inv(move)
    return np.isin(np.arange(len(matches)), inliers)


def _is_textured(view: View) -> bool:
    return len(view.corners) > 3 * _LEAST_MATCHES


def _turn(motion: np.ndarray) -> float:
    return float(Rotation.from_matrix(motion[:3, :3]).magnitude())

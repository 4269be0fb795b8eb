"""Closing the loop: sending a generator from where it really is to where it was asked to go, and how well it went."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..camera import CameraPath
from ..memory import Memory
from ..store.records import Frames
from .placing import in_axes

_FASTEST_TURN, _FASTEST_STEP, _FASTEST_ZOOM = np.radians(2), 0.1, 0.03
"""A frame, on average, for making up a miss. Whatever is left waits for the next chunk."""
_NOTICEABLE_TURN, _NOTICEABLE_WAY = 2.0, 0.05
"""Degrees and metres. Of less than this, no share is reported."""
_FAITHFUL = (0.85, 1.15)


def course(memory: Memory, path: CameraPath) -> tuple[CameraPath, CameraPath]:
    """The path as it is asked, going on from the last one, and as the generator is sent along it.

    One that already starts at the current view, in the world's own coordinates, was made with that in mind.
    """
    here, last_asked, path = memory.index.path[-1], memory.index.asked_path[-1], in_axes(memory, path)
    from_here = len(memory) > 1 and _same_pose(path, here)
    if path.has_lens and _same_pose(path, last_asked) and np.allclose(path.intrinsics[0], last_asked.intrinsics[0]):
        from_here = False  # A missed zoom moves nothing.
    asked = path.starting_at(here if from_here else last_asked)
    return asked, steered(asked, here)


def _same_pose(one: CameraPath, other: CameraPath) -> bool:
    return np.allclose(one.camera_to_world[0], other.camera_to_world[0], rtol=0, atol=1e-9)


def steered(asked: CameraPath, actual: CameraPath) -> CameraPath:
    """The asked path, bent so that it starts at the `actual` view. The bend fades out along a smoothstep.

    That curve is flat at both ends, so neither join gains a jerk.
    """
    from scipy.spatial.transform import Rotation

    start, there = asked.camera_to_world[0], actual.camera_to_world[0]
    zoom = np.log(actual.intrinsics[0, :2] / asked.intrinsics[0, :2])
    if np.allclose(start, there, rtol=0, atol=1e-9) and np.allclose(zoom, 0):
        return asked
    turn, step = Rotation.from_matrix(there[:3, :3] @ start[:3, :3].T).as_rotvec(), there[:3, 3] - start[:3, 3]
    time, frames = np.linspace(0, 1, len(asked))[:, None], len(asked) - 1
    eased = time * time * (3 - 2 * time)

    def left(miss: np.ndarray, fastest: float) -> np.ndarray:
        return miss * (1 - eased * min(1, fastest * frames / (float(np.linalg.norm(miss)) + 1e-12)))

    poses = asked.camera_to_world.copy()
    poses[:, :3, :3] = Rotation.from_rotvec(left(turn, _FASTEST_TURN)).as_matrix() @ poses[:, :3, :3]
    poses[:, :3, 3] += left(step, _FASTEST_STEP)
    lenses = asked.intrinsics.copy()
    lenses[:, :2] *= np.exp(left(zoom, _FASTEST_ZOOM))
    return CameraPath(poses, lenses)


@dataclass(frozen=True)
class Following:
    """How closely a generator followed the camera over some frames."""

    frames: int
    unmeasured: int
    """Frames whose picture said too little."""
    turn_made: float | None
    """The share of the turning that it was sent on. None if it was sent on next to none."""
    travel_made: float | None
    degrees_off: float
    """Between the last frame and where that was asked to be."""
    metres_off: float
    focal_share: float = 1.0
    """The last frame's focal length over the one that was asked for."""

    @classmethod
    def of(cls, memory: Memory, since: int = 0) -> "Following | None":
        """Over the generated frames after frame `since`. None if there are none: a preview is always in place."""
        from scipy.spatial.transform import Rotation

        index, poses = memory.index, memory.index.path.camera_to_world
        chunks = [record for record in memory.records if isinstance(record, Frames)]
        joins = pairwise(np.cumsum([0, *map(len, chunks)]) - 1)
        made, sent, measured = [], [], []
        for chunk, (before, last) in zip(chunks, joins, strict=True):
            if before >= since and chunk.original and "sent" in chunk.segments[0].names:
                meant = np.concatenate([poses[before, None], chunk.segments[0].read("sent")[: len(chunk)]])
                made.append(np.linalg.solve(poses[before:last], poses[before + 1 : last + 1]))
                sent.append(np.linalg.solve(meant[:-1], meant[1:]))
                measured.append(index.measured[before + 1 : last + 1])
        if not made:
            return None
        sure = np.concatenate(measured)
        steps = [np.concatenate(one) for one in (made, sent)]
        turns = [Rotation.from_matrix(one[:, :3, :3]).as_rotvec(degrees=True)[sure] for one in steps]
        off = np.linalg.solve(index.asked[-1], poses[-1])
        return cls(
            len(sure),
            int((~sure).sum()),
            _share(turns[0], turns[1], _NOTICEABLE_TURN),
            _share(steps[0][sure, :3, 3], steps[1][sure, :3, 3], _NOTICEABLE_WAY),
            float(np.degrees(Rotation.from_matrix(off[:3, :3]).magnitude())),
            float(np.linalg.norm(off[:3, 3])),
            float(index.path.intrinsics[-1, 0] / index.asked_lenses[-1, 0]),
        )

    @property
    def faithful(self) -> bool:
        shares = [share for share in (self.turn_made, self.travel_made) if share is not None]
        in_place = bool(shares) or (self.degrees_off < _NOTICEABLE_TURN and self.metres_off < 2 * _NOTICEABLE_WAY)
        close = all(_FAITHFUL[0] < one < _FAITHFUL[1] for one in (*shares, self.focal_share))
        return in_place and 2 * self.unmeasured < self.frames and close

    def __str__(self) -> str:
        if 2 * self.unmeasured >= self.frames:
            return (
                f"Whether the model followed the camera is unknown: {self.unmeasured} of {self.frames} frames could "
                "not be matched with the ones before, and are stored where they were sent."
            )
        named = (("turning", self.turn_made), ("travel", self.travel_made))
        made = " and ".join(f"{max(share, 0):.0%} of the {name}" for name, share in named if share is not None)
        verdict = "followed the camera" if self.faithful else "did not follow the camera closely"
        unsure = f" {self.unmeasured} frames could not be measured." * bool(self.unmeasured)
        off = f"ended {self.degrees_off:.1f}° and {self.metres_off:.2f} m from the path"
        off += f", with {self.focal_share:.0%} of the focal length" * (abs(self.focal_share - 1) > 0.02)
        return f"The model {verdict}: it {f'made {made}, and ' if made else ''}{off}.{unsure}"


def _share(made: np.ndarray, sent: np.ndarray, least: float) -> float | None:
    return float((made * sent).sum() / (sent**2).sum()) if np.linalg.norm(sent, axis=1).sum() > least else None

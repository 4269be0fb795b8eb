"""Reporting how closely a generator followed the camera path that it was sent along."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ..memory import Memory
from ..store.timeline import placed

_NOTICEABLE_TURN = 2.0
"""Degrees. Of a smaller turn no share is reported, since tracking errs by about as much."""
_NOTICEABLE_WAY = 0.05
"""The same limit for travel, in metres."""
_FAITHFUL = (0.85, 1.15)
"""The shares of the asked motion between which a generator counts as having followed it."""


@dataclass(frozen=True)
class Following:
    """How closely a generator followed the camera over some frames."""

    frames: int
    unmeasured: int
    """How many of them had too little texture for their pose to be measured."""
    turn_made: float | None
    """The share of the asked turning that the generator made, or None if it was asked for next to none."""
    travel_made: float | None
    degrees_off: float
    """The angle between the last frame and the view that was asked for."""
    metres_off: float
    focal_share: float = 1.0
    """The last frame's focal length over the one that was asked for."""

    @classmethod
    def of(cls, memory: Memory, since: int = 0) -> "Following | None":
        """Measure the generated frames after frame `since`. None if there are none: a preview is always in place."""
        index, poses = memory.index, memory.index.path.camera_to_world
        frames, sent = list[int](), []
        for first, chunk in placed(memory.records):
            if first > since and chunk.original and "sent" in chunk.segments[0].names:
                frames += range(first, first + len(chunk))
                meant = np.concatenate([poses[first - 1, None], chunk.segments[0].read("sent")[: len(chunk)]])
                sent.append(np.linalg.solve(meant[:-1], meant[1:]))
        if not frames:
            return None
        sure = index.measured[frames]
        steps = np.linalg.solve(poses[np.subtract(frames, 1)], poses[frames]), np.concatenate(sent)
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

"""How well painted patches hold on real clips whose depth a network predicted, beside a plain planar tracker.

Each patch is a magenta square that keeps the surface's gray level in its green channel. So in any frame, the offset
between that channel and the untouched picture is how far the patch has slid.
"""

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from permavid import World
from permavid.media.depth_maps import DepthMaps
from permavid.media.filters import grow, shrink
from permavid.memory.compositing import Placement
from permavid.memory.repair import repair

FRAME = 20
PLACES = {
    "tower": [(385, 250), (385, 300), (225, 375), (600, 330), (120, 250)],
    "highway": [(495, 338), (90, 340), (640, 200), (230, 290), (300, 70)],
    "dune": [(600, 330), (420, 215), (100, 350), (680, 220), (330, 380)],
    "dancer": [(640, 70), (230, 70), (150, 380), (560, 360), (60, 150)],
    "forest": [(510, 170), (150, 100), (380, 380), (620, 270), (665, 130)],
    "robot": [(60, 220), (400, 80), (250, 290), (35, 100), (330, 125)],
}
"""The centres of the squares in frame 20. The method's thresholds were mostly chosen on tower, highway and dune."""


def start(folder: Path, network: str) -> World:
    return World.from_footage(folder / "video.mp4", DepthMaps.open(folder / f"{network}.mp4", "inverse"))


def square_at(world: World, centre: tuple[int, int]) -> np.ndarray:
    """The mask of a square whose side is a 24th of the picture's width."""
    mask, (x, y), half = np.zeros(world.size[::-1], bool), centre, world.size[0] // 48
    mask[y - half : y + half, x - half : x + half] = True
    return mask


def painted(picture: np.ndarray, mask: np.ndarray) -> np.ndarray:
    paint = np.full_like(picture, 255)
    paint[..., 1] = 0.7 * _gray(picture)
    return np.where(mask[..., None], paint, picture)


def is_paint(picture: np.ndarray) -> np.ndarray:
    return picture[..., ::2].min(axis=-1).astype(int) - picture[..., 1] > 45


def planar_tracker(frames: list[np.ndarray], mask: np.ndarray) -> dict[int, np.ndarray]:
    """The baseline: homographies from frame 20 to each frame, from corners round the patch, matched to frame 20."""
    reference, size = _gray(frames[FRAME]), mask.shape[::-1]
    corners = cv2.goodFeaturesToTrack(reference, 200, 0.001, 3, mask=grow(mask, size[0] / 40).view(np.uint8))
    found = {FRAME: np.eye(3)}
    for frame in [*range(FRAME + 1, len(frames)), *range(FRAME - 1, -1, -1)]:
        last = found[frame - 1 if frame > FRAME else frame + 1]
        rectified = cv2.warpPerspective(_gray(frames[frame]), last, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        moved, status, _ = cv2.calcOpticalFlowPyrLK(reference, rectified, corners, None, winSize=(15, 15))
        step, agree = None, None
        if (good := status.ravel() > 0).sum() >= 8:
            step, agree = cv2.findHomography(corners[good], moved[good], cv2.RANSAC, 1.0)
        found[frame] = last @ step if step is not None and agree.mean() > 0.4 else last
    return found


def sliding(original: np.ndarray, result: np.ndarray, near: np.ndarray) -> float:
    """Pixels, at 512 wide, between the texture in the paint and the surface's own. NaN without enough of either."""
    inner = shrink(is_paint(result) & near, 3)
    if inner.sum() < 60:
        return np.nan
    slopes = np.array([slope[inner] for slope in np.gradient(cv2.GaussianBlur(_gray(original) * 1.0, (0, 0), 1))])
    if np.linalg.eigvalsh(np.cov(slopes))[0] < 0.1:  # The surface is too plain, in some direction, to show an offset.
        return np.nan
    left, top, width, height = cv2.boundingRect(inner.view(np.uint8))
    box, reach = np.s_[top : top + height, left : left + width], 10
    around = np.pad(_gray(original), reach, "edge")[top : top + height + 2 * reach, left : left + width + 2 * reach]
    scores = np.nan_to_num(
        cv2.matchTemplate(around, result[box][..., 1], cv2.TM_CCOEFF_NORMED, mask=inner[box] * np.uint8(1))
    )
    scores = cv2.resize(scores.clip(-1, 1), None, fx=10, fy=10, interpolation=cv2.INTER_CUBIC)
    offsets = np.hypot(*(np.indices(scores.shape) - (len(scores) - 1) / 2)) / 10
    # Along a strong edge every offset scores nearly alike, and there the least one is taken.
    return float(offsets.flat[(scores - 0.002 * offsets).argmax()]) * 512 / original.shape[1]


@dataclass
class Holding:
    """What happened to one patch over a clip."""

    shown: int = 0
    """Frames that show its surface: it is in view, nothing that moves touches it, and it looks much as in frame 20."""
    lacking: list[int] = field(default_factory=list)
    """Those of them in which over a tenth of the patch is absent from the replay."""
    lacking_on_return: list[int] = field(default_factory=list)
    slides: list[float] = field(default_factory=list)
    tracker_slides: list[float] = field(default_factory=list)


def hold(world: World, edited: World, masks: list[np.ndarray], way_back: bool = True) -> tuple[list[Holding], int]:
    """Measure the patches under `masks` that `edited` has. Also count the changed pixels over 6 px from all of them."""
    frames, size = list(world.frames()), world.size
    results = [repair(edited.memory, frame).rgb for frame in range(len(world))]
    back = edited.memory.render(world.path).rgb if way_back else results
    holdings, reached = [], [is_paint(result) for result in results]
    for mask in masks:
        holdings.append(holding := Holding())
        for frame, homography in planar_tracker(frames, mask).items():
            original, tracked = frames[frame], cv2.warpPerspective(painted(frames[FRAME], mask), homography, size)
            place = cv2.warpPerspective(mask.view(np.uint8), homography, size, flags=cv2.INTER_NEAREST) > 0
            reached[frame] |= place
            surface = cv2.warpPerspective(frames[FRAME], homography, size)
            unlike = cv2.blur(cv2.absdiff(surface, original), (3, 3)).max(axis=2)
            passed = (world.moving(frame) & (unlike > 12))[grow(place, 3)].mean() > 0.01 if place.any() else True
            if passed or place.sum() < mask.sum() / 2 or (unlike[place] > 40).mean() > 0.25:
                continue
            holding.shown, near = holding.shown + 1, grow(place, size[0] / 64)
            for pictures, lacking in ((results, holding.lacking), (back, holding.lacking_on_return)):
                lacking += [frame] * int(is_paint(pictures[frame])[near].sum() < 0.9 * min(place.sum(), mask.sum()))
            holding.slides.append(sliding(original, results[frame], near))
            holding.tracker_slides.append(sliding(original, tracked, near))
    changes = ((result != frame).any(axis=2) for result, frame in zip(results, frames, strict=True))
    return holdings, sum(int((changed & ~grow(near, 6)).sum()) for changed, near in zip(changes, reached, strict=True))


def with_passer_by(world: World, centre: tuple[int, int], figure: np.ndarray) -> tuple[World, list[np.ndarray]]:
    """The clip with an oval of another picture that crosses a place before frame 20, a fifth nearer; and its masks."""
    (width, height), images, depths, masks = world.size, [], [], []
    for frame, image in enumerate(world.frames()):
        x, depth = round(centre[0] + (frame - 8) * width / 100), world.memory.depth(frame)
        axes = width // 40, width // 12
        mask = cv2.ellipse(np.zeros((height, width), np.uint8), (x, centre[1]), axes, 0, 0, 360, 1, -1) > 0
        moved = np.roll(cv2.resize(figure, world.size), (centre[1] - height // 2, x - width // 2), (0, 1))
        images.append(np.where(mask[..., None], moved, image))
        depths.append(np.where(mask, 0.8 * np.quantile(depth[mask], 0.1), depth) if mask.any() else depth)
        masks.append(mask)
    return World.from_footage(images, depths, world.path, camera_scale=1), masks


def untouched(world: World, edited: World, masks: list[np.ndarray]) -> tuple[int, int]:
    """Count the passer-by's pixels that a replay leaves as they were, and all of them, where it crosses the patch."""
    same, patch = [], edited.memory.invalidations[-1].patches[0]
    for frame in range(FRAME):
        if placed := Placement.of(patch, edited.memory.updated(frame), patch.fit_at(frame)):
            before = masks[frame][placed.window] & placed.area
            same.append((repair(edited.memory, frame).rgb == world.frame(frame)).all(axis=2)[placed.window][before])
    return sum(map(np.count_nonzero, same)), sum(map(len, same))


def _gray(picture: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)

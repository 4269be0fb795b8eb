"""Removing a real moving figure that was laid over a real clip, so that the true background is known."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from permavid import World
from permavid.media.depth_maps import DepthMaps
from permavid.media.video import read_frames

CLIPS = ("tower", "dune", "highway", "dancer", "forest", "robot")


def read_clip(folder: Path):
    """A clip's frames, and their predicted depth."""
    depth = DepthMaps.open(sorted(folder.glob("depth*.mp4"))[-1], "inverse")
    return np.stack(list(read_frames(folder / "video.mp4"))), list(depth)


@dataclass(frozen=True)
class Composite:
    truth: np.ndarray
    frames: np.ndarray
    depths: list
    masks: np.ndarray

    @classmethod
    def of(cls, predicted: Path, name: str, count: int = 40) -> "Composite":
        """The dancer, cut out by her depth and half as tall as the picture, crossing two thirds of another clip."""
        (truth, depths), (figure, figure_depths) = read_clip(predicted / name), read_clip(predicted / "dancer")
        truth, depths = truth[:count], [depth.copy() for depth in depths[:count]]
        frames, masks, (height, width) = truth.copy(), np.zeros(truth.shape[:3], bool), truth.shape[1:3]
        for number, (frame, mask, depth) in enumerate(zip(frames, masks, depths, strict=True)):
            scale = 0.5 * height / figure.shape[1]
            placing = np.array([[scale, 0, width * (number / 60 - 0.1)], [0, scale, 0.35 * height]])
            outline = _nearest_thing(figure_depths[number], figure.shape[2:0:-1])
            mask[:] = cv2.warpAffine(outline, placing, (width, height)) > 0
            frame[mask] = cv2.warpAffine(figure[number], placing, (width, height))[mask]
            near = cv2.resize(mask.view(np.uint8), depth.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
            depth[near] = np.quantile(depth[depth > 0], 0.05)
        return cls(truth, frames, depths, masks)

    def world(self) -> World:
        return World.from_footage(self.frames, self.depths)

    def psnr(self, frames) -> float:
        """Decibels inside the holes, over all frames together."""
        error = (np.asarray(frames)[self.masks].astype(np.float32) - self.truth[self.masks]) ** 2
        return float(10 * np.log10(255**2 / error.mean()))

    def changed_far_away(self, frames, distance: float = 12) -> int:
        """How many pixels changed that lie farther than this from the figure."""
        far = np.array(
            [cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5) > distance for mask in self.masks]
        )
        return int((np.asarray(frames)[far] != self.frames[far]).any(axis=1).sum())


def _nearest_thing(depth, size):
    """The largest part of a depth map that stands out in front of the rest of its row."""
    inverse = cv2.resize(1 / np.maximum(depth, 1e-3), size)
    excess = inverse - np.quantile(inverse, 0.3, axis=1, keepdims=True)
    _, labels, stats, _ = cv2.connectedComponentsWithStats((excess > 0.3 * excess.max()).view(np.uint8))
    return (labels == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()).view(np.uint8)


def homography_fill(frames, masks):
    """The baseline: each hole from the nearest frames that show it, through chained homographies of tracked points."""
    grays, size = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames], frames.shape[2:0:-1]
    blocked = [cv2.dilate(mask.view(np.uint8), np.ones((5, 5), np.uint8)) for mask in masks]
    to_first = [np.eye(3)]
    for number in range(1, len(frames)):
        clear = 1 - cv2.dilate(blocked[number] | blocked[number - 1], np.ones((15, 15), np.uint8))
        points = cv2.goodFeaturesToTrack(grays[number], 800, 0.005, 6, mask=clear)
        before, found, _ = cv2.calcOpticalFlowPyrLK(grays[number], grays[number - 1], points, None)
        to_first.append(to_first[-1] @ cv2.findHomography(points[found > 0], before[found > 0], cv2.RANSAC, 1.0)[0])
    filled = frames.copy()
    for number, (frame, mask) in enumerate(zip(filled, masks, strict=True)):
        left = mask.copy()
        for other in sorted(range(len(frames)), key=lambda other: abs(other - number))[1:]:
            move = np.linalg.inv(to_first[number]) @ to_first[other]
            if (shown := left & (cv2.warpPerspective(255 - 255 * blocked[other], move, size) == 255)).any():
                frame[shown], left = cv2.warpPerspective(frames[other], move, size)[shown], left & ~shown
            if not left.any():
                break
        frame[:] = cv2.inpaint(frame, left.view(np.uint8), 3, cv2.INPAINT_TELEA)
    return filled


def shaken(frames, depths, degrees=1.0, focal=0.8):
    """A clip as a shaking camera would have filmed it, cropped so that it has no empty border.

    The result is the shaken frames and their depth, the same crop of the original, and the shake as 4×4 poses.
    """
    (height, width), turns = frames.shape[1:3], np.random.default_rng(0).normal(0, degrees, (len(frames), 3))
    size, poses = (int(0.85 * width) // 2 * 2, int(0.85 * height) // 2 * 2), np.tile(np.eye(4), (len(frames), 1, 1))
    poses[:, :3, :3] = Rotation.from_rotvec(turns - turns.mean(axis=0), degrees=True).as_matrix()
    whole, crop = (
        np.array([[focal * width, 0, (w - 1) / 2], [0, focal * width, (h - 1) / 2], [0, 0, 1]])
        for w, h in ((width, height), size)
    )

    def seen(picture, turn, how=cv2.INTER_CUBIC):
        picture = cv2.resize(picture, (width, height), interpolation=cv2.INTER_NEAREST)
        return cv2.warpPerspective(
            picture, crop @ turn.T @ np.linalg.inv(whole), size, flags=how, borderMode=cv2.BORDER_REPLICATE
        )

    return (
        [seen(frame, pose[:3, :3]) for frame, pose in zip(frames, poses, strict=True)],
        [seen(depth, pose[:3, :3], cv2.INTER_NEAREST) for depth, pose in zip(depths, poses, strict=True)],
        np.array([seen(frame, np.eye(3)) for frame in frames]),
        poses,
    )


def psnr(frames, truth) -> float:
    return float(10 * np.log10(255**2 / (np.mean((np.asarray(frames, np.float32) - truth) ** 2) + 1e-4)))

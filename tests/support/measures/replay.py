"""Taking the backpack out of the lounge: python -m benchmarks.replay RECORDING [VIDEO]"""

import cv2
import numpy as np

from permavid import World
from permavid.media.filters import grow

from ..truth import Footage, surface

FRAME = 27
_OUTLINE = np.array([(128, 76), (160, 74), (190, 92), (188, 142), (166, 174), (112, 176), (98, 148), (102, 110)])


def without_backpack(footage: Footage) -> World:
    world = World.from_footage(footage.images, footage.depths, footage.path).cut_to(FRAME)
    mask = cv2.fillPoly(np.zeros((240, 320), np.uint8), [_OUTLINE], 1)
    return world.edit(cv2.inpaint(world.view, mask, 5, cv2.INPAINT_TELEA))


def compare(footage: Footage, replayed: World) -> tuple[float, float, float]:
    """The share of the backpack that is left, and of the pixels away from it unchanged: in all, and at worst."""
    outline = cv2.fillPoly(np.zeros((240, 320), np.uint8), [_OUTLINE], 1) > 0
    middle = np.median(surface(footage.depths[FRAME], footage.path[FRAME], outline), axis=0)
    counts = []
    for frame, (old, depth) in enumerate(zip(footage.images, footage.depths, strict=True)):
        new, distance = replayed.frame(frame), np.full(depth.shape, np.inf)
        distance[depth > 0] = np.linalg.norm(surface(depth, footage.path[frame]) - middle, axis=1)
        backpack = (distance < 0.35) & (old[..., 1] < 50)
        away = ~grow(distance < 0.45, 1)
        counts.append([(new[backpack, 1] < 60).sum(), backpack.sum(), (new == old).all(axis=2)[away].sum(), away.sum()])
    left, area, same, away = np.transpose(counts)
    return left.sum() / area.sum(), same.sum() / away.sum(), (same / away).min()

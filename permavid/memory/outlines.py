"""Finding a thing's mask in every frame, from the user's pick in one, and adding its shadow and what it carries.

Whatever moves shows up when a frame is compared with the still background, which the other frames supply. That follows
a thing if there is no segmenter. It also finds what a segmenter leaves out: anything that differs from the background,
touches the thing, and stays in about the same place beside it for most of the clip.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import binary_fill_holes

from ..edits.background import Donor, Plate, clean_plate, fill_from, nearby_frames
from ..errors import InputError
from ..geometry.projection import invert
from ..geometry.visibility import depth_gap
from ..media.filters import (
    beyond_nearby_colours,
    blur,
    displaced,
    distance_to,
    fill_holes,
    grid,
    grow,
    magnitude,
    nearest,
    optical_flow,
    resized_mask,
    touching,
    unpacked_mask,
)
from ..media.images import as_mask, is_one_mask, resize
from ..store.timeline import as_named, shots, video_frames
from ..tracking.segmenter import Segmenter
from .banks import Memory

_PIXELS = 100_000
"""The size at which frames are compared with their background. Finer costs more and finds the same things."""
_DIFFERS = 14
"""The levels of 255 by which a pixel must differ from the background. Misalignment and noise stay below that."""
_STANDS_OUT = 0.15
"""The gap in depth by which a thing must stand before its surroundings to count whatever its colour."""
_OWN_DEPTH = 0.25
"""The gap in depth within which one thing lies. It parts things that only overlap in the picture."""
_STEP = 0.03
"""The share of the picture by which a thing's outline may be off from where optical flow carries it in one frame."""
_ALONE = 4
"""A moving area that is less than this many times the thing's holds nothing else, so all that differs in it counts."""
_LARGEST = 0.3
"""The share of the picture above which a segmenter's guess at a clicked thing is taken for its background."""
_HALO = 0.05
"""How far hair and motion blur reach beyond an outline, as a share of the thing's size."""
_LEAST_HALO = 3
"""The least such margin in pixels, since compression smears any outline by about that much."""
_REACH = 2.5
"""How far a shadow may reach, in multiples of the thing's size, which is the square root of its area."""
_GAP = 0.25
"""How far a shadow or a carried thing may be from the thing, in the same unit. A runner leaves the ground."""
_DARKEST_SHADOW = 0.15
"""The least share of the light that a shadow leaves. Anything darker is a dark thing."""
_CARRIED = 0.25
"""The most area that a carried thing has, as a share of its bearer's. A larger one is a thing of its own."""
_LEAST_ATTACHED = 0.03
"""The least area of a shadow or a carried thing, in the same unit. Misalignment leaves smaller specks."""
_PLATE_FRAMES = 10
"""How many frames make the clean plate in which a shadow is looked for."""
_PLATE_SPACING = 10
"""The most frames between two of those. A plate then spans four seconds, in which a slow walker leaves their shadow."""
_CELLS = 128
"""The width of the grid around a thing in which the places of what goes with it are counted."""
_MOSTLY = 0.45
"""The share of the frames in which a place beside the thing must differ from the background to go with it."""


@dataclass(frozen=True)
class Pick:
    """The user's choice of a thing: a mask for each frame, or points, a box or a mask in one frame."""

    frame: int = 0
    points: np.ndarray | None = None
    """P×2 fractions of the picture."""
    region: np.ndarray | None = None
    """An H×W mask or box at the working size."""
    is_box: bool = False
    masks: dict[int, np.ndarray] | None = None
    """By frame, as packed bits."""

    @classmethod
    def of(cls, memory: Memory, mask: Any, frame: int | None, points: ArrayLike | None, box: ArrayLike | None) -> Pick:
        """Check the arguments of `World.remove`."""
        if sum(one is not None for one in (mask, points, box)) != 1:
            raise InputError("Pick the thing to remove in one way: by points on it, by a box, or by masks.")
        if frame is None and mask is not None and not is_one_mask(mask):
            return cls(masks=_by_frame(memory, mask))
        frame = as_named(memory.records, memory.checked_frame(-1 if frame is None else frame))
        if mask is not None:
            return cls(frame, region=as_mask(mask, memory.size))
        places = np.reshape(np.asarray(box if points is None else points, float), (-1, 2))
        if not len(places) or not ((places >= 0) & (places <= 1)).all():
            raise InputError("Give points and boxes as fractions of the picture, from 0 to 1: 0.5 0.5 is its centre.")
        if points is not None:
            return cls(frame, points=places)
        region = np.zeros(memory.size[::-1], bool)
        left, top, right, bottom = (np.sort(places, 0) * memory.size).astype(int).flat
        region[top : bottom + 1, left : right + 1] = True
        return cls(frame, region=region, is_box=True)


def _by_frame(memory: Memory, masks: Any) -> dict[int, np.ndarray]:
    bits, frames = [np.packbits(as_mask(mask, memory.size)) for mask in masks], video_frames(memory.records)
    if len(bits) not in (len(memory), len(frames)):
        raise InputError(
            f"There are {len(bits)} masks for {len(frames)} frames. Give one for each, or one and its frame."
        )
    return dict(zip(range(len(memory)) if len(bits) == len(memory) else frames, bits, strict=True))


def outline(
    memory: Memory, pick: Pick, segmenter: Segmenter | None, on_progress: Callable[[float, int], None]
) -> np.ndarray:
    """The picked thing's mask in every frame, as packed bits, with all that goes with it."""
    masks, total = dict(pick.masks or {}), 2 * len(memory)
    if pick.masks is None:
        shot = next((shot for shot in shots(memory.records) if pick.frame in shot), range(pick.frame, pick.frame + 1))
        region = _whole_thing(memory, pick, segmenter) if segmenter and pick.region is None else pick.region
        for frames in (range(pick.frame, shot.stop), range(pick.frame, shot.start - 1, -1)):
            if segmenter and region is not None:
                found = segmenter.follow(map(memory.image, frames), region, pick.is_box)
            else:
                found = _followed(memory, frames, pick)
            for frame, mask in zip(frames, found, strict=False):
                masks[frame] = np.packbits(grow(mask, max(_HALO * np.sqrt(mask.sum()), _LEAST_HALO)))
                on_progress(len(masks), total)
    result = np.zeros((len(memory), -(-memory.size[0] * memory.size[1] // 8)), np.uint8)
    for frame, bits in masks.items():
        result[frame] = bits
    if not result.any():
        raise InputError("The mask is empty, so there is nothing to remove. Paint the thing white.")
    subtraction = Subtraction(memory, result.copy())
    for frame, extra in _attached(subtraction, lambda done: on_progress(len(memory) + done, total)):
        result[frame] |= np.packbits(extra)
    return result


class Subtraction:
    """Compares small copies of a memory's frames with the still background that other frames show there."""

    def __init__(self, memory: Memory, masks: np.ndarray | None = None) -> None:
        """What moves is no background, and nor is anything under the packed `masks`."""
        self.memory, self.size, self._masks = memory, grid(_PIXELS, memory.size), masks
        self.view = lru_cache(64)(self._view)

    def mask(self, frame: int) -> np.ndarray:
        """The given mask of a frame, made small."""
        if self._masks is None:
            return np.zeros(self.size[::-1], bool)
        return resized_mask(unpacked_mask(self._masks[frame], self.memory.size), self.size)

    def background(self, frame: int, region: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A frame with a region replaced by the still background, and where other frames could supply that."""
        view, others = self.view(frame), nearby_frames(frame, self.memory.index.original)
        donors = [Donor(partial(self.view, other), weight, partial(self._picture, other)) for other, weight in others]
        hidden = Plate(view.camera, view.inverse_depth * (view.valid & ~region), view.rgb, view.valid & ~region)
        return fill_from(hidden, self._picture(frame), donors, region)

    def passing(self, frame: int) -> tuple[np.ndarray, np.ndarray]:
        """The pixels of a frame that differ from its clean plate where something moves, and those that look shaded.

        Motion is found only at the edges of a slow, even thing such as a shadow, so all that joins them counts too.
        """
        view, filmed = self.view(frame), np.flatnonzero(self.memory.index.original)
        spaced = filmed[:: min(len(filmed) // _PLATE_FRAMES + 1, _PLATE_SPACING)].tolist()
        plate = clean_plate(view, map(self.view, sorted(spaced, key=lambda other: abs(other - frame))[:_PLATE_FRAMES]))
        different = (beyond_nearby_colours(view.rgb, plate, 1) > _DIFFERS) & ~grow(self.mask(frame), 1)
        different, light = touching(different, ~view.valid), (blur(view.rgb, 1) + 1) / (blur(plate, 1) + 1)
        return different, different & (light.max(axis=2) < 1) & (light.min(axis=2) > _DARKEST_SHADOW)

    def moving_thing(self, frame: int, guess: np.ndarray, region: np.ndarray, own: float) -> np.ndarray:
        """The thing in a region that a guess lies on. It stands out in colour, or at the inverse depth `own`."""
        view = self.view(frame)
        around = fill_holes(view.inverse_depth, view.valid & (view.inverse_depth > 0))
        nearer = depth_gap(view.inverse_depth, around) > _STANDS_OUT
        own_depth = np.abs(depth_gap(view.inverse_depth, np.array(own, np.float32))) < _OWN_DEPTH
        background, found = self.background(frame, region)
        differs = (magnitude(blur(view.rgb, 1) - blur(background, 1)) > _DIFFERS) & found & region
        # A limb may swing far from the guess. Colour alone doesn't count that far, where it may be another's shadow.
        stands_out = differs | nearer & own_depth & grow(guess, np.sqrt(guess.sum()) / 2)
        return binary_fill_holes(touching(_closed(stands_out), guess))

    def _picture(self, frame: int) -> np.ndarray:
        return self.view(frame).rgb

    def _view(self, frame: int) -> Plate:
        memory, size = self.memory, self.size
        still = (nearest(memory.marks(frame), size) == 0) & ~grow(self.mask(frame), 2)
        depth = nearest(memory.depth(frame), size)
        return Plate(memory.index.path[frame], invert(depth), resize(memory.image(frame), size), still)


def _whole_thing(memory: Memory, pick: Pick, segmenter: Segmenter) -> np.ndarray:
    """The thing under the picked points. A click may mean a part or the whole, so the largest likely guess is taken."""
    assert pick.points is not None
    guesses = sorted(segmenter.outline(memory.image(pick.frame), pick.points * memory.size), key=np.count_nonzero)
    return next((guess for guess in guesses[::-1] if guess.mean() < _LARGEST), guesses[0])


def _followed(memory: Memory, frames: range, pick: Pick) -> Iterator[np.ndarray]:
    """Carry a mask from frame to frame by optical flow. That of a moving thing is found afresh near each guess."""
    subtraction = Subtraction(memory)
    size, step = subtraction.size, _STEP * max(subtraction.size)
    guess = np.zeros(size[::-1], bool) if pick.region is None else resized_mask(pick.region, size)
    for u, v in () if pick.points is None else pick.points:
        guess[min(int(v * size[1]), size[1] - 1), min(int(u * size[0]), size[0] - 1)] = True
    marked = nearest(memory.marks(pick.frame), size) > 0
    moves = 2 * (guess & marked).sum() > guess.sum() or (pick.is_box and 5 * (guess & marked).sum() > guess.sum())
    share, before, own = guess.astype(np.float32), None, 0.0
    for frame in (frames[0], *frames):  # A first look at the picked frame tells the thing's size.
        view = subtraction.view(frame)
        gray, region = cv2.cvtColor(view.rgb, cv2.COLOR_RGB2GRAY), guess
        if before is not None:
            guess = (share := displaced(share, optical_flow(gray, before))) > 0.5
            region = grow(guess, step)
        elif pick.points is not None:
            region, guess = touching(marked, guess), grow(guess, 2)
        alone = touching(~view.valid, grow(guess, step))
        if moves and before is not None and alone.sum() < _ALONE * guess.sum():
            region, guess = region | alone, guess | alone
        if moves and guess.any():
            found = subtraction.moving_thing(frame, guess, region, own or _own_depth(view, guess))
            if found.any() or frame != pick.frame:
                guess = found
            elif before is not None:  # The pick was marked as moving, but it is part of the still background.
                moves = False
            share = guess.astype(np.float32)
        if pick.points is not None and not moves:
            raise InputError(f"Nothing moves at that point of frame {frame}. Give a box or a mask, or use a segmenter.")
        if not guess.any():
            return
        if before is not None:
            yield resize(guess.astype(np.float32), memory.size) > 0.25
        before, own = gray, _own_depth(view, guess)


def _own_depth(view: Plate, mask: np.ndarray) -> float:
    """The inverse depth of the thing under a mask. Its rim shows what is behind it, so the nearer half counts."""
    return float(np.quantile(view.inverse_depth[mask], 0.75))


def _attached(subtraction: Subtraction, on_frame: Callable[[int], None]) -> Iterator[tuple[int, np.ndarray]]:
    """For each frame that has any, the mask of the things that go with the masked one, at the working size."""
    beside = {}
    for frame in range(len(subtraction.memory)):
        on_frame(frame)
        if (mask := subtraction.mask(frame)).any():
            away, size = distance_to(mask), np.sqrt(mask.sum())
            within, close = (away > 1) & (away <= _REACH * size), away <= 1 + _GAP * size
            other, shadow = (touching(_closed(part) & within, close) for part in subtraction.passing(frame))
            extra = shadow | other & ~_larger_than(other, _CARRIED * mask.sum())
            beside[frame] = cv2.warpAffine(extra * np.float32(1), _to_grid(mask), (_CELLS, _CELLS)) > 0
    usual, size_in_cells = np.mean(list(beside.values()), axis=0) > _MOSTLY, _CELLS / (2 * _REACH)
    if not (usual := _larger_than(usual, _LEAST_ATTACHED * size_in_cells**2)).any():
        return
    expected = grow(usual, _GAP * size_in_cells)
    for frame in beside:
        # One frame may miss a shadow, which would then be filled into all the others. Its neighbours make up for that.
        near = [touching(beside[other], expected) for other in range(frame - 2, frame + 3) if other in beside]
        to_grid, size = _to_grid(subtraction.mask(frame)), subtraction.size
        kept = cv2.warpAffine(np.any(near, axis=0) * np.float32(1), to_grid, size, flags=cv2.WARP_INVERSE_MAP) > 0
        yield frame, resized_mask(grow(kept, 2), subtraction.memory.size)


def _to_grid(mask: np.ndarray) -> np.ndarray:
    """The affine map from a picture to a grid that is centred on a mask and scaled to its size."""
    scale, (row, column) = _CELLS / (2 * _REACH * np.sqrt(mask.sum())), np.mean(np.nonzero(mask), axis=1)
    return np.array([[scale, 0, _CELLS / 2 - scale * column], [0, scale, _CELLS / 2 - scale * row]])


def _larger_than(mask: np.ndarray, area: float) -> np.ndarray:
    """The connected parts of a mask that have more than this many pixels."""
    labels = cv2.connectedComponents(mask.astype(np.uint8))[1]
    return (np.bincount(labels.ravel()) > area).take(labels.astype(int)) & mask


def _closed(mask: np.ndarray) -> np.ndarray:
    """A mask without specks, and with the gaps closed where a thing happens to have the background's colour."""
    solid = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8)).view(bool)
    return distance_to(~grow(solid, 3)) > 3

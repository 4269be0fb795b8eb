"""Finding a thing's mask in every frame, from the user's pick in one, with its shadow and what it carries."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ..edits.background import FrameView
from ..errors import InputError
from ..media.filters import (
    displaced,
    grow,
    nearest,
    optical_flow,
    resized_mask,
    touching,
)
from ..media.images import as_mask, is_one_mask, resize
from ..store.timeline import as_named, shots, video_frames
from ..tracking.segmenter import Segmenter
from .banks import Memory
from .subtraction import Subtraction, attached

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
    for frame, extra in attached(subtraction, lambda done: on_progress(len(memory) + done, total)):
        result[frame] |= np.packbits(extra)
    return result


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


def _own_depth(view: FrameView, mask: np.ndarray) -> float:
    """The inverse depth of the thing under a mask. Its rim shows what is behind it, so the nearer half counts."""
    return float(np.quantile(view.inverse_depth[mask], 0.75))

"""Video Depth Anything's overlapping windows: which frames each one holds, and how their outputs join."""

from collections.abc import Callable, Sequence

import numpy as np

from .head import WINDOW

STRIDE = 22
CARRIED_SLOTS = (0, 12, *range(24, WINDOW))
"""The slots of a window that open the next one: two anchors for the scale, then eight frames to cross-fade."""
_ANCHORS = 2
_FADE = np.linspace(0, 1, len(CARRIED_SLOTS) - _ANCHORS)

RunWindow = Callable[[Sequence[int], Sequence[int]], np.ndarray]
"""A function that runs one window, given the frame in each slot, and gives the output of the slots asked for."""


def predict_in_windows(run: RunWindow, shape: tuple[int, int, int], metric: bool) -> np.ndarray:
    """Compute the official T×H×W result, skipping the windows and outputs that have no part in it."""
    count = shape[0]
    result = np.zeros(shape, np.float32)
    frames: list[int] = []
    anchors: list[np.ndarray] = []
    starts = [0, *range(STRIDE, count - _ANCHORS - 1, STRIDE)]
    for start in starts:
        carried = [frames[slot] for slot in CARRIED_SLOTS] if start else []
        frames = carried + [min(start + slot, count - 1) for slot in range(len(carried), WINDOW)]
        shown = range(_ANCHORS + 1 if start else 0, min(WINDOW, count - start))
        slots = [*range(_ANCHORS if start and not metric else 0), *shown]
        outputs = dict(zip(slots, run(frames, slots), strict=True))
        if not metric and start:
            outputs = _aligned(outputs, anchors)
        if not metric and start != starts[-1]:
            anchors = [anchors[0] if start else outputs[0], outputs[CARRIED_SLOTS[1]]]
        for slot in shown:
            share = _FADE[slot - _ANCHORS] if slot < len(carried) else 1.0
            result[start + slot] += share * (outputs[slot] - result[start + slot])
    return result


def _aligned(outputs: dict[int, np.ndarray], anchors: list[np.ndarray]) -> dict[int, np.ndarray]:
    """Scale and shift relative depth by least squares, so that the anchor frames agree with their earlier output."""
    new, old = np.array([outputs[slot] for slot in range(_ANCHORS)], float), np.array(anchors, float)
    if new.var() == 0:
        return outputs
    scale = float(np.mean((new - new.mean()) * old) / new.var())
    shift = float(old.mean() - scale * new.mean())
    return {slot: np.maximum(output * scale + shift, 0) for slot, output in outputs.items()}

"""Finding what moves in a generated chunk."""

import numpy as np

from ..camera import CameraPath
from ..media.filters import nearest
from ..memory import Memory
from ..memory.moving import LASTS, ROAMS
from ..store.records import Frames
from ..tracking.motion import Still, find_moving

_LOOK_BACK = 16


def mark_chunk(memory: Memory, frames: np.ndarray, depth: np.ndarray, path: CameraPath, sure: np.ndarray) -> np.ndarray:
    """T×H×W marks. The first are of the current view, of which the chunk may show that something in it moves."""
    marks = np.zeros(depth.shape, np.uint8)
    if sure[1:].any():
        lead = memory.lead_in(_LOOK_BACK)

        def still(frame: int) -> Still:
            if (at := frame - lead) < 0:
                return Still.of(memory.image(at - 1), memory.depth(at - 1), memory.index.path[at - 1])
            return Still.of(frames[at], depth[at], path[at])

        found = find_moving(still, np.append(memory.index.measured[-lead - 1 : -1], sure), lead)
        marks[:] = [nearest(mask * ROAMS, memory.size) for mask in found]
    for edit in memory.edits:
        if edit.frame == len(memory) - 1 and edit.scope == "local":
            marks[0] *= ~edit.mask  # If the model let the edit fade, memory must not.
    start = memory.records[0]
    assert isinstance(start, Frames)
    for one in map(memory.marked, {len(start) - 1, len(memory) - 1}):
        if (one.marks & LASTS).any():
            for frame in range(1, len(frames)):
                marks[frame] |= one.lasting_in(depth[frame], path[frame])
    return marks

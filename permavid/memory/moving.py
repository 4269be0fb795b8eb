"""Marks on a frame's pixels for what moves. Marked pixels stay in the video, but are no memory of their place."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from ..camera import CameraPath
from ..geometry.projection import between, cells_of, invert, pixels, project, typical_inverse_depth
from ..geometry.visibility import depth_test
from ..media.filters import Size, distance_to, grid, nearest, square
from ..media.images import size_of

ROAMS = np.uint8(1)
"""The mark of a thing that was seen to move, and so needs room to go on in the next chunk."""
LASTS = np.uint8(2)
"""The mark of a user or a segmenter. It stays on its surface in later frames, as it should on water."""
_CELLS = 25_000
"""The resolution at which marks are carried from one frame to another."""
_PACE = 0.015
"""The share of the picture's longer side by which a roaming thing's room grows in each frame."""
_MOST_ROOM = 0.12
"""The share at which it stops growing."""


def packed(marks: np.ndarray) -> np.ndarray:
    """Pack H×W marks into two rows of bits, as they are stored."""
    return np.packbits([(marks & ROAMS).ravel(), (marks & LASTS).ravel()], axis=1)


def unpacked(bits: np.ndarray, size: Size) -> np.ndarray:
    roams, lasts = np.unpackbits(bits, axis=1, count=size[0] * size[1]).reshape(2, size[1], size[0])
    return roams * ROAMS | lasts * LASTS


def stored(marks: Iterable[np.ndarray], name: str = "moving") -> dict[str, np.ndarray]:
    """Return some frames' marks as the array of a chunk file, by name. It is left out if nothing moves."""
    bits = np.array([packed(one) for one in marks])
    return {name: bits} if bits.any() else {}


@dataclass(frozen=True)
class Marked:
    """One frame's marks, with the depth and the camera that place them in the world."""

    marks: np.ndarray
    depth: np.ndarray
    view: CameraPath

    def lasting_in(self, depth: np.ndarray, view: CameraPath) -> np.ndarray:
        """Carry the lasting marks into another frame that has this depth."""
        size = grid(_CELLS, size_of(depth))
        theirs, ours = (invert(nearest(np.asarray(one, np.float32), size)) for one in (depth, self.depth))
        test = depth_test(between(view, self.view)[0], pixels(theirs), ours)
        carried = (nearest(self.marks, size).ravel()[test.cells] & LASTS) * test.on_surface()
        return nearest(carried.reshape(size[::-1]), size_of(depth))

    def room_along(self, path: CameraPath, size: Size) -> np.ndarray:
        """Return T×H×W masks of where the marked things may go, since remembered background there would erase them."""
        small, room = grid(_CELLS, size), np.zeros((len(path), size[1], size[0]), bool)
        marks, inverse_depth = nearest(self.marks, small).ravel(), invert(nearest(self.depth, small))
        points = pixels(np.where(inverse_depth > 0, inverse_depth, typical_inverse_depth(inverse_depth)))[:, marks > 0]
        roams = marks[marks > 0] & ROAMS > 0
        most = min(_MOST_ROOM * max(small), np.sqrt(roams.sum()) / 2)
        for frame, move in enumerate(between(self.view, path)):
            cells, inside = cells_of(*project(move, points)[:2], small)
            hit = np.zeros((2, small[0] * small[1]), bool)
            hit[0, cells[inside]], hit[1, cells[inside & roams]] = True, True
            marked, roaming = hit.reshape(2, small[1], small[0])
            marked = cv2.morphologyEx(marked.view(np.uint8), cv2.MORPH_CLOSE, square(2))
            marked[distance_to(roaming) <= min(frame * _PACE * max(small), most)] = 1
            room[frame] = nearest(marked, size)
        return room

"""Marks on a frame's pixels for what moves. Marked pixels stay in the video, but are no memory of their place."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from ..camera import CameraPath
from ..geometry.projection import cells_of, invert, pixels, project, projections, typical_inverse_depth
from ..media.filters import Size, distance_to, grid, nearest, square
from ..media.images import size_of

ROAMS, LASTS = np.uint8(1), np.uint8(2)
"""A thing that roams needs room to go on. A mark that lasts stays on its surface in later frames, as on water."""
_CELLS = 25_000
_SAME_SURFACE = 0.2
_PACE, _MOST_ROOM = 0.015, 0.12
"""Shares of the picture's longer side: how much more room a roaming thing gets in each frame, and in all."""


def packed(marks: np.ndarray) -> np.ndarray:
    """H×W marks, as they are stored."""
    return np.packbits([(marks & ROAMS).ravel(), (marks & LASTS).ravel()], axis=1)


def unpacked(bits: np.ndarray, size: Size) -> np.ndarray:
    roams, lasts = np.unpackbits(bits, axis=1, count=size[0] * size[1]).reshape(2, size[1], size[0])
    return roams * ROAMS | lasts * LASTS


def stored(marks: Iterable[np.ndarray], name: str = "moving") -> dict[str, np.ndarray]:
    """The array for a segment's file, unless nothing moves."""
    bits = np.array([packed(one) for one in marks])
    return {name: bits} if bits.any() else {}


@dataclass(frozen=True)
class Marked:
    marks: np.ndarray
    depth: np.ndarray
    view: CameraPath

    def lasting_in(self, depth: np.ndarray, view: CameraPath) -> np.ndarray:
        """The lasting marks, in another frame that has this depth."""
        size = grid(_CELLS, size_of(depth))
        theirs, ours = (invert(nearest(np.asarray(one, np.float32), size)) for one in (depth, self.depth))
        u, v, inverse_depth = project(projections(self.view)[0] @ np.linalg.inv(projections(view)[0]), pixels(theirs))
        cells, inside = cells_of(u, v, size)
        there = ours.ravel()[cells]
        same = (np.abs(there - inverse_depth) <= _SAME_SURFACE * there + 1e-3) | (there == 0) | (inverse_depth == 0)
        carried = (nearest(self.marks, size).ravel()[cells] & LASTS) * (inside & same)
        return nearest(carried.reshape(size[::-1]), size_of(depth))

    def room_along(self, path: CameraPath, size: Size) -> np.ndarray:
        """T×H×W: where the marked things may be in the frames to come. Remembered background there would erase them."""
        small, room = grid(_CELLS, size), np.zeros((len(path), size[1], size[0]), bool)
        marks, inverse_depth = nearest(self.marks, small).ravel(), invert(nearest(self.depth, small))
        points = pixels(np.where(inverse_depth > 0, inverse_depth, typical_inverse_depth(inverse_depth)))[:, marks > 0]
        roams = marks[marks > 0] & ROAMS > 0
        most = min(_MOST_ROOM * max(small), np.sqrt(roams.sum()) / 2)
        for frame, move in enumerate(projections(path) @ np.linalg.inv(projections(self.view)[0])):
            cells, inside = cells_of(*project(move, points)[:2], small)
            hit = np.zeros((2, small[0] * small[1]), bool)
            hit[0, cells[inside]], hit[1, cells[inside & roams]] = True, True
            marked, roaming = hit.reshape(2, small[1], small[0])
            marked = cv2.morphologyEx(marked.view(np.uint8), cv2.MORPH_CLOSE, square(2))
            marked[distance_to(roaming) <= min(frame * _PACE * max(small), most)] = 1
            room[frame] = nearest(marked, size)
        return room

"""Warping stored frames into one new view.

A coarse forward splat of a frame's depth proposes a distance for each new pixel. The pixel then looks itself up in the
frame, and is kept only if the surface found there projects back onto it. Looking up leaves no cracks, and the check
leaves no smears across depth edges.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from .geometry import TYPICAL_NEARNESS, Size, cells_of, fill_holes, nearest, pixels, project, square, z_buffer

_TOLERANCE = 1.25
"""Pixels by which a surface may miss the pixel that looked it up."""
_EDGE = 1.1
"""The ratio of nearness between neighbours that makes a depth edge."""
_IN_FRONT = 1.12
"""A later frame's surface replaces an earlier one's only when it is this much nearer."""
_OPAQUE = np.uint32(0xFF00_0000)
_SAME_PLACE = 2.0
"""Pixels of parallax at one metre."""
_ROW = 256
_BLOCK = 65_536
"""Pixels looked up at a time, so that the arrays stay in the processor's cache."""


@dataclass(frozen=True)
class Source:
    """A frame made ready for warping."""

    projection: np.ndarray
    rgba: np.ndarray
    """Opaque where the colour is valid."""
    nearness: np.ndarray
    """Negative where it is guessed, and 0 where an edit erased the surface."""
    doubt: np.ndarray
    """How far nearness may be off. It counts only once it would move the pixel."""
    points: np.ndarray

    @classmethod
    def of(
        cls, projection: np.ndarray, rgba: np.ndarray, nearness: np.ndarray, erased: np.ndarray | None = None
    ) -> Source:
        measured = nearness > 0
        filled = fill_holes(nearness, measured, TYPICAL_NEARNESS)
        beside = cv2.dilate(filled, square(1))
        doubt = (beside - filled) * (beside > _EDGE * filled)  # the far side of an edge has the near side's colour
        np.copyto(doubt, filled, where=~measured)
        if erased is not None:
            filled[erased] = 0
        height, width = nearness.shape
        stride = _cell((width, height)) // 2
        points = pixels(nearest(filled, (width // stride, height // stride)))
        np.negative(filled, out=filled, where=~measured)
        return cls(projection, rgba, filled, doubt, points if erased is None else points[:, points[3] > 0])


class Canvas:
    """One new view, painted from sources in order of preference. Its arrays are flat."""

    def __init__(self, projection: np.ndarray, size: Size) -> None:
        self.projection, self.size = projection, size
        count = size[0] * size[1]
        self.colour, self.guessed_colour = np.zeros((2, count), np.uint32)
        """Packed RGBA. Guesses are surfaces whose place is in doubt."""
        self.nearness, self.guessed_nearness = np.zeros((2, count), np.float32)
        """Negative for a surface without measured depth that is in place all the same, for want of parallax."""
        self._limit = np.zeros(count, np.float32)
        """The nearness that a later source must beat."""
        self._witnesses: list[tuple[Source, np.ndarray]] = []
        """Earlier sources whose empty space is still empty, and the matrices from this view's pixels to theirs."""

    def paint(self, source: Source, hidden_behind: np.ndarray | None = None) -> None:
        """Add a source. Its surfaces that are farther than the nearness `hidden_behind` are only guesses."""
        move = self.projection @ np.linalg.inv(source.projection)
        smooth, near, far = _proposals(source, move, self.size)
        width, height = self.size
        to_pixels = np.array([[width, 0, -0.5, 0], [0, height, -0.5, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
        move = to_pixels @ move @ np.linalg.inv(to_pixels)
        at = np.flatnonzero(near > self._limit)
        edges = np.flatnonzero((near > _EDGE * far) & (near > self._limit))
        for proposal, where in ((smooth, at), (near, edges), (far, edges)):
            if proposal is not smooth:
                where = where[proposal.take(where) > self._limit.take(where)]
            for start in range(0, len(where), _BLOCK):
                block = where[start : start + _BLOCK]
                self._look_up(source, move, block, proposal.take(block), hidden_behind)
        if hidden_behind is None:
            self._witnesses.append((source, np.linalg.inv(move)))

    def _look_up(
        self,
        source: Source,
        move: np.ndarray,
        at: np.ndarray,
        nearness: np.ndarray,
        hidden_behind: np.ndarray | None,
        tried: tuple[np.ndarray, np.ndarray] | None = None,
        retries: int = 2,
    ) -> None:
        """Look pixels up at a proposed nearness, and again where it was off. `tried` is the last try, with errors."""
        row = (at // self.size[0]).astype(np.float32)
        column = at.astype(np.float32) - row * self.size[0]
        x, y, ahead = _in_source(np.linalg.inv(move), column, row, nearness)
        stored = cv2.remap(source.nearness, x, y, cv2.INTER_NEAREST).ravel()[: len(at)]
        if tried is not None:  # A magnified slope shows the steps between the stored pixels.
            between = cv2.remap(source.nearness, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            between = between.ravel()[: len(at)]
            np.copyto(stored, between, where=np.abs(between - stored) < (_EDGE - 1) / 2 * stored)

        shift_x, shift_y, shift_z = move[:3, 3].tolist()
        parallax = np.sqrt((shift_x - column * shift_z) ** 2 + (shift_y - row * shift_z) ** 2)
        error = np.abs(stored) * ahead - nearness
        found = (nearness + error) / np.maximum(1 + shift_z * error, 1e-3)
        exists = (stored != 0) & (ahead > 1e-6)
        lands = exists & ((np.abs(error) * parallax < _TOLERANCE) | (np.abs(error) < 0.015 * nearness))

        doubt = cv2.remap(source.doubt, x, y, cv2.INTER_NEAREST).ravel()[: len(at)]
        sure = lands & (doubt * parallax < _TOLERANCE)
        if hidden_behind is not None:
            sure &= found > hidden_behind.ravel().take(at)
        colour = cv2.remap(source.rgba, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        colour = colour.view(np.uint32).ravel()[: len(at)]
        self._keep(at[sure], colour[sure], np.copysign(found, stored)[sure], parallax[sure])
        guess = np.flatnonzero(lands & ~sure)
        guess = guess[self.guessed_colour.take(at[guess]) < _OPAQUE]
        self.guessed_colour[at[guess]] = colour[guess]
        self.guessed_nearness[at[guess]] = np.copysign(found[guess], stored[guess])

        again = np.flatnonzero(exists & ~lands)
        if retries and len(again):
            last = nearness[again], error[again]
            better = found[again] if tried is None else _secant(tried[0][again], tried[1][again], *last)
            self._look_up(source, move, at[again], better, hidden_behind, last, retries - 1)

    def _keep(self, at: np.ndarray, colour: np.ndarray, signed: np.ndarray, parallax: np.ndarray) -> None:
        nearness, coloured = np.abs(signed), colour >= _OPAQUE
        limit = self._limit.take(at)
        wins = nearness > np.where(coloured, limit, np.maximum(limit, self.nearness.take(at) * _IN_FRONT))
        contested = np.flatnonzero(wins & (self.colour.take(at) >= _OPAQUE))
        if len(contested):
            wins[contested] = ~self._seen_through(at[contested], nearness[contested])
        if not wins.all():
            at, colour, signed, parallax, nearness, coloured = (
                values[wins] for values in (at, colour, signed, parallax, nearness, coloured)
            )
        self.colour[at], self.nearness[at] = colour, signed
        limit = nearness * np.where(coloured, np.float32(_IN_FRONT), np.float32(1 / _IN_FRONT))
        # A frame taken from this very place would have seen anything that stood in front.
        self._limit[at] = np.where(coloured & (parallax < _SAME_PLACE), np.float32(np.inf), limit)

    def _seen_through(self, at: np.ndarray, nearness: np.ndarray) -> np.ndarray:
        """Points that an earlier source saw past. They are errors of depth, and would float in front of its picture."""
        row, column = np.array(np.divmod(at, self.size[0]), np.float32)
        empty = np.zeros(len(at), bool)
        for source, back in self._witnesses:
            x, y, ahead = _in_source(back, column, row, nearness)
            maps = source.nearness, source.doubt
            stored, doubt = (cv2.remap(one, x, y, cv2.INTER_NEAREST).ravel()[: len(at)] for one in maps)
            empty |= (stored > 0) & ((stored + doubt) * ahead * _EDGE < nearness)
        return empty

    @property
    def complete(self) -> bool:
        """Whether no later source could change anything."""
        return bool(np.isinf(self._limit).all())

    def layers(self) -> tuple[Layer, Layer]:
        """What is known, with hairline gaps closed by guesses, and all the guesses."""
        known = Layer.unpack(self.colour, self.nearness, self.size)
        guessed = Layer.unpack(self.guessed_colour, self.guessed_nearness, self.size)
        for ours, theirs, there, fit in (
            (known.rgb, guessed.rgb, known.coloured, guessed.coloured),
            (known.nearness, guessed.nearness, known.nearness > 0, guessed.nearness > 0),
        ):
            gaps = cv2.morphologyEx(there.view(np.uint8), cv2.MORPH_CLOSE, square(1)).view(bool) & fit & ~there
            cv2.copyTo(theirs, gaps.view(np.uint8), ours)
            there |= gaps
        return known, guessed


@dataclass(frozen=True)
class Layer:
    rgb: np.ndarray
    """H×W×3, black where not `coloured`."""
    coloured: np.ndarray
    nearness: np.ndarray
    """H×W, 0 where not measured."""

    @classmethod
    def unpack(cls, colour: np.ndarray, nearness: np.ndarray, size: Size) -> Layer:
        shape = size[::-1]
        coloured = colour >= _OPAQUE
        rgb = cv2.cvtColor((colour * coloured).view(np.uint8).reshape(*shape, 4), cv2.COLOR_RGBA2RGB)
        return cls(rgb, coloured.reshape(shape), np.maximum(nearness, 0).reshape(shape))


def depth_between(neighbours: list[tuple[np.ndarray, np.ndarray]], projection: np.ndarray) -> np.ndarray:
    """Nearness in a view, from the projection and nearness of frames close to it."""
    height, width = neighbours[0][1].shape
    canvas = Canvas(projection, (width, height))
    blank = np.full((height, width, 4), 255, np.uint8)
    for camera, nearness in neighbours:
        canvas.paint(Source.of(camera, blank, nearness))
    known, guessed = canvas.layers()
    return np.where(known.nearness > 0, known.nearness, guessed.nearness)


def _in_source(
    back: np.ndarray, column: np.ndarray, row: np.ndarray, nearness: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where points of the view lie in a source, as maps, and their depth there over their depth in the view."""
    x, y, ahead = (a * column + b * row + c + d * nearness for a, b, c, d in back[:3].tolist())
    np.maximum(ahead, 1e-6, out=ahead)
    return _as_map(x / ahead), _as_map(y / ahead), ahead


def _secant(first: np.ndarray, first_error: np.ndarray, second: np.ndarray, second_error: np.ndarray) -> np.ndarray:
    """The nearness at which the error vanishes. On a plane the error is linear in it, so this is exact."""
    change = first_error - second_error
    step = np.divide(second_error * (second - first), change, out=np.zeros_like(change), where=change != 0)
    return np.clip(second + step, second / 4, second * 4)


def _cell(size: Size) -> int:
    """The side, in pixels, of the cells into which depth is splatted."""
    return 2 if max(size) <= 416 else 4


def _proposals(source: Source, move: np.ndarray, size: Size) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pixel, flat: the splatted nearness, and the greatest and least around it. 0 far from any surface."""
    coarse = max(1, size[0] // _cell(size)), max(1, size[1] // _cell(size))
    u, v, nearness = project(move, source.points)
    cell, inside = cells_of(u, v, coarse)
    nearness *= inside
    splat = z_buffer(cell, nearness, coarse)
    approach = (nearness / source.points[3]).max(initial=0)
    zoom = np.linalg.norm(move[:2, :2], 2) * approach
    kernel = square(int(np.clip(np.ceil(zoom / 3), 1, 12)))
    near = cv2.dilate(splat, kernel)
    splat = np.where(splat > 0, splat, near)
    if approach > 1.5:  # The ground ahead stretches with the square of the approach.
        splat = np.where(splat > 0, splat, cv2.dilate(splat, square(int(min(zoom * approach / 4, 40)))))
        near = np.maximum(near, splat)
    far = np.minimum(cv2.erode(np.where(splat > 0, splat, np.inf), kernel), near)
    enlarged = cv2.resize(cv2.dilate(splat, square(1)) * (splat == 0) + splat, size)
    return enlarged.ravel(), nearest(near, size).ravel(), nearest(far, size).ravel()


def _as_map(values: np.ndarray) -> np.ndarray:
    """Coordinates in rows that `cv2.remap` takes."""
    padded = np.zeros(-(-len(values) // _ROW) * _ROW, np.float32)
    np.clip(values, -2, 32_000, out=padded[: len(values)])
    return padded.reshape(-1, _ROW)

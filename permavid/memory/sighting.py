"""What some stored frames say of the points of a new view.

A point is a pixel with an inverse depth. Projected into a frame, it meets the frame's own surface in one of three
ways: they
agree, so the frame shows the point; the surface is nearer, and hides it; or the surface is farther, so the frame saw
through the point, and there is nothing there. Arrays hold one row for each frame.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import cv2
import numpy as np

from .source import Source

KNOWN, SURE = 2, 3
"""Levels of a pixel's colour. At 1 it rests on a guess at the depth, and at 0 there is none."""
_SAME_DEPTH = 0.04
"""The share by which two measurements of one surface may differ."""
_SAME_PIXEL = 1.25
"""Pixels. An error of depth that moves a point by less does no harm."""
_SURE_DEPTH = 0.15
"""The share by which a filled hole's depth may be off, and still count as known."""
_STEP = 0.15
"""The share by which inverse depth may change within one pixel beside an edge, as on far ground."""
_CROWDING = 1.12
"""The ratio by which a neighbour must be nearer to be another thing."""
_BLUR, _HARMLESS, _USELESS = 1 / 200, 2, 4
"""A share of the picture's width, and how many of them a doubt of depth may move a colour that is sure, or known."""
_SHARP, BLURRED = 1.25, 2.0
"""Magnifications between which colour loses its precedence, and beyond which it is not kept."""
_ROW = 256


@dataclass(frozen=True)
class Witness:
    """A source, with its standing in one view."""

    source: Source
    rank: int
    """Lower ranks cover higher ones where they are good. Frames of one rank are blended."""
    closeness: float
    strength: float = 1.0
    """How much of its precedence it has. 0 for a frame whose pose is unsure, which only fills what no other shows."""
    hidden_behind: np.ndarray | None = None
    """h×w over the view: the inverse depth of a thing that was added since this frame, or 0."""
    edited: bool = False
    """Whether this frame shows an added thing that is in view. It then decides on edges."""


class Panel:
    """The witnesses of one view."""

    def __init__(self, witnesses: Sequence[Witness], pose: np.ndarray, lens: np.ndarray) -> None:
        self.witnesses, self.sources = witnesses, [witness.source for witness in witnesses]
        self.to_view = np.array([lens @ np.linalg.solve(pose, source.to_world) for source in self.sources])
        self._back = np.linalg.inv(self.to_view)[:, :3].astype(np.float32)
        self._shift = self.to_view[:, :3, 3:].astype(np.float32)
        self._strengths = np.array([witness.strength for witness in witnesses], np.float32)[:, None]
        self.closeness = np.array([witness.closeness for witness in witnesses], np.float32)[:, None]
        self._zoom = np.array([lens[0, 0] / source.focal for source in self.sources], np.float32)[:, None]
        self._coloured = np.array([source.rgba is not None for source in self.sources])[:, None]
        # 1 - q·c is the view's distance from a surface's plane, as a share of the frame's. Below 0 it is behind it.
        centres = (np.linalg.solve(source.pose, pose[:, 3])[:3] for source in self.sources)
        self._sides = [
            cv2.transform(one.planes, np.append(-centre, 1)[None])
            for one, centre in zip(self.sources, centres, strict=True)
        ]
        self.height, self.width = self.sources[0].inverse_depth.shape

    def sight(self, points: np.ndarray) -> Sighting:
        """`points` are 4×P. Each stands for a whole cell, which must lie clear of any edge to be shown."""
        inverse_depth, (places, ahead) = points[3], _projected(self._back, points)
        stored, (near, far, doubt, feather), side, smooth = self._read(places)
        near, far, doubt, surface = near * ahead, far * ahead, doubt * ahead, np.abs(stored) * ahead
        parallax = _parallax(self._shift, points)
        slack = np.maximum(_SAME_DEPTH * inverse_depth + doubt, _SAME_PIXEL / parallax)
        seen = (stored != 0) & (ahead > 1e-6) & (inverse_depth > 0)
        saw_through = seen & (near + slack < inverse_depth)
        agrees = seen & ~saw_through & (far - slack < inverse_depth) & ((side > 0) | ~smooth)

        # Beside a nearer thing, a pixel may have that thing's colour: depth edges never lie just on colour edges.
        crowded = np.maximum(near - _CROWDING * inverse_depth, 0) * parallax * ~smooth
        shows = agrees & self._coloured & (stored > 0) & (feather > 0) & (crowded < _SAME_PIXEL)
        shows &= smooth | (np.abs(surface - inverse_depth) < slack)
        blur = doubt * parallax / (_BLUR * self.width)
        # The frame's pixels grow by `ahead` one way. The other way they grow more on a surface that turns towards us.
        magnified = self._zoom * ahead * np.sqrt(np.maximum(ahead * np.abs(side), 1))
        sharpness = ((BLURRED - magnified) / (BLURRED - _SHARP)).clip(0, 1)
        known = shows & (blur < _USELESS)
        for row, witness in enumerate(self.witnesses):
            if witness.hidden_behind is not None:
                added = self._hidden(witness.hidden_behind, points)
                saw_through[row] &= added == 0
                for flags in (known, agrees, shows):
                    flags[row] &= np.minimum(inverse_depth, surface[row]) > added
        sure = known & (blur < _HARMLESS) & (sharpness > 0) & (self._strengths > 0)
        placed = agrees & (doubt <= _SURE_DEPTH * inverse_depth)
        return Sighting(places, agrees, saw_through, placed, known, sure, feather / (1 + blur**2) * shows, sharpness)

    def glimpse(self, row: int, points: np.ndarray) -> Glimpse:
        """What one frame says of single pixels."""
        witness, source, inverse_depth = self.witnesses[row], self.sources[row], points[3]
        places, ahead = _projected(self._back[row], points)
        stored = sample(source.inverse_depth, places, border=cv2.BORDER_CONSTANT)
        near, far, doubt, _ = sample(source.around, cells := self._cells(places)).T
        surface, doubt, parallax = np.abs(stored) * ahead, doubt * ahead, _parallax(self._shift[row], points)
        slope = np.minimum((near - far) * ahead / 2, (sample(source.smooth, cells) + np.float32(_STEP)) * surface)
        slack = np.maximum(_SAME_DEPTH * inverse_depth + doubt, _SAME_PIXEL / parallax) + slope
        agrees = (surface > 0) & (inverse_depth > 0) & (np.abs(surface - inverse_depth) < slack)
        shows, blur = agrees & (stored > 0) & self._coloured[row], doubt * parallax / (_BLUR * self.width)
        if witness.hidden_behind is not None:
            agrees &= np.minimum(inverse_depth, surface) > self._hidden(witness.hidden_behind, points)
        known = shows & agrees & (blur < _USELESS)
        sure = known & (blur < _HARMLESS) & (ahead < BLURRED / self._zoom[row]) & (witness.strength > 0)
        level = (shows & agrees).view(np.uint8) + known.view(np.uint8) + sure.view(np.uint8)
        return Glimpse(places, surface, agrees & (doubt <= _SURE_DEPTH * inverse_depth), level)

    def _hidden(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        scale = np.divide(values.shape[::-1], (self.width, self.height), dtype=np.float32)[:, None]
        return sample(values, (points[:2] + 0.5) * scale - 0.5)

    def _cells(self, places: np.ndarray) -> np.ndarray:
        scale = np.divide(self._sides[0].shape[::-1], (self.width, self.height), dtype=np.float32)[:, None]
        return places * scale + (scale - 1) / 2

    def _read(self, places: np.ndarray) -> tuple[np.ndarray, ...]:
        stored, side = np.empty((2, len(places), places.shape[2]), np.float32)
        around, cells = np.empty((4, *side.shape), np.float32), self._cells(places)
        for row, source in enumerate(self.sources):
            stored[row] = sample(source.inverse_depth, places[row], border=cv2.BORDER_CONSTANT)
            around[:, row], side[row] = sample(source.around, cells[row]).T, sample(self._sides[row], cells[row])
        smooth = np.array([sample(source.smooth, at) for source, at in zip(self.sources, cells, strict=True)])
        return stored, around, side, smooth.view(bool)

    def colours(self, row: int, places: np.ndarray) -> np.ndarray:
        rgba = self.sources[row].rgba
        return np.zeros((places.shape[1], 4), np.uint8) if rgba is None else sample(rgba, places, cv2.INTER_LINEAR)

    def in_order(self) -> list[int]:
        """The rows, from the one whose colour comes first. A frame that has lost half its precedence comes last."""
        order = [
            (one.source.rgba is None, not one.edited, one.strength < 0.5, one.rank, -one.closeness)
            for one in self.witnesses
        ]
        return sorted(range(len(order)), key=order.__getitem__)

    def weights(self, sighting: Sighting) -> np.ndarray:
        """Each witness's share of each point's colour. They sum to 1, or to 0 where none shows the point.

        Rank covers rank like layers of paint, each as opaque as its frames are sharp and far from their borders.
        """
        within = sighting.quality * self.closeness * (sighting.sharpness + np.float32(0.05))
        within *= sighting.known + np.float32(1e-3)
        ranks, strengths = np.array([witness.rank for witness in self.witnesses]), self._strengths
        weights = within / (within.sum(axis=0) + np.float32(1e-30))
        if len(set(ranks.tolist())) == 1 and strengths.all():
            return weights
        cover = (
            (4 * sighting.quality / (sighting.quality.max(axis=0) + np.float32(1e-30))).clip(max=1)
            * sighting.sharpness
            * sighting.known
            * strengths
        )
        for rank in np.unique(ranks)[::-1]:
            rows = ranks == rank
            opacity, own = cover[rows].max(axis=0), within[rows] * strengths[rows]
            weights *= 1 - opacity
            weights[rows] += own * (opacity / (own.sum(axis=0) + np.float32(1e-30)))
        return weights


@dataclass(frozen=True)
class Sighting:
    places: np.ndarray
    """K×2×P: where each point lies in each frame."""
    agrees: np.ndarray
    saw_through: np.ndarray
    placed: np.ndarray
    """Where it agrees by a depth that is more than a guess."""
    known: np.ndarray
    """Where it has a colour that is more than a guess."""
    sure: np.ndarray
    """Where that colour is sharp and in place."""
    quality: np.ndarray
    """Above 0 where it has any colour."""
    sharpness: np.ndarray

    def keep(self, points: np.ndarray) -> None:
        """Show nothing of the other points."""
        for values in (self.agrees, self.placed, self.known, self.sure, self.quality):
            values *= points

    def put(self, points: np.ndarray | slice, other: Sighting) -> None:
        for field in fields(self):
            getattr(self, field.name)[..., points] = getattr(other, field.name)


@dataclass(frozen=True)
class Glimpse:
    places: np.ndarray
    surface: np.ndarray
    """The frame's own inverse depth there, as the view would have it."""
    placed: np.ndarray
    level: np.ndarray
    """Of its colour: 0, `GUESSED`, `KNOWN` or `SURE`."""


def _projected(back: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where points lie in frames, and their depth there over their depth in the view."""
    moved = back @ points
    return (moved[..., :2, :] / np.maximum(moved[..., 2:, :], 1e-6)).clip(-9, 32_000), moved[..., 2, :]


def _parallax(shift: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The pixels by which each point moves for an error of 1 in its inverse depth."""
    across, down, ahead = np.moveaxis(shift, -2, 0)
    return np.abs(across - points[0] * ahead) + np.abs(down - points[1] * ahead) + np.float32(1e-6)


def sample(
    values: np.ndarray, places: np.ndarray, how: int = cv2.INTER_NEAREST, border: int = cv2.BORDER_REPLICATE
) -> np.ndarray:
    """A picture's values at 2×P places, which are folded into the rows that `cv2.remap` takes."""
    count = places.shape[1]
    folded = np.empty((2, (count // _ROW + 1) * _ROW), np.float32)
    folded[:, :count], folded[:, count:] = places, 0
    x, y = folded.reshape(2, -1, _ROW)
    return cv2.remap(values, x, y, how, borderMode=border).reshape(-1, *values.shape[2:])[:count]

"""Painting one new view from several stored frames.

1. The frames' depth is splatted onto a coarse grid over the view. Each cell takes the nearest surface that more frames
   show than saw through, which drops the stray points of real depth.
2. Each frame is looked up through that one surface, so there are no cracks. Its exposure is matched to the others', and
   they are blended by weights that change smoothly, so there are no seams.
3. At depth edges and at the rims of holes, cells are too coarse. There each pixel is looked up for itself.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from ..camera import CameraPath
from ..media.filters import Size, square
from ..media.images import size_of
from .exposure import matching_gains
from .sighting import KNOWN, SURE, Panel, Sighting, Witness, sample
from .source import EDGE, Source, cell_side, pixel_lens

_LAYERS = 3
"""Surfaces that are tried in each cell, from the front."""
_SENIORITY = 3
"""How much more the frames of one rank have to say on a surface than those of the next."""
_GUESS = np.float32(0.1)
"""The say of a depth that is only filled in."""
_SLIGHT = 0.08
"""A frame with less of a cell than this share of the strongest one's is left out of it."""
_WHOLE = 64
"""A weight of 1, in the bytes that frames are multiplied by. It leaves room for a gain of 4."""
_DISPUTED = 15
"""Levels by which the frames may differ from their blend, on average, and its colour is still sure."""
_BEND = 0.03
"""The share of its inverse depth by which a cell may leave its neighbours' plane."""
_NOTHING = np.float32(1e6)
"""An inverse depth that no search for the farthest picks."""


@dataclass(frozen=True)
class Picture:
    rgb: np.ndarray
    """H×W×3, black where not `coloured`."""
    coloured: np.ndarray
    """Where some frame gave colour, if only by a guess at its depth."""
    known: np.ndarray
    sure: np.ndarray
    """Known colour that is sharp, in place and undisputed."""
    inverse_depth: np.ndarray
    """0 where unknown."""


def paint(witnesses: Sequence[Witness], view: CameraPath, size: Size, blend: bool = True) -> Picture:
    panel = Panel(witnesses, view.camera_to_world[0], pixel_lens(view.intrinsics[0], size))
    grid = _Grid.of(size)
    inverse_depth, sighting = _front_surface(panel, grid)
    weights = panel.weights(sighting)
    if not blend:
        weights *= np.arange(len(weights))[:, None] == weights.argmax(axis=0)
    weights = np.maximum(weights - _SLIGHT * weights.max(axis=0), 0)
    weights /= weights.sum(axis=0) + np.float32(1e-30)
    gains, disputed = _compared(panel, grid, sighting, weights)
    enough = [weights.any(axis=0), *((weights * flags).sum(axis=0) > 0.5 for flags in (sighting.known, sighting.sure))]
    levels = np.asarray(np.sum(enough, axis=0), np.uint8).reshape(grid.shape)
    placed = inverse_depth * sighting.placed.any(axis=0).reshape(grid.shape)
    rgba, level, depth = _blend(panel, grid, sighting, weights, gains), grid.repeated(levels), grid.enlarged(placed)

    near, far = (
        cv2.dilate(inverse_depth, square(1)),
        cv2.erode(np.where(inverse_depth > 0, inverse_depth, _NOTHING), square(1)),
    )
    edges = _edges(inverse_depth, near, far)
    rims = _beside(levels == 0) & _beside(_coloured(sighting, panel, grid)) | _beside(placed > 0) & _beside(placed == 0)
    rows, columns, cells = grid.pixels_of(rims | edges)
    if len(cells):
        at, sharp = rows * size[0] + columns, edges.ravel().take(cells)
        between = grid.between(np.where(inverse_depth > 0, inverse_depth, near), columns, rows)
        points = np.array([columns, rows, np.ones_like(rows), np.where(sharp, near.ravel().take(cells), between)], "f4")
        farther = np.minimum(far, near).ravel().take(cells) * sharp
        rgba.view(np.uint32).ravel()[at], level.ravel()[at], depth.ravel()[at] = _pixels(panel, points, farther, gains)
    sure = (level == SURE) & ~grid.repeated(disputed.view(np.uint8)).view(bool)
    return Picture(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), level > 0, level >= KNOWN, sure, depth)


@dataclass(frozen=True)
class _Grid:
    """Cells over a view, with a ring of them outside it, so that every pixel lies between cells' centres."""

    size: Size
    cell: int
    shape: tuple[int, int]
    centres: np.ndarray

    @staticmethod
    @lru_cache(4)
    def of(size: Size) -> _Grid:
        cell = cell_side(size)
        shape = -(-size[1] // cell) + 2, -(-size[0] // cell) + 2
        rows, columns = (np.indices(shape, np.float32).reshape(2, -1) - 0.5) * cell - 0.5
        return _Grid(size, cell, shape, np.stack([columns, rows, np.ones_like(rows)]))

    def points(self, inverse_depth: np.ndarray, cells: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.vstack([self.centres[:, cells], inverse_depth.ravel()])

    def pixels_of(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, the column and the cell of each pixel in the marked cells."""
        numbers = np.flatnonzero(cells).astype(np.int32)
        down, across = np.indices((self.cell, self.cell), np.int32).reshape(2, -1) - self.cell
        top, left = np.divmod(numbers[:, None], np.int32(self.shape[1]))
        rows, columns = (top * self.cell + down).ravel(), (left * self.cell + across).ravel()
        inside = np.flatnonzero((rows >= 0) & (rows < self.size[1]) & (columns >= 0) & (columns < self.size[0]))
        return rows.take(inside), columns.take(inside), numbers.take(inside // self.cell**2)

    def between(self, values: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The cells' values, interpolated at some pixels."""
        return sample(values, (np.array([columns, rows], np.float32) + 0.5) / self.cell + 0.5, cv2.INTER_LINEAR)

    def enlarged(self, values: np.ndarray, how: int = cv2.INTER_LINEAR) -> np.ndarray:
        whole = cv2.resize(values, None, fx=self.cell, fy=self.cell, interpolation=how)
        return np.ascontiguousarray(whole[self.cell :, self.cell :][: self.size[1], : self.size[0]])

    def repeated(self, values: np.ndarray) -> np.ndarray:
        return self.enlarged(values, cv2.INTER_NEAREST)


def _front_surface(panel: Panel, grid: _Grid) -> tuple[np.ndarray, Sighting]:
    both = [_splat(source, move, grid) for source, move in zip(panel.sources, panel.to_view, strict=True)]
    splats, beneath = (np.array(layer).reshape(len(both), -1) for layer in zip(*both, strict=True))
    ranks = np.unique([witness.rank for witness in panel.witnesses], return_inverse=True)[1]
    of_rank = np.bincount(ranks, panel.closeness[:, 0])[ranks]
    say = panel.closeness / (of_rank * float(_SENIORITY) ** ranks)[:, None].astype(np.float32)
    inverse_depth = np.zeros(splats.shape[1], np.float32)
    cells: np.ndarray | slice = slice(None)
    for layer in range(_LAYERS):
        front = splats.max(axis=0)
        share = (splats * EDGE > front) * say
        surface = (splats * share).sum(axis=0) / (share.sum(axis=0) + np.float32(1e-30))
        found = panel.sight(grid.points(surface, cells))
        stands = ((found.placed + _GUESS * found.agrees - found.saw_through) * say).sum(axis=0) > 0
        inverse_depth[cells] = surface * stands
        found.keep(stands)
        if layer == 0:
            sighting = found
        else:
            sighting.put(cells, found)
        again = np.flatnonzero(~stands & (front > 0))
        splats, beneath, front = splats[:, again], beneath[:, again], front[again]
        splats = np.where(splats * EDGE <= front, splats, beneath * (beneath * EDGE <= front))
        splats, beneath, again = (values[..., splats.any(axis=0)] for values in (splats, beneath, again))
        if not len(again):
            break
        cells = np.arange(len(inverse_depth))[cells][again]
    return inverse_depth.reshape(grid.shape), sighting


def _splat(source: Source, move: np.ndarray, grid: _Grid) -> tuple[np.ndarray, np.ndarray]:
    """The frame's inverse depth in each cell, with the gaps closed that magnifying opens; and what closing has
    covered."""
    height, width = grid.shape
    to_cells = np.array(
        [[1, 0, 0.5 + grid.cell, 0], [0, 1, 0.5 + grid.cell, 0], [0, 0, grid.cell, 0], [0, 0, 0, grid.cell]]
    )
    across, down, ahead, inverse_depth = (to_cells @ move).astype(np.float32) @ source.points
    inside = np.flatnonzero((across >= 0) & (across < width * ahead) & (down >= 0) & (down < height * ahead))
    splat, beneath = np.zeros((2, *grid.shape), np.float32)
    if len(inside):
        scale = 1 / ahead.take(inside)
        columns, rows = ((values.take(inside) * scale).astype(np.int32) for values in (across, down))
        np.maximum.at(
            splat.ravel(), np.minimum(rows * width + columns, splat.size - 1), inverse_depth.take(inside) * scale
        )
        approach = float(np.sort(scale[::16])[len(scale) // 17]) * grid.cell
        zoom = float(np.hypot(*move[:2, :2]).max()) * approach
        # The ground ahead stretches with the square of the approach.
        reach = square(int(np.clip(np.ceil(zoom * max(approach, 1) / 2), 1, 30)))
        closed = cv2.morphologyEx(splat, cv2.MORPH_CLOSE, reach)
        hit = splat * EDGE > closed
        total, count = (
            cv2.boxFilter(values, -1, reach.shape, normalize=False) for values in (splat * hit, hit.astype("f4"))
        )
        mean = total / np.maximum(count, 0.5)
        beneath[:] = cv2.dilate(splat * ~hit, square(1))
        splat = np.where(hit, splat, np.where(mean * EDGE > closed, mean, closed))
    return splat, beneath


def _edges(inverse_depth: np.ndarray, near: np.ndarray, far: np.ndarray) -> np.ndarray:
    """Cells that may hold two surfaces. A plane's inverse depth is linear, so only a bend counts, and no slant."""
    bend = np.abs(inverse_depth - cv2.blur(inverse_depth, (3, 3), borderType=cv2.BORDER_REPLICATE))
    return (near > EDGE * far) & (cv2.dilate(bend, square(1)) > _BEND * near)


def _beside(cells: np.ndarray) -> np.ndarray:
    return cv2.dilate(cells.view(np.uint8), square(1)).view(bool)


def _coloured(sighting: Sighting, panel: Panel, grid: _Grid) -> np.ndarray:
    """Cells of which some frame may show a part in colour."""
    rows = [row for row, source in enumerate(panel.sources) if source.rgba is not None]
    return np.max(sighting.agrees[rows], axis=0, initial=False).reshape(grid.shape)


def _compared(panel: Panel, grid: _Grid, sighting: Sighting, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's gains, and the cells in which the frames differ even so. Every second cell is looked at."""
    gains, used = np.ones((len(weights), 4), np.float32), np.flatnonzero((sighting.quality > 0).any(axis=1)).tolist()
    if len(used) < 2:
        return gains, np.zeros(grid.shape, bool)
    some = np.arange(weights.shape[1]).reshape(grid.shape)[::2, ::2]
    colours = np.array([panel.colours(row, sighting.places[row].take(some.ravel(), 1))[:, :3].T for row in used], "f4")
    weights = weights[used].take(some.ravel(), 1)
    gains[used, :3] = matching_gains(colours, sighting.known[used].take(some.ravel(), 1), weights, some.shape)
    colours *= gains[used, :3, None]
    off, say = np.abs(colours - (colours * weights[:, None]).sum(axis=0)).max(axis=1), np.sqrt(weights)
    spread = ((off * say).sum(axis=0) / (say.sum(axis=0) + 1e-9)).reshape(some.shape)
    return gains, cv2.resize(cv2.GaussianBlur(spread, (3, 3), 0), grid.shape[::-1]) > _DISPUTED


def _blend(panel: Panel, grid: _Grid, sighting: Sighting, weights: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Each frame is looked up only within the box of cells in which it has a share."""
    cell, so_far, given = grid.cell, np.float32(0), np.float32(0)
    total = np.zeros((grid.shape[0] * cell, grid.shape[1] * cell, 4), np.uint16)
    for source, weight, places, gain in zip(panel.sources, weights, sighting.places, gains, strict=True):
        # Running sums are rounded, and not the weights, so that the bytes still add up to a whole.
        so_far = so_far + weight * _WHOLE
        share, given = (np.rint(so_far) - given).reshape(grid.shape), np.rint(so_far)
        left, top, width, height = cv2.boundingRect(_beside(share > 0).view(np.uint8))
        if not width or source.rgba is None:
            continue
        box, size = np.s_[top : top + height, left : left + width], (width * cell, height * cell)
        x, y = (cv2.resize(values.reshape(grid.shape)[box], size) for values in places)
        colour = cv2.remap(source.rgba, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        factor = cv2.resize(cv2.merge([cv2.convertScaleAbs(share[box], alpha=one) for one in gain.tolist()]), size)
        there = total[top * cell :, left * cell :][: size[1], : size[0]]
        cv2.add(there, cv2.multiply(colour, factor, dtype=cv2.CV_16U), there)
    return cv2.convertScaleAbs(total[cell:, cell:][: grid.size[1], : grid.size[0]], alpha=1 / _WHOLE)


def _pixels(
    panel: Panel, points: np.ndarray, farther: np.ndarray, gains: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The colour, level and inverse depth of single pixels. Each lies on the nearer surface of its cell, or the
    `farther`.

    Frames don't agree to the pixel on where an edge is, so none are blended here: the first that is sure decides.
    """
    rgba, level = np.zeros(len(farther), np.uint32), np.zeros(len(farther), np.uint8)
    inverse_depth, left = np.zeros(len(farther), np.float32), np.arange(len(farther))
    for row in panel.in_order():
        some = left
        while len(some):
            these, so_far = points.take(some, axis=1), level.take(some)
            found = panel.glimpse(row, these)
            behind = (found.surface > 0) & (found.surface * EDGE < these[3]) & (farther.take(some) > 0) & (so_far == 0)
            if len(better := np.flatnonzero((found.level > so_far) & ~behind)):
                colours, at = panel.colours(row, found.places.take(better, axis=1)), some.take(better)
                rgba[at] = cv2.transform(colours[None], np.diag(gains[row])).view(np.uint32).ravel()
                level[at] = found.level.take(better)
            placed = np.flatnonzero(found.placed & ~behind & (inverse_depth.take(some) == 0))
            inverse_depth[some.take(placed)] = found.surface.take(placed)
            # In a corner or on a steep slope, a pixel lies between the two. Then the frame's own surface is tried.
            far = farther.take(some)
            between = (far > 0) & (found.surface > far) & (found.surface < these[3]) & (level.take(some) == 0)
            again = behind | (between & ~found.placed)
            some = some.compress(again)
            points[3, some], farther[some] = np.maximum(far, found.surface * ~behind).compress(again), 0
        left = left.compress(level.take(left) < SURE)
    return rgba, level, inverse_depth


def depth_between(neighbours: CameraPath, maps: Sequence[np.ndarray], view: CameraPath) -> np.ndarray:
    """Inverse depth in a view, from the inverse depth of frames close to it. What none of them shows is filled in."""
    cameras = zip(neighbours.camera_to_world, neighbours.intrinsics, maps, strict=True)
    witnesses = [Witness(Source.of(pose, lens, None, inverse_depth), 0, 1) for pose, lens, inverse_depth in cameras]
    inverse_depth = paint(witnesses, view, size_of(maps[0])).inverse_depth
    return np.where(inverse_depth > 0, inverse_depth, np.minimum(*maps))

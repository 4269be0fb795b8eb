"""Warped memory as a video model's guide: VACE's control video and mask, or colour and depth apart.

Stock VACE infers its task from its input alone, so it is shown only the kinds of frame that it was trained on. A
*colour frame* has colour to keep and gray holes to fill. A *depth frame* is a depth map to follow. A patch of depth
inside a colour frame would be neither, and might be painted as a white thing.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from PIL import ImageColor

from ..camera import CameraPath
from ..errors import InputError
from ..geometry.projection import between, cells_of, invert, pixels, project
from ..limits import MAX_OVERLAP, OVERLAP
from ..media.filters import fill_holes, grid, grow, nearest, resized_mask, shrink
from ..media.images import resize, size_of
from ..memory import Rendering
from ..strides import WAN, Strides
from .conditioning import GRAY
from .generator import ChunkRequest, Plate

# Radii are shares of the picture's longer side, written as pixels of Wan's usual 832.
_CRACK = 2 / 832
"""A hole of up to this radius is filled from its surroundings and kept, however long it is."""
_GHOST = 6 / 832
"""Unsure colour is generated only where it is wider than this radius. Thinner strips lie along most outlines.
In a small picture it must still be as wide as a latent cell, since the model can't draw anything finer."""
_GROWTH = 5 / 832
"""How far holes grow, since warped colour is least reliable at their rims."""
_ROUNDING = 16 / 832
"""Holes within twice this of each other merge, so that a mask has no slivers finer than the model's tokens."""
_DEPTH_GAP = 24 / 832
"""A gap in depth of up to this radius is filled. VACE learned from dense depth, in which gray is a distance."""
_SPECK = 0.001
"""A hole of less than this share of the picture, about a token and a half, is filled. A kept island is generated."""
_DEPTH_WORTH_SHOWING = 0.1
"""The share of a frame that memory must know only as depth for it to become a depth frame."""
_MOSTLY = 0.5
"""A frame that keeps this share of its colour never shows depth."""
_OUTLIERS = 0.01
"""The share of the nearest depth, and of the farthest, that sets no limit of the gray range."""
_LEAST_RANGE = 0.05
"""The least range of inverse depth, as a share of the nearest. Stretching a flat wall would show only its noise."""
_SMOOTHING = 2.0
"""The standard deviation, in frames, of the filter that keeps the limits of the gray range from flickering."""
_CELLS = 8000
"""The size of the coarse grid on which depth is sampled for those limits, and traced back to the current view."""

Colour = tuple[int, int, int]
HOLE: Colour = (GRAY, GRAY, GRAY)


@dataclass(frozen=True)
class Control:
    """What a model is shown for one chunk."""

    video: np.ndarray
    """uint8 T×H×W×3: colour to keep, inverse depth to follow, or the colour of a `hole`."""
    mask: np.ndarray
    """bool T×H×W, true where the model generates."""
    metres: Sequence[np.ndarray] = ()
    """An H×W depth map for each frame, with 0 for unknown, or none at all."""
    hole: Colour = HOLE

    @property
    def colour(self) -> np.ndarray:
        """The video for a model that reads no depth in it: everything under the mask is a hole."""
        return _paint(self.video.copy(), self.mask, self.hole)

    @cached_property
    def depth(self) -> np.ndarray:
        """uint8 T×H×W inverse depth, under the kept colour too. Near is white; far and unknown are black."""
        if not len(self.metres):
            return np.zeros(self.mask.shape, np.uint8)
        levels, gaps = _stretched_depth(self.metres, np.ones_like(self.mask))
        return levels * ~gaps


def control_for(
    request: ChunkRequest,
    *,
    depth_only: bool = False,
    overlap: int | None = None,
    sure_only: bool = True,
    hole: Colour = HOLE,
    mixed: bool = True,
) -> Control:
    """Make what the `vace` generator, or any model that follows a warp, is shown for a chunk. It needs no weights.

    It begins with up to `overlap` frames of the video so far, the current view last, so that motion carries on. By
    default that is 5, or the next that the frame rule allows. A request with a plate gets the plate's own frames, at
    their size, and no overlap. `control_video` describes the other settings.
    """
    memory, path, strides = request.memory, request.path, request.strides
    if overlap is None:
        overlap = strides.overlap(OVERLAP)
    else:
        check_overlap(overlap, strides)
    if request.plate:
        return _inpainting(request.plate, len(path), strides, hole)
    size = strides.snapped(memory.size)
    warped, moving = memory.render(path, size, continues=True), memory.marked(-1)
    # Only VACE, whose holes are gray, is known to follow depth where it is given no colour.
    prefers_depth = hole == HOLE and any(edit.scope == "global" for edit in memory.edits)
    control = control_video(
        resize(request.first_frame, size),
        warped,
        invented=resized_mask(memory.invented(), size),
        room=moving.room_along(path, size) if moving.marks.any() else None,
        carried=_within_first_view(warped.depth, path) if prefers_depth else None,
        depth_only=depth_only,
        sure_only=sure_only,
        mixed=mixed,
        hole=hole,
        strides=strides,
    )
    if not (lead := range(-1 - request.lead_in(overlap), -1)):
        return control
    return replace(
        control,
        video=np.concatenate([[resize(memory.image(frame), size) for frame in lead], control.video]),
        mask=np.pad(control.mask, ((len(lead), 0), (0, 0), (0, 0))),
        metres=[*(nearest(memory.depth(frame), size) for frame in lead), *control.metres],
    )


def control_video(
    first_frame: np.ndarray,
    warped: Rendering,
    *,
    invented: np.ndarray | None = None,
    room: np.ndarray | None = None,
    carried: np.ndarray | None = None,
    depth_only: bool = False,
    sure_only: bool = True,
    mixed: bool = True,
    hole: Colour = HOLE,
    strides: Strides = WAN,
) -> Control:
    """Turn warped memory into colour frames and depth frames, after a first frame that is kept.

    The H×W pixels of the first frame that a preview `invented` are generated, and so is the T×H×W `room` of moving
    things. A depth frame gives up the T×H×W colour that the model has `carried` over from the first frame anyway, and
    keeps colour that only older memory has.

    With `depth_only` all later frames are depth frames, and keep nothing. Unless the model takes `mixed` chunks, one
    depth frame has the same effect. Without `sure_only`, colour that is smeared or that memory's frames dispute is kept
    too, and the holes are as ragged as a point cloud leaves them.
    """
    room = np.zeros_like(warped.known) if room is None else room
    mask, as_depth = np.zeros_like(warped.known), np.zeros(len(warped.known), bool)
    ghost = max(_GHOST, WAN.cell / 2 / max(mask.shape[1:]))
    for group in _latent_groups(len(mask), strides):
        if not sure_only:
            mask[group] = [_closed(_opened(~known, _CRACK), _GROWTH) for known in warped.known[group]] | room[group]
            continue
        ghosts = [_opened(~sure, ghost) for sure in warped.sure[group]]
        mask[group] = _plain_mask(~warped.known[group] | ghosts, room[group])
        if _only_depth(warped, group.stop - 1) >= _DEPTH_WORTH_SHOWING:
            wider = mask[group] if carried is None else _plain_mask(mask[group] | carried[group], room[group])
            if wider.mean() > _MOSTLY:
                mask[group], as_depth[group] = wider, True
    if depth_only or (as_depth.any() and not mixed):
        mask[:], as_depth[:] = True, True
    mask[0] = False if invented is None else _plain_mask((invented & ~warped.known[0])[None], invented & room[:1])
    as_depth[0] = False

    video = np.empty(warped.rgb.shape, np.uint8)
    for frame, (rgb, known) in enumerate(zip(warped.rgb, warped.known, strict=True)):
        video[frame] = fill_holes(rgb, known).round() if (~known & ~mask[frame]).any() else rgb
    video[0] = first_frame
    _paint(video, mask, hole)
    if as_depth.any():
        shown = mask[as_depth] & ~room[as_depth]
        levels, gaps = _stretched_depth(warped.depth[as_depth], shown)
        for frame, gray, where in zip(np.flatnonzero(as_depth).tolist(), levels, shown & ~gaps, strict=True):
            np.copyto(video[frame], gray[..., None], where=where[..., None])
    return Control(video, mask, list(warped.depth), hole)


def check_overlap(overlap: int, strides: Strides = WAN) -> None:
    if not (1 <= overlap <= MAX_OVERLAP and overlap == strides.overlap(overlap)):
        some = ", ".join(map(str, range(1, MAX_OVERLAP + 1, strides.frames)[:4]))
        raise InputError(f"The overlap is {some} and so on, up to {MAX_OVERLAP} frames, not {overlap}.")


def parse_colour(text: str) -> Colour:
    """Read a colour written as `#66ff00`, as `102, 255, 0`, or as a name such as `magenta`."""
    plain = text.strip().strip("()[]")
    numbers = re.split(r"\s*[,;\s]\s*", plain.strip())
    spellings = [f"rgb({','.join(numbers)})"] if len(numbers) == 3 else []
    spellings += [f"#{plain}"] if len(plain) == 6 else []
    for spelling in (*spellings, text.strip()):
        with suppress(ValueError):
            red, green, blue = ImageColor.getrgb(spelling)[:3]
            if max(red, green, blue) <= 255:
                return red, green, blue
    raise InputError(f"A colour is written like #66ff00, or 102, 255, 0, or magenta, not {text!r}.")


def _inpainting(plate: Plate, length: int, strides: Strides, hole: Colour) -> Control:
    """Show a plate's frames with holes over all that is to change. Its last frame repeats up to the chunk's length."""
    size = strides.snapped(size_of(plate.frames[0]))
    frames = np.minimum(np.arange(length), len(plate.frames) - 1)
    video = np.array([resize(plate.frames[frame], size) for frame in frames], order="C")
    mask = np.stack([resized_mask(plate.touched[frame], size) for frame in frames])
    for group in (slice(0, 1), *_latent_groups(length, strides)):
        mask[group] = _plain_mask(mask[group], mask[group])
    return Control(_paint(video, mask, hole), mask, hole=hole)


def _paint(video: np.ndarray, mask: np.ndarray, colour: Colour) -> np.ndarray:
    """Paint a video in place wherever its mask is true, and return it."""
    plain = np.full_like(video[0], colour)
    for frame, where in zip(video, mask, strict=True):
        cv2.copyTo(plain, where.view(np.uint8), frame)
    return video


def _latent_groups(length: int, strides: Strides) -> list[slice]:
    """List the runs of frames, after the first, that the VAE packs into one latent frame each."""
    starts = sorted({1, *range(strides.first, length, strides.frames)} - {length})
    return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], length], strict=False)]


def _plain_mask(holes: np.ndarray, required: np.ndarray) -> np.ndarray:
    """Cover several frames' holes with one H×W mask of a few rounded shapes.

    Cracks and specks are left out, for the caller to fill, but never any of the `required` pixels.
    """
    wide = np.any([_without_specks(_opened(frame, _CRACK)) for frame in holes], axis=0)
    covered = grow(wide, _radius(_GROWTH, wide)) | required.any(axis=0)
    return ~_without_specks(~_closed(covered, _ROUNDING))


def _closed(holes: np.ndarray, share: float) -> np.ndarray:
    """Join holes across thin strips of colour, such as the pixels that fly off a soft depth edge."""
    radius = _radius(share, holes)
    return holes | shrink(grow(holes, radius), radius)


def _opened(region: np.ndarray, share: float) -> np.ndarray:
    """Keep the parts of a region that a disc of this radius fits into."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, [2 * _radius(share, region) + 1] * 2)
    return cv2.morphologyEx(region.view(np.uint8), cv2.MORPH_OPEN, disc).view(bool)


def _without_specks(region: np.ndarray) -> np.ndarray:
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(region.view(np.uint8))
    return region & (statistics[:, cv2.CC_STAT_AREA] >= _SPECK * region.size)[np.asarray(labels, np.int32)]


def _broad_parts(region: np.ndarray) -> np.ndarray:
    """Keep the parts of a region that are wider than a gap in depth that would be filled."""
    radius = _radius(_DEPTH_GAP, region)
    return region & grow(shrink(region, radius), 2 * radius)


def _radius(share: float, picture: np.ndarray) -> int:
    return max(1, round(share * max(picture.shape)))


def _only_depth(warped: Rendering, frame: int) -> float:
    """Measure the share of a frame that lies in large regions whose depth is known and whose colour is not."""
    region = (warped.depth[frame] > 0) & ~warped.known[frame]
    return float(_broad_parts(region).mean()) if region.any() else 0.0


def _within_first_view(depth: np.ndarray, path: CameraPath) -> np.ndarray:
    """Find the T×H×W pixels whose surfaces lie inside the picture of the path's first view."""
    coarse = grid(_CELLS, size := size_of(depth[0]))
    points = pixels(np.stack([invert(nearest(frame, coarse)) for frame in depth]))
    inside = cells_of(*project(between(path, path[0]), points)[:2], coarse)[1]
    return np.stack([nearest(frame.reshape(coarse[::-1]).view(np.uint8), size) for frame in inside]).view(bool)


def _stretched_depth(depth: Sequence[np.ndarray] | np.ndarray, shown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Draw depth as VACE's annotator does: inverse depth, with what is `shown` of each frame spread over 0...255.

    Returns uint8 T×H×W levels, none of which is the gray of a hole, and the gaps that are too wide to be filled.
    """
    coarse, limits = grid(_CELLS, size_of(shown[0])), np.zeros((len(shown), 3), np.float32)
    for frame, (metres, where) in enumerate(zip(depth, shown, strict=True)):
        samples = invert(nearest(metres * where, coarse))
        if samples.any():
            limits[frame] = *np.quantile(samples[samples > 0], (_OUTLIERS, 1 - _OUTLIERS)), 1
    # The last column weighs the frames, so that those without depth pull no limit towards 0.
    limits[:] = cv2.GaussianBlur(limits, (1, 0), 0, sigmaY=_SMOOTHING, borderType=cv2.BORDER_REPLICATE)
    levels, gaps = np.zeros(shown.shape, np.uint8), np.ones(shown.shape, bool)
    for frame in np.flatnonzero(limits[:, 2]).tolist():
        (far, near), known = limits[frame, :2] / limits[frame, 2], depth[frame] > 0
        inverse_depth = fill_holes(invert(depth[frame]), known)
        levels[frame] = (255.5 - 255 * (near - inverse_depth) / max(near - far, _LEAST_RANGE * near)).clip(0, 255)
        gaps[frame] = _broad_parts(~known)
    return levels + (levels == GRAY), gaps

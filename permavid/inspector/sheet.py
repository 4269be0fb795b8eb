"""The contact sheet: what is stored, what edits changed, and what the next chunk gets."""

from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw

from ..camera import CameraPath
from ..media.filters import nearest, square
from ..media.images import resize
from ..memory import Reference, Retrieval
from ..memory.banks import Outdated
from ..memory.repair import reference_pictures, repair
from ..memory.shortlist import spread
from ..world import World
from . import style
from .report import describe_scope, states, summary

_COLUMNS = 6
_CELL = 168
"""The longer side of a thumbnail, in pixels."""
_GAP = 10
_WIDTH = _COLUMNS * (_CELL + _GAP) + _GAP
_MOST_EDITS = 8
"""Only the latest edits are shown, so that the sheet stays one page."""
_MOST_STORED = 3 * _COLUMNS

Tile = tuple[np.ndarray, str, style.Colour]


def draw_sheet(world: World, path: CameraPath | None = None, retrieval: Retrieval | None = None) -> np.ndarray:
    """Draw some stored frames and the edits, and for a coming `path` its references and what memory covers."""
    report = summary(world, path, retrieval)
    title = f"Memory: {len(world)} frames, {report['rgb_entries']} valid as RGB, {report['depth_entries']} as depth"
    parts = [_heading(title), *_rows(_stored(world))]
    if world.edits:
        parts.append(_heading("Edits, and the stored frames that each changed"))
        parts += [_edit(world, number, report["edits"][number]) for number in range(len(world.edits))[-_MOST_EDITS:]]
    if path is not None:
        references = [Reference(**reference) for reference in report["references"]]
        images = reference_pictures(world.memory, references, retrieval or Retrieval())
        tiles = [
            (image, f"frame {ref.frame}: {ref.modality}", style.STATES[ref.modality])
            for ref, image in zip(references, images, strict=True)
        ]
        parts += [_heading(f"References for the next chunk: {len(tiles) or 'none needed'}"), *_rows(tiles)]
        parts += [_heading("How much of each coming frame memory covers"), _coverage(report["coverage"])]
    return np.vstack([np.asarray(part) for part in parts])


def _stored(world: World) -> list[Tile]:
    memory, state = world.memory, states(world.memory.index)
    tiles = []
    for frame in spread(np.arange(len(world)), _MOST_STORED).tolist():
        if state[frame] == "depth":
            image = memory.index.depth_picture(frame, memory.depth(frame))
        elif state[frame] == "repaired":
            image = repair(memory, frame).rgb
        else:
            image = memory.image(frame) // (1 if state[frame] == "rgb" else 3)
        tiles.append((image, f"frame {frame}: {state[frame]}", style.STATES[state[frame]]))
    return tiles


def _blank(height: int) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    picture = Image.new("RGB", (_WIDTH, height), style.BACKGROUND)
    return picture, ImageDraw.Draw(picture)


def _heading(text: str) -> Image.Image:
    picture, draw = _blank(40)
    draw.text((_GAP, 13), text, fill=style.TEXT, font=style.font(17))
    return picture


def _thumbnail(image: np.ndarray) -> np.ndarray:
    scale = _CELL / max(image.shape[:2])
    return resize(image, (max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale))))


def _rows(tiles: list[Tile]) -> list[Image.Image]:
    rows = []
    for start in range(0, len(tiles), _COLUMNS):
        height = len(_thumbnail(tiles[start][0]))
        picture, draw = _blank(height + 30)
        for column, (image, label, colour) in enumerate(tiles[start : start + _COLUMNS]):
            left = _GAP + column * (_CELL + _GAP)
            picture.paste(Image.fromarray(_thumbnail(image)), (left, 0))
            draw.text((left, height + 4), label, fill=colour, font=style.font(13))
        rows.append(picture)
    return rows


def _edit(world: World, number: int, figures: dict[str, Any]) -> Image.Image:
    edit = world.edits[number]
    image = _thumbnail(edit.segment.read("rgb", 0)).copy()
    mask = nearest(edit.mask.view(np.uint8), image.shape[1::-1])
    image[cv2.dilate(mask, square(1)) > mask] = style.EDIT
    picture, draw = _blank(max(len(image), 84) + _GAP)
    picture.paste(Image.fromarray(image), (_GAP, 0))
    left = _CELL + 2 * _GAP
    heading = f"Edit {number + 1} at frame {edit.frame}: {describe_scope(figures)}"
    draw.text((left, 0), heading, fill=style.EDIT, font=style.font(15))
    _losses(draw, left, world.memory.outdated[number], edit.frame, len(world))
    return picture


def _losses(draw: ImageDraw.ImageDraw, left: int, outdated: Outdated, frame: int, frames: int) -> None:
    """Draw a timeline for colour and one for depth, with the frames that an edit changed in red."""
    start = left + 130
    step = (_WIDTH - _GAP - start) / frames
    for top, name, lost in ((30, "RGB", outdated.rgb), (56, "depth", outdated.depth)):
        draw.text((left, top), f"{name}: {len(lost)} frames", fill=style.TEXT, font=style.font(13))
        draw.rectangle((start, top, start + (frame + 1) * step, top + 16), fill=style.FAINT)
        for one in lost.tolist():
            draw.rectangle((start + one * step, top, start + (one + 1) * step, top + 16), fill=style.INVALID)


def _coverage(coverage: list[dict[str, float]], height: int = 90) -> Image.Image:
    picture, draw = _blank(height + 34)
    step = (_WIDTH - 2 * _GAP) / len(coverage)
    for number, shares in enumerate(coverage):
        left = _GAP + number * step
        bars = {style.FAINT: 1, style.DEPTH: shares["rgb"] + shares["depth"], style.RGB: shares["rgb"]}
        for colour, share in bars.items():
            if share > 0:
                draw.rectangle((left, height * (1 - min(share, 1)), left + max(step - 2, 0), height), fill=colour)
    for x, shares, anchor in ((_GAP, coverage[0], "la"), (_WIDTH - _GAP, coverage[-1], "ra")):
        draw.text((x, height + 8), f"frame {shares['frame']}", fill=style.TEXT, font=style.font(13), anchor=anchor)
    names = {"colour": style.RGB, "depth only": style.DEPTH, "new": style.FAINT}
    style.legend(draw, _WIDTH / 2 - 130, height + 8, names)
    return picture

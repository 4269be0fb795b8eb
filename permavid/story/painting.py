"""Edited pictures that have transparent parts, as painting programs save them."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ImageOps

from ..media.images import as_image, as_mask, resize, size_of
from ..media.photos import open_image

_MASK_EDITORS = re.compile(r"clipspace-(mask|painted)")


class Painting(NamedTuple):
    image: np.ndarray
    mask: np.ndarray | None


def read_painting(file: Path, view: np.ndarray) -> Painting:
    """Read an edited picture of `view`, with the region that its transparency marks.

    ComfyUI's mask editor keeps the whole picture, and stores its mask as transparency. A layer from a painting program
    has nothing but black or white under its transparent part, and is laid over the view.
    """
    stored = open_image(file)
    if not stored.has_transparency_data:
        return Painting(as_image(stored), None)
    opaque = stored.convert("RGBA")
    opacity = np.asarray(ImageOps.exif_transpose(opaque).getchannel("A"), np.float32) / 255
    opaque.putalpha(255)
    image = as_image(opaque)
    hidden = image[opacity == 0]
    blank = hidden.size > 0 and (hidden.max() == 0 or hidden.min() == 255)
    if blank and not _MASK_EDITORS.match(file.name):
        under = resize(view, size_of(image)).astype(np.float32)
        return Painting(np.rint(under + opacity[..., None] * (image - under)).astype(np.uint8), None)
    return Painting(image, as_mask(1 - opacity) if opacity.min() < opacity.max() else None)

"""Images, depth maps and masks in one form each, whatever form they came in.

An image is uint8 H×W×3 RGB. Depth is float32 H×W in metres, with 0 for unknown. A mask is bool H×W.
Sizes are (width, height).
"""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps

from ..errors import InputError
from ..limits import HORIZON as HORIZON
from ..limits import MAX_IMAGE_PIXELS, SKY
from .depth_kinds import NO_DEPTH, PICTURE, doubt_about_unit
from .files import atomic
from .photos import HEIC_SUFFIXES, open_image, open_photo

WRITTEN_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff")
IMAGE_SUFFIXES = (*WRITTEN_SUFFIXES, ".avif", *HEIC_SUFFIXES)
_BAND_PIXELS = 2_000_000
"""Pixels that are converted at a time, so that a huge photo needs no float copy of the whole."""


def read_image(file: str | Path) -> np.ndarray:
    return as_image(open_image(file))


def read_mask(file: str | Path) -> np.ndarray:
    return as_mask(open_photo(file))


def write_image(file: str | Path, image: np.ndarray) -> None:
    """Write an image, a mask or a 16-bit map in the format that the suffix names."""
    if Path(file).suffix.lower() not in WRITTEN_SUFFIXES:
        raise InputError(f"{file} needs one of these endings: {', '.join(WRITTEN_SUFFIXES)}.")
    with atomic(file) as partial:
        if np.ndim(image) == 3 and image.dtype == np.uint16:  # Pillow has no 16-bit colour.
            cv2.imencode(partial.suffix, image[..., ::-1])[1].tofile(partial)
        else:
            Image.fromarray(np.asarray(image)).save(partial, quality=95, compress_level=3)


def as_image(image: Any) -> np.ndarray:
    """Convert a PIL image or an array to uint8 RGB. Transparent parts come out white.

    It may be gray, RGB or with alpha, in 8 bits, 16 bits or floats from 0 to 1.
    """
    pixels = _channels(_to_srgb(image) if isinstance(image, Image.Image) else image, "An image")
    colour, alpha = _split_alpha(pixels)
    if alpha is not None or colour.dtype != np.uint8:
        colour = _flattened(colour, alpha)
    return np.ascontiguousarray(np.repeat(colour, 3, axis=2) if colour.shape[2] == 1 else colour)


def _flattened(colour: np.ndarray, alpha: np.ndarray | None) -> np.ndarray:
    """Convert colour of any depth to 8 bits, laid over white if it has alpha."""
    flat, rows = np.empty(colour.shape, np.uint8), max(1, _BAND_PIXELS // colour.shape[1])
    white, opaque = _white(colour), None if alpha is None else _white(alpha)
    for top in range(0, len(colour), rows):
        band = _unit(colour[top : top + rows], white)
        if alpha is not None:
            band = 1 + (band - 1) * _unit(alpha[top : top + rows], opaque)[..., None]
        flat[top : top + rows] = np.rint(band * 255)
    return flat


def as_depth(depth: Any, size: tuple[int, int] | None = None) -> np.ndarray:
    """Convert depth to float32 metres: from metres, uint16 millimetres or an 8-bit picture in which near is white.

    NaN, infinite and negative values become unknown. Resizing never mixes two surfaces into a third. Files, which may
    hold anything, go through `depth_maps`.
    """
    pixels = _channels(depth, "A depth map")
    values = depth_levels(pixels)
    metres = PICTURE(_unit(values)) if _is_picture(values, pixels.shape[2] > 2) else _checked_metres(values)
    if not metres.any():
        raise InputError(NO_DEPTH)
    if size is None:
        return metres
    check_orientation("depth map", metres, size)
    return cv2.resize(metres, size, interpolation=cv2.INTER_NEAREST_EXACT)


def depth_levels(depth: Any) -> np.ndarray:
    """Return a depth map's own numbers as H×W, however many channels repeat them."""
    channels, _ = _split_alpha(_channels(depth, "A depth map"))
    if channels.shape[2] > 1:
        some = np.nan_to_num(channels[::3, ::3].astype(np.float32), posinf=0, neginf=0)
        if not some[..., 1:].any() or not some[..., :2].any():  # Only red is filled, in RGB or in BGR.
            return channels[..., 0 if some[..., 0].any() else 2]
        if np.ptp(some, axis=2).mean() > 0.04 * some.max():
            raise InputError("The depth picture is in colour. Give the gray one, in which near is white.")
    return channels[..., channels.shape[2] // 2]


def as_mask(mask: Any, size: tuple[int, int] | None = None) -> np.ndarray:
    """Convert a mask to booleans, which are true where it has at least half of its strongest value."""
    strength = _mask_strength(_channels(mask, "A mask"))
    threshold = max(strength.max() / 2, 1e-3)
    if size is not None:
        check_orientation("mask", strength, size)
        strength = resize(strength, size)
    return strength >= threshold


def is_one_mask(masks: Any) -> bool:
    """Tell one mask, which may have channels, from a sequence or a stack of them."""
    return not isinstance(masks, (list, tuple, Iterator)) and (np.ndim(masks) == 2 or np.shape(masks)[-1] <= 4)


def resize(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Stretch to (width, height) without aliasing. An image that has this size is returned as it is."""
    if size_of(image) == tuple(size):
        return image
    shrinks = size[0] * size[1] < image.shape[0] * image.shape[1]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


def size_of(image: np.ndarray) -> tuple[int, int]:
    return image.shape[1], image.shape[0]


def check_orientation(subject: str, picture: np.ndarray, size: tuple[int, int]) -> None:
    width, height = size_of(picture)
    aspects = width / height, size[0] / size[1]
    if min(aspects) < 0.9 and max(aspects) > 1.1:
        raise InputError(f"The {subject} is {width}×{height} but the image is {size[0]}×{size[1]}. Rotate it to match.")


def _to_srgb(image: Image.Image) -> Image.Image:
    """Apply the embedded colour profile: phones save Display P3, and CMYK means little without one."""
    if not image.info.get("icc_profile") or image.mode not in ("RGB", "RGBA", "CMYK"):
        return image
    profile, turned = io.BytesIO(image.info["icc_profile"]), ImageOps.exif_transpose(image)
    mode = "RGBA" if image.mode == "RGBA" else "RGB"
    try:
        return ImageCms.profileToProfile(turned, profile, ImageCms.createProfile("sRGB"), outputMode=mode) or image
    except ImageCms.PyCMSError:  # Viewers also ignore a profile that doesn't fit its image.
        return image


def upright(image: Image.Image) -> np.ndarray:
    """Return a PIL image's pixels, turned as its EXIF data ask."""
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        return np.asarray(image).clip(0, 65535).astype(np.uint16)
    if image.mode in ("L", "F"):
        return np.array(image)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return np.array(image if image.mode == mode else image.convert(mode))


def _channels(picture: Any, subject: str) -> np.ndarray:
    """Return a picture as H×W×C numbers with one to four channels. A batch of one is unwrapped."""
    pixels = upright(picture) if isinstance(picture, Image.Image) else np.asarray(picture)
    shape = pixels.shape
    while pixels.ndim > 2 and pixels.shape[0] == 1 and (pixels.ndim > 3 or pixels.shape[2] > 4):
        pixels = pixels[0]
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] > 4 or pixels.size == 0 or pixels.dtype.kind not in "buif":
        raise InputError(f"{subject} must be H×W or H×W×C numbers, not {pixels.dtype} of shape {shape}.")
    if pixels.shape[0] * pixels.shape[1] > MAX_IMAGE_PIXELS:
        raise InputError(f"{subject} has more than {MAX_IMAGE_PIXELS:,} pixels. Scale it down.")
    return pixels


def _split_alpha(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    return (pixels[..., :-1], pixels[..., -1]) if pixels.shape[2] in (2, 4) else (pixels, None)


def _unit(values: np.ndarray, white: int | None = None) -> np.ndarray:
    """Scale levels to float32 from 0 to 1."""
    return (values.astype(np.float32) / (white or _white(values))).clip(0, 1)


def _white(values: np.ndarray) -> int:
    """Return the level that stands for white. Floats that go well beyond 1 are taken to run to 255."""
    if not np.isfinite([values.min(), top := values.max()]).all():
        raise InputError("The picture holds NaN or infinite values.")
    if values.dtype.kind in "bf":
        return 255 if top > 2 else 1
    return 65535 if values.dtype == np.uint16 or top > 255 else 255


def _is_picture(values: np.ndarray, in_colour: bool) -> bool:
    """Tell whether depth is a near-is-white picture. Fractions beyond white are metres from a node's raw output."""
    if not in_colour or values.dtype == np.uint16:
        return values.dtype == np.uint8
    return values.dtype.kind != "f" or not ((values > 1.5) & (values != np.rint(values))).any()


def _checked_metres(values: np.ndarray) -> np.ndarray:
    metres = values / (1000 if values.dtype == np.uint16 else 1)
    known = np.isfinite(metres) & (metres > 0)
    nearest, farthest = (metres[known].min(), metres[known].max()) if known.any() else (0, 0)
    if nearest < 0.002 * farthest and farthest == (65.535 if values.dtype == np.uint16 else 1):
        raise InputError(
            "The depth map is stretched from black to white, so it holds no distances, and either end may be near. "
            "Give metres, 16-bit millimetres, or an 8-bit picture in which near is white."
        )
    if farthest > SKY and (doubt := doubt_about_unit(metres[known])):
        raise InputError(f"The depth map can't be taken as metres. {doubt}")
    return np.where(known, np.minimum(metres, SKY), 0).astype(np.float32)


def _mask_strength(pixels: np.ndarray) -> np.ndarray:
    """Return how strongly each pixel is masked, from 0 to 1.

    That is its brightness, unless alpha varies. Then strokes on a clear layer count, or else the hole in a picture.
    """
    colour, alpha = _split_alpha(pixels)
    brightness = _unit(colour).max(axis=2)
    if alpha is None or alpha.min() == alpha.max():
        return brightness
    opacity = _unit(alpha)
    solid = opacity >= opacity.max() / 2
    painted = brightness[solid].std() < 0.02 and (brightness[solid].mean() > 0.5 or solid.mean() < 0.5)
    return opacity if painted else 1 - opacity

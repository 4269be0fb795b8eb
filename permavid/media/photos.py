"""Opening image files, with their EXIF data and within bounds of memory."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

from ..errors import InputError, optional_package
from ..limits import MAX_IMAGE_PIXELS

HEIC_SUFFIXES = (".heic", ".heif", ".hif")
_HUGE = 52_000_000
"""Pixels. A 50-megapixel camera's photos are still read whole."""


def open_image(file: str | Path) -> Image.Image:
    with _opened(file) as image:
        image.load()
        return image


def deep_colour(file: Path) -> np.ndarray | None:
    """Read a colour PNG or TIFF that has more than the 8 bits which Pillow keeps, as RGB. Any other file gives None."""
    with _opened(file) as image:
        if image.mode not in ("RGB", "RGBA", "LA") or image.format not in ("PNG", "TIFF"):
            return None
    pixels = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
    return None if pixels is None or pixels.dtype == np.uint8 else pixels[..., ::-1]


def open_photo(file: str | Path, side: int = 3840) -> Image.Image:
    """Open a photo. A huge one is scaled down by a whole factor, to a longer side of at least `side`."""
    with _opened(file) as photo:
        if (size := photo.size)[0] * size[1] <= _HUGE or (factor := max(size) // side) < 2:
            photo.load()
            return photo
        if photo.format == "WEBP":
            small = _reduced_webp(file, factor)
        else:
            photo.draft(None, (size[0] // factor, size[1] // factor))  # A JPEG can be decoded small.
            small = _reduced(photo, max(photo.size) // side)
        small.info["icc_profile"] = photo.info.get("icc_profile")
        return with_lens_data(small, photo.getexif(), size, photo.getexif().get(ExifTags.Base.Orientation, 1))


def _reduced(photo: Image.Image, factor: int) -> Image.Image:
    """Scale a photo down a band at a time, since Pillow would first convert the whole of it."""
    photo.load()
    plain = photo.mode in ("L", "F", "CMYK") and not photo.has_transparency_data
    mode = photo.mode if plain else "I" if photo.mode[0] == "I" else "RGBA" if photo.has_transparency_data else "RGB"
    small, rows = Image.new(mode, (-(-photo.width // factor), -(-photo.height // factor))), 32 * factor
    for top in range(0, photo.height, rows):
        band = photo.crop((0, top, photo.width, min(top + rows, photo.height)))
        small.paste(band.convert(mode).reduce(factor), (0, top // factor))
    return small


def _reduced_webp(file: str | Path, factor: int) -> Image.Image:
    """Scale a WebP file down with OpenCV, whose decoder holds one copy of the picture where Pillow's holds four."""
    if (pixels := cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_UNCHANGED)) is None:
        raise ValueError("it is damaged")
    small = cv2.resize(pixels, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return Image.fromarray(small[..., [2, 1, 0, 3][: small.shape[2]]])


def with_lens_data(
    picture: Image.Image, original: Image.Exif, size: tuple[int, int], orientation: int = 1
) -> Image.Image:
    """Give a picture the EXIF data that tell the lens of the photo, of this `size`, that it was made from."""
    names, exif, tags = ExifTags.Base, Image.Exif(), original.get_ifd(ExifTags.IFD.Exif)
    kept = names.FocalLengthIn35mmFilm, names.FocalLength, names.FocalPlaneXResolution, names.FocalPlaneResolutionUnit
    taken = {names.ExifImageWidth: size[0], names.ExifImageHeight: size[1]}
    exif[ExifTags.IFD.Exif] = taken | {name: tags[name] for name in (*kept, *taken) if name in tags}
    exif[names.Orientation] = orientation
    picture.info["exif"] = exif.tobytes()
    return picture


@contextmanager
def _opened(file: str | Path) -> Iterator[Image.Image]:
    if Path(file).suffix.lower() in HEIC_SUFFIXES:
        optional_package("pillow-heif", "heic", f"{file} is HEIC").register_heif_opener()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            with Image.open(file) as image:
                if image.width * image.height > MAX_IMAGE_PIXELS:
                    raise Image.DecompressionBombError
                yield image
    except Image.DecompressionBombError:
        raise InputError(f"{file} has more than {MAX_IMAGE_PIXELS:,} pixels. Scale it down.") from None
    except FileNotFoundError:
        raise InputError(f"{file} does not exist.") from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        raise InputError(f"{file} can't be read as an image: {error}") from None

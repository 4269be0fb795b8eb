"""The inspector's colours and type."""

from functools import cache

from PIL import ImageDraw, ImageFont

Colour = tuple[int, int, int]

BACKGROUND = (24, 26, 31)
TEXT = (226, 228, 233)
FAINT = (74, 78, 88)
RGB = (94, 204, 128)
DEPTH = (96, 160, 250)
INVALID = (240, 96, 88)
EDIT = (252, 200, 70)
COMING = (255, 255, 255)

STATES = {"rgb": RGB, "repaired": EDIT, "depth": DEPTH, "invalid": INVALID, "preview": FAINT}


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def legend(draw: ImageDraw.ImageDraw, x: float, y: float, entries: dict[str, Colour]) -> None:
    for name, colour in entries.items():
        draw.rectangle((x, y + 3, x + 9, y + 12), fill=colour)
        draw.text((x + 14, y), name, fill=TEXT, font=font(13))
        x += 26 + draw.textlength(name, font=font(13))

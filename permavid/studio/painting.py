"""What is painted in the browser: brush strokes that become a mask, and a poster that is laid into a mask."""

from typing import Annotated

import cv2
import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from ..errors import InputError
from ..media.filters import Size
from ..media.images import resize, size_of

_Fraction = Annotated[float, Field(ge=0, le=1)]
_STROKES = TypeAdapter(list[tuple[_Fraction, Annotated[list[tuple[_Fraction, _Fraction]], Field(min_length=1)]]])
_DIAGONALS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
"""The directions in which a picture's corners lie, clockwise from the upper left."""


def painted(strokes: str, size: Size) -> np.ndarray | None:
    """Draw strokes as a bool H×W mask, or give None if there are none.

    The text is JSON, `[[width, [[u, v], ...]], ...]`. A stroke's points are fractions of the picture, and its width is
    a fraction of the picture's width. As text, strokes travel with the workflow and can be undone.
    """
    try:
        lines = _STROKES.validate_json(strokes.strip() or "[]")
    except ValidationError:
        raise InputError(
            "`strokes` must be as the player writes it. Press clear in the player, and paint again."
        ) from None
    mask = np.zeros(size[::-1], np.uint8)
    for width, points in lines:
        corners = (np.array([points[0], *points]) * size).astype(np.int32)
        cv2.polylines(mask, [corners], isClosed=False, color=1, thickness=max(round(width * size[0]), 1))
    return mask > 0 if lines else None


def with_poster(frame: np.ndarray, poster: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lay a poster into a masked part of a frame, in perspective. Give that frame, and a bool H×W mask of the poster.

    The poster's corners go to the mask's outermost points along the diagonals. So the mask may fill the whole place,
    or be just four dots on its corners.
    """
    points = np.argwhere(mask)[:, ::-1]
    corners = points[(points @ _DIAGONALS.T).argmax(axis=0)].astype(np.float32)
    if not cv2.isContourConvex(corners) or not cv2.contourArea(corners):
        raise InputError("The mask has no four corners for the poster. Cover its place, or put a dot on each corner.")
    *_, width, height = cv2.boundingRect(corners)
    poster = resize(poster, (width, height))  # Shrunk first, since the warp itself would alias.
    own = ((_DIAGONALS + 1) / 2 * np.subtract(size_of(poster), 1)).astype(np.float32)
    opaque = np.dstack([poster, np.full(poster.shape[:2], 255, np.uint8)])
    laid = cv2.warpPerspective(opaque, cv2.getPerspectiveTransform(own, corners), size_of(frame))
    blended = laid[..., :3] + frame * (1 - laid[..., 3:] / 255)
    return blended.round().clip(0, 255).astype(np.uint8), laid[..., 3] > 0

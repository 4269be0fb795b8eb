"""Turns the footage player's brush strokes into a mask. As text they travel with the workflow, and can be undone."""

from typing import Annotated

import cv2
import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from ..errors import InputError
from ..media.filters import Size

_Fraction = Annotated[float, Field(ge=0, le=1)]
_STROKES = TypeAdapter(list[tuple[_Fraction, Annotated[list[tuple[_Fraction, _Fraction]], Field(min_length=1)]]])


def painted(strokes: str, size: Size) -> np.ndarray | None:
    """Draw strokes as a bool H×W mask, or give None if there are none.

    The text is JSON, `[[width, [[u, v], ...]], ...]`. A stroke's points are fractions of the picture, and its width is
    a fraction of the picture's width.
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

"""Whether a pair of pictures differs by a grade, and if not, why."""

import numpy as np

from ..errors import InputError
from .filters import blur, magnitude
from .grade import Grade
from .registration import Registered


def check_grade(grade: Grade, before: np.ndarray, after: Registered) -> None:
    """Refuse a pair that the grade doesn't explain."""
    target = blur(after.image, 2)
    change, misfit = (magnitude(blur(image, 2) - target)[after.valid].mean() for image in (before, grade.apply(before)))
    if misfit > max(3, 0.5 * change):
        raise InputError(
            f"This edit is not a grade: one change of colour explains only {max(1 - misfit / change, 0):.0%} of it. "
            'Use the scope "global" or "local".'
        )

"""Whether a pair of pictures differs by a grade, and if not, why."""

import numpy as np

from ..errors import InputError
from ..media.filters import LUMA, blur, correlation, local_contrast, magnitude, shrink
from .comparison import compare
from .geometry import changes_content
from .grade import Grade
from .registration import Registered
from .scope import decide_scope, working_size

_ELSEWHERE = 0.6
"""An edit is local only if the rest changed by less than this share of what its region did."""
_HARMLESS = 2.0
"""The levels of misfit that are never a reason to refuse."""


def check_grade(grade: Grade, before: np.ndarray, after: Registered) -> None:
    """Refuse a pair that the grade doesn't explain.

    An editor's evening also lights windows and moves some shadows. That passes, and stays in the edited frame alone.
    """
    old, new, valid = working_size(before, after.image, after.valid)
    if reason := _objection(old, grade.apply(old), Registered(new, valid, after.transform)):
        raise InputError(f"This edit is not a grade: {reason}")


def _objection(before: np.ndarray, graded: np.ndarray, after: Registered) -> str | None:
    verdict, changes = decide_scope(before, after), _difference(before, after)
    if (
        verdict.scope == "local"
        and changes[after.valid & ~verdict.mask].mean() < _ELSEWHERE * changes[verdict.mask].mean()
    ):
        return f'only {verdict.mask.mean():.1%} of the picture changed. Use the scope "local".'
    colours = blur(after.image, 2)[after.valid]
    variety = float(magnitude(colours - colours.mean(axis=0)).mean())
    errors = _difference(graded, after)
    misfit, change = errors[after.valid].mean(), changes[after.valid].mean()
    if misfit > 0.15 * variety + 0.5 and _likeness(before, after) < 0.35:
        return 'the two pictures don\'t have the same shapes and textures. Use the scope "global".'
    if misfit > max(_HARMLESS, min(0.5 * change, 0.8 * variety)):
        return (
            "the same colour changed differently from place to place, and the best grade is still "
            f'{misfit:.0f} levels off. Use the scope "global".'
        )
    if share := _new_object(graded, after, errors, variety):
        return f"something was also added or removed, in {share:.1%} of the picture. Make that an edit of its own."
    return None


def _difference(image: np.ndarray, after: Registered) -> np.ndarray:
    """Return the H×W levels by which two pictures differ, without what the editor's sharpening accounts for."""
    return magnitude(blur(compare(image, after.image, after.valid).change, 1.5))


def _likeness(before: np.ndarray, after: Registered) -> float:
    return correlation(*(local_contrast(image @ LUMA)[after.valid] for image in (before, after.image)))


def _new_object(graded: np.ndarray, after: Registered, errors: np.ndarray, variety: float) -> float:
    """Return the share of the frame that has other shapes in it, if the grade fits all the rest closely."""
    verdict = decide_scope(graded, after)
    if verdict.scope != "local" or errors[after.valid & ~verdict.mask].mean() > 0.08 * variety:
        return 0.0
    solid = shrink(verdict.mask & (errors > 8), 2)
    is_object = solid.mean() > 3e-4 and changes_content(graded, after.image, verdict.mask)
    return float(verdict.mask.mean()) if is_object else 0.0

"""What an edit did, read from the picture before it and the picture after it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..media.images import as_depth, as_image, as_mask, size_of
from .comparison import compare
from .geometry import changes_geometry, guess_depth
from .grade import Grade, fit_grade
from .regions import changed_pixels, cover
from .registration import register

SCOPES = ("auto", "global", "local", "grade")


@dataclass(frozen=True, eq=False)
class Analysis:
    image: np.ndarray
    """The frame that enters memory, on the pixels of the frame before the edit."""
    scope: str
    """One of "global", "local", "grade", and "none" for an edit that changed nothing."""
    mask: np.ndarray
    """Bool H×W: what the edit touched, shadows included."""
    geometry: bool
    """Whether the shape of the scene changed. Only a local edit can change it."""
    depth: np.ndarray | None
    """The best guess at the edited frame's depth, if the depth before the edit was given."""
    grade: Grade | None = None


def analyse_edit(before: Any, edited: Any, *, depth: Any = None, mask: Any = None, scope: str = "auto") -> Analysis:
    """Register `edited` on `before` and decide what changed. `depth` belongs to `before`.

    A `mask` or a `scope` overrules the decision.
    """
    if scope not in SCOPES:
        raise InputError(f"The scope of an edit is one of {', '.join(SCOPES)}, not {scope!r}.")
    before = as_image(before)
    depth = None if depth is None else as_depth(depth, size_of(before))
    after = register(before, as_image(edited))
    everything = np.ones(before.shape[:2], bool)
    if mask is not None:
        mask = as_mask(mask, size_of(before))
        if not mask.any():
            raise InputError("The mask is empty. Paint the edited region white, or give no mask.")
        if scope == "auto":
            scope = "global" if mask.all() else "local"
    if scope == "global":
        return Analysis(after.image, scope, everything, False, depth)
    comparison = compare(before, after.image, after.valid)
    if scope == "grade":
        return Analysis(after.image, scope, everything, False, depth, fit_grade(before, after.image, after.valid))
    if mask is None:
        changed = changed_pixels(comparison)
        if scope == "auto" and (comparison.recolouring > 14 or changed.mean() > 0.35):
            return Analysis(after.image, "global", everything, False, depth)
        if not changed.any():
            return Analysis(before, "none", ~everything, False, depth)
        mask = cover(changed, after.valid)
    image = np.where(mask[..., None], after.image, before)
    geometry = changes_geometry(before, image, mask)
    if geometry and depth is not None:
        depth = guess_depth(before, image, mask, depth)
    return Analysis(image, "local", mask, geometry, depth)

"""What an edit did, read from the picture before it and the picture after it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from ..errors import InputError
from ..limits import SCOPES
from ..media.filters import Size, blur, feathered, grow, magnitude, square
from ..media.images import as_depth, as_image, as_mask, check_orientation, resize, size_of
from .geometry import changes_geometry, guess_depth
from .grade import Grade, check_grade, fit_grade
from .registration import Registered, register
from .scope import MOST_LOCAL, decide_scope, measure_drift

FEATHER = 3
"""The pixels beyond the mask over which a local edit fades out."""
_VISIBLY = 3
"""The levels by which a pixel must change to belong to an edit."""
_CLEAR_CHANGE = 12
"""The levels of change that no file format or resampling causes in a smoothed picture."""


@dataclass(frozen=True, eq=False)
class Analysis:
    """What an edit did to a frame."""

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
    registered: Registered | None = None
    """How the edited picture lay on the frame, unless it changed nothing."""

    def at_size(self, edited: np.ndarray, size: Size) -> np.ndarray:
        """Return `image` at a larger size, with the detail that the `edited` picture has beyond the working size."""
        assert self.registered
        corrections = resize(self.image.astype(np.int16) - self.registered.image, size)
        return cv2.add(self.registered.at_size(edited, size), corrections, dtype=cv2.CV_8U)


def analyse_edit(
    before: Any,
    edited: Any,
    *,
    depth: Any = None,
    mask: Any = None,
    scope: str = "auto",
    trust_mask: bool = False,
    check_view: Callable[[np.ndarray, bool], None] | None = None,
) -> Analysis:
    """Register `edited` on `before` and decide what changed. `depth` belongs to `before`.

    A `mask` overrules the search for a region, and a `scope` overrules the decision. Unless it is to be trusted,
    a mask under which nothing changed is no edit. `check_view` may refuse the registered picture; it is also told
    whether the edit is confined to a part of it.
    """
    if scope not in SCOPES:
        raise InputError(f"The scope of an edit is one of {', '.join(SCOPES)}, not {scope!r}.")
    before = as_image(before)
    depth = None if depth is None else as_depth(depth, size_of(before))
    mask = None if mask is None else _checked_mask(mask, size_of(before))
    edited = as_image(edited)
    after = register(before, edited)
    if not after.moved:
        check_orientation("edited image", edited, size_of(before))
    if mask is not None and scope in ("auto", "local") and not trust_mask and not _changed_under(mask, before, after):
        mask, scope = np.zeros_like(mask), "none"
    if mask is not None and scope == "auto":
        scope = "global" if mask.all() else "local"
    if mask is None and scope in ("auto", "local"):
        verdict = decide_scope(before, after)
        mask = verdict.mask
        scope = verdict.scope if scope == "auto" or not mask.any() else scope
    if scope == "none":
        return Analysis(before, scope, mask, False, depth)
    if check_view:
        check_view(after.image, scope == "local" and mask.mean() < MOST_LOCAL)
    if scope == "local":
        return replace(_local(before, after, mask, depth), registered=after)
    return replace(_whole(before, after, scope, depth), registered=after)


def change_opacity(before: np.ndarray, after: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the H×W opacity, from 0 to 1, of an edit's own pixels and a soft rim, without the margin of its mask."""
    changed = (cv2.absdiff(before, after).max(axis=2) > _VISIBLY) & grow(mask, FEATHER)
    whole = cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_CLOSE, square(2))
    return np.maximum(cv2.blur(cv2.dilate(whole, square(1)).astype(np.float32), (3, 3)), whole)


def _checked_mask(mask: Any, size: tuple[int, int]) -> np.ndarray:
    mask = as_mask(mask, size)
    if not mask.any():
        raise InputError("The mask is empty. Paint the edited region white, or give no mask.")
    return mask


def _changed_under(mask: np.ndarray, before: np.ndarray, after: Registered) -> bool:
    """Whether anything under the mask changed more than saving and resampling changed the rest."""
    change = magnitude(blur(_without_drift(before, after, mask), 1) - blur(before, 1))
    rest = change[after.valid & ~grow(mask, FEATHER)]
    noise = min(1.5 * float(np.quantile(rest, 0.999)), _CLEAR_CHANGE) if rest.size else 0
    return bool(change[mask].max() > noise)


def _local(before: np.ndarray, after: Registered, mask: np.ndarray, depth: np.ndarray | None) -> Analysis:
    share = feathered(mask, FEATHER)
    image = cv2.blendLinear(_without_drift(before, after, mask), before, share, 1 - share)
    geometry = changes_geometry(before, image, mask)
    if geometry and depth is not None:
        depth = guess_depth(before, image, mask, depth)
    return Analysis(image, "local", mask, geometry, depth)


def _without_drift(before: np.ndarray, after: Registered, mask: np.ndarray) -> np.ndarray:
    """Undo the editor's slight recolouring, as seen outside the mask. A strong one was meant, and stays."""
    rest = after.valid & ~grow(mask, FEATHER)
    if rest.mean() < 0.05 or np.median(cv2.absdiff(before, after.image)[rest].max(axis=1)) == 0:
        return after.image
    if not measure_drift(before, after.image, rest).is_incidental:
        return after.image
    # A plain background says nothing of other colours, so none is moved much farther than the background's own.
    change = fit_grade(after.image, before, rest).apply(after.image).astype(np.int16) - after.image
    most = 1.5 * np.quantile(np.abs(change[rest][::7]), 0.98, axis=0)
    return np.rint(after.image + change.clip(-most, most)).clip(0, 255).astype(np.uint8)


def _whole(before: np.ndarray, after: Registered, scope: str, depth: np.ndarray | None) -> Analysis:
    """Read a global edit or a grade.

    Sides that the editor cropped away get the old picture in the new colours. A thin border stays mirrored.
    """
    everywhere = np.ones_like(after.valid)
    if scope == "global" and after.valid.mean() > 0.92:
        return Analysis(after.image, scope, everywhere, False, depth)
    grade = fit_grade(before, after.image, after.valid)
    if scope == "grade":
        check_grade(grade, before, after)
    image = np.where(after.valid[..., None], after.image, grade.apply(before))
    return Analysis(image, scope, everywhere, False, depth, grade if scope == "grade" else None)

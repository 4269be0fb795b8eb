"""A change of light and colour as a map from colours to colours: fitting it to a pair, or saying why none fits."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..errors import InputError
from ..media.filters import LUMA, blur, correlation, local_contrast, magnitude, pixels, sample, shrink
from ..store.records import Edit
from ..store.segment import Segment
from .comparison import compare
from .geometry import changes_content
from .registration import Registered
from .scope import decide_scope, working_size

_LEVELS = np.linspace(0, 1, 256)
_KNOTS = np.linspace(0, 1, 9)
_COUNTS = (1, 6, 3, 3, 3, 3 * len(_KNOTS))
"""How many parameters there are for saturation, mixing, gains, gammas, lifts and bends. All are 0 for no change."""
_GAINS = slice(7, 10)
_STIFFNESS = np.repeat([0.1, 1, 0.015, 0.15, 1, 4.5], _COUNTS)
"""The cost of each parameter, in levels of error."""
_WARINESS = np.repeat([0.5, 2, 0, 0.8, 3, 10], _COUNTS)
"""What each level of misfit adds to that cost."""
_ELSEWHERE = 0.6
"""An edit is local only if the rest changed by less than this share of what its region did."""
_HARMLESS = 2.0
"""The levels of misfit that are never a reason to refuse."""


@dataclass(frozen=True, eq=False)
class Grade:
    """A colour grade: a mix of the three channels, and then a curve for each."""

    matrix: np.ndarray
    """The float32 3×4 matrix that mixes the channels."""
    curves: np.ndarray
    """The uint8 256×3 table that maps each mixed channel."""

    def __post_init__(self) -> None:
        for name, dtype, shape in (("matrix", np.float32, (3, 4)), ("curves", np.uint8, (256, 3))):
            values = np.array(getattr(self, name), dtype, order="C")
            if values.shape != shape or not np.isfinite(values).all():
                raise InputError(f"A grade's {name} must be {shape[0]}×{shape[1]} finite numbers, not {values.shape}.")
            values.flags.writeable = False
            object.__setattr__(self, name, values)

    @classmethod
    def of_edit(cls, edit: Edit) -> "Grade":
        """Read the grade that is stored with an edit whose scope is `grade`."""
        return cls.stored_in(edit.segment)

    @classmethod
    def stored_in(cls, segment: Segment) -> "Grade":
        return cls(segment.read("grade_matrix"), segment.read("grade_curves"))

    def apply(self, image: np.ndarray) -> np.ndarray:
        """Grade a uint8 or uint16 picture. For 16 bits the curves are interpolated, so that a sky gets no bands."""
        if image.dtype == np.uint8:
            return cv2.LUT(cv2.transform(image, self.matrix), self.curves[:, None])
        levels = np.linspace(0, 255, 2**16)
        curves = [np.rint(257 * np.interp(levels, np.arange(256), curve)).astype(np.uint16) for curve in self.curves.T]
        mixed = np.asarray(cv2.transform(image, self.matrix * np.array([1, 1, 1, 257], np.float32)), np.uint16)
        return np.dstack([curve[mixed[..., channel]] for channel, curve in enumerate(curves)])


def fit_grade(source: np.ndarray, target: np.ndarray, where: np.ndarray) -> Grade:
    """Find the grade that best turns `source` into `target` at the pixels `where`, outliers aside.

    Gain, gamma and saturation are cheap and everything else is costly, so colours that the pair lacks follow the
    simplest reading of those that it has.
    """
    colours, wanted = _matched_colours(source, target, where)
    parameters = np.zeros(len(_STIFFNESS))
    parameters[_GAINS] = wanted.mean(axis=0) / (colours.mean(axis=0) + 0.01) - 1
    parameters = _solve(colours, wanted, parameters, _STIFFNESS)
    misfit = float(np.abs(_errors(parameters, colours, wanted)).mean())
    if misfit > 2:  # Moved shadows and new lights pull free curves flat, which would wipe out texture.
        parameters = _solve(colours, wanted, parameters, _STIFFNESS + (misfit - 2) * _WARINESS)
    return Grade(np.pad(_mixing(parameters), ((0, 0), (0, 1))), np.rint(255 * _curves(parameters)))


def _solve(colours: np.ndarray, wanted: np.ndarray, start: np.ndarray, stiffness: np.ndarray) -> np.ndarray:
    from scipy.optimize import least_squares

    def costs(parameters: np.ndarray) -> np.ndarray:
        softened = 4 * np.arcsinh(_errors(parameters, colours, wanted) / 4)
        return np.concatenate([softened.ravel() / np.sqrt(len(colours)), parameters * stiffness])

    return least_squares(costs, start, method="lm", ftol=1e-3, max_nfev=15 * len(start)).x


def _errors(parameters: np.ndarray, colours: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the levels by which the grade with these parameters misses each wanted colour."""
    mixed, curves = colours @ _mixing(parameters).T, _curves(parameters)
    return 255 * (np.stack([np.interp(mixed[:, c], _LEVELS, curves[:, c]) for c in range(3)], axis=1) - wanted)


def _matched_colours(source: np.ndarray, target: np.ndarray, where: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sample pairs of colours from 0 to 1, away from edges, where sharpening and misalignment would bias them."""
    smooth = blur(source, 1.5)
    roughness = blur(magnitude(source - smooth), 1.5)
    chosen = sample(where & (roughness <= np.quantile(roughness[where], 0.8)), 1500)
    return pixels(smooth, chosen).astype(float) / 255, pixels(blur(target, 1.5), chosen).astype(float) / 255


def _mixing(parameters: np.ndarray) -> np.ndarray:
    """Build the 3×3 mixing matrix. It keeps gray, so that no range is lost before the curves."""
    leaks = np.zeros((3, 3))
    leaks[~np.eye(3, dtype=bool)] = parameters[1:7]
    return np.eye(3) + parameters[0] * (np.eye(3) - LUMA) + leaks - np.diag(leaks.sum(axis=1))


def _curves(parameters: np.ndarray) -> np.ndarray:
    """Build the 256×3 rising curves from 0 to 1."""
    gain, gamma, lift = parameters[7:16].reshape(3, 3)
    bends = np.stack([np.interp(_LEVELS, _KNOTS, heights) for heights in parameters[16:].reshape(3, -1)], axis=1)
    curves = (1 + gain) * _LEVELS[:, None] ** np.exp(gamma.clip(-3, 3)) + lift + bends
    return np.maximum.accumulate(curves, axis=0).clip(0, 1)


def check_grade(grade: Grade, before: np.ndarray, after: Registered) -> None:
    """Refuse a pair that the grade doesn't explain.

    An editor's evening also lights windows and moves some shadows. That passes, and stays in the edited frame alone.
    """
    old, new, valid = working_size(before, after.image, after.valid)
    if reason := _objection(old, grade.apply(old), Registered(new, valid, after.transform)):
        raise InputError(f"This edit is not a grade: {reason}")


def _objection(before: np.ndarray, graded: np.ndarray, after: Registered) -> str | None:
    verdict, changes = decide_scope(before, after), _difference(before, after)
    rest = after.valid & ~verdict.mask
    if verdict.scope == "local" and changes[rest].mean() < _ELSEWHERE * changes[verdict.mask].mean():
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

"""What the numbers in a depth file mean.

Depth files rarely say. They hold distances in some unit, or inverse depth (disparity), in which near is high, or
relative depth, which was stretched to fill the file's range. Taking one for another turns a scene inside out, so the
usual meaning of a file's type is checked against its values and its shapes, and one map that contradicts it is
refused. A clip goes by its shapes, since its parallax is checked later.
"""

import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..limits import DEPTH_KINDS, HORIZON, SKY

logger = logging.getLogger(__name__)

NO_DEPTH = "The depth map has no known pixel: every value is zero, negative, NaN or infinite."
_UNITS = {"metres": 1.0, "millimetres": 1000.0}
_SPELLINGS = {"m": "metres", "meters": "metres", "mm": "millimetres", "millimeters": "millimetres"}
_SPELLINGS |= {"disparity": "inverse"}
_INVERSE_RANGE = 20
"""In inverse depth without a scale, the farthest surface is at most this many times as far as the nearest."""
_RELATIVE_RANGE = 8
"""The same limit holds for relative depth."""
_MIDDLE = 3.0
"""The median of a map without a scale is put at this many metres, so that a script's moves have some size."""
_STRETCHED = 40_000
"""No sensor sees this many millimetres, but a map that was stretched to 16 bits goes beyond."""
_DIM = 0.3
"""A depth picture is normalised, so its nearest part is brighter than this."""
_FEW = 0.005
"""A part of a map that is smaller than this share sets no scale."""
_SLANT = 0.03
"""A run of pixels must change by twice this share for its bend to stand out from noise."""
_PIXELS = 12_000
"""The shape of a map is judged at about this many pixels."""
_SPACINGS = (4, 8, 14, 22)
"""Planes are looked for in runs of five pixels that are this far apart."""
_LEAST_RUNS = 15
"""Fewer runs along planes say nothing of how they bend."""


class Unscaled(np.ndarray):
    """Depth whose metres are made up, since its file told only near from far. Poses may give it a scale."""

    metric = False


@dataclass(frozen=True)
class Scale:
    """How a file's values become depth: `gain · value + offset` is in metres, or is their inverse."""

    gain: float
    offset: float = 0.0
    inverse: bool = False
    metric: bool = True

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Convert values to metres. A zero means unknown among distances, and the farthest among inverses."""
        with np.errstate(all="ignore"):
            mapped = values.astype(np.float32) * np.float32(self.gain) + np.float32(self.offset)
            known = np.isfinite(values) & (values >= 0 if self.inverse else values > 0)
            return np.where(known, 1 / mapped if self.inverse else mapped, np.float32(0))


PICTURE = Scale(1 - 1 / _INVERSE_RANGE, 1 / _INVERSE_RANGE, inverse=True, metric=False)
"""The scale of a depth picture with gray from 0 to 1: white is 1 m away, and black 20 m."""
EIGHT_BITS = Scale(PICTURE.gain / 255, PICTURE.offset, inverse=True, metric=False)
"""The same scale, for gray from 0 to 255."""


def depth_kind(text: str | float) -> str:
    """Check the name of a kind of depth, or a number of units to the metre, and give its usual spelling."""
    word = str(text).strip().lower() or "auto"
    if (word := _SPELLINGS.get(word, word)) in DEPTH_KINDS:
        return word
    with suppress(ValueError):
        if 0 < float(word) < math.inf:
            return f"{float(word):.12g}"
    raise InputError(f"A depth kind is {', '.join(DEPTH_KINDS)} or a number of units to the metre, not {text!r}.")


def scale_for(kind: str, samples: Sequence[np.ndarray], guess: bool = False, named_inverse: bool = False) -> Scale:
    """Choose one scale for a whole clip, given some of its H×W maps.

    With `guess`, a kind of `auto` goes by their shapes where it would refuse. `named_inverse` says that the file's name
    calls them inverse depth, which is believed unless they are clearly shaped like distances.
    """
    values, eight_bits = _known(samples), samples[0].dtype == np.uint8
    if kind == "auto" and named_inverse and not _are_distances(*_shape(samples)):
        kind = "inverse"
    elif kind == "auto" and eight_bits:
        kind = kind_of_picture([one / np.float32(255) for one in samples], guess)
    elif kind == "auto":
        kind = _kind_of_numbers(samples, guess)
    if kind not in ("inverse", "relative"):
        return Scale(1 / (_UNITS.get(kind) or float(kind)))
    if (inverse := kind == "inverse") and eight_bits:
        return EIGHT_BITS
    low, middle, high = np.quantile(values, (_FEW, 0.5, 1 - _FEW))
    # A map that was stretched has lost its offset. It gets just enough of one to keep usual proportions, unless a
    # wide black area shows that zero is the sky.
    sky = inverse and np.mean([(one <= 0.002 * high).mean() for one in samples]) > _FEW
    most = _INVERSE_RANGE if inverse else _RELATIVE_RANGE
    shift = 0 if sky else max(0, (high - most * low) / (most - 1))
    gain = (1 / _MIDDLE if inverse else _MIDDLE) / (middle + shift)
    return Scale(float(gain), float(gain * shift), inverse, metric=False)


def _kind_of_numbers(samples: Sequence[np.ndarray], guess: bool) -> str:
    """Take floats as metres and integers as millimetres, unless the maps contradict that. See `_doubted`."""
    values, unit = _known(samples), "metres" if samples[0].dtype.kind == "f" else "millimetres"
    top, (bend, rise) = values.max(), _shape(samples)
    no_sensors = unit == "millimetres" and top <= 65535 and ((values > _STRETCHED) & (values < 65535)).mean() > 0.01
    if no_sensors or ((top <= 1 or top == 65535) and values.min() < 0.03 * top):
        reason = "It is stretched from black to white, so it holds no distances, and either end may be near."
        return _doubted("inverse" if rise > 0 else "relative", reason, guess)
    if rise + 0.5 - np.nan_to_num(np.clip(bend, 0, 1), nan=0.5) > 0.2 and not bend > 0.9:
        return _doubted("inverse", f"Its floors and walls have the shape of inverse depth, not of {unit}.", guess)
    if doubt := doubt_about_unit(metres := values / _UNITS[unit]):
        return _doubted(unit, doubt, False)
    if (middle := np.median(_without_sky(metres))) > HORIZON and unit == "metres":
        logger.warning("The depth is read as metres, and half of it is over %.0f m away. If not, set its kind.", middle)
    return unit


def doubt_about_unit(metres: np.ndarray) -> str | None:
    """Say why some known depths can't be taken as metres, or give None if they can.

    A valley in metres and a table in millimetres have the same numbers, so distance alone is no reason. But a world
    holds nothing beyond `SKY`, and a renderer or a model never gives only whole numbers, whereas a sensor counts.
    """
    if (middle := np.median(solid := _without_sky(metres))) >= SKY:
        return (
            f"As it stands, half of it is over {middle:.4g} m away, and a world ends at {SKY:.0f} m. If it is in "
            "millimetres, divide by 1000. If the scene is that large, scale it down, such as by 10 units to the metre."
        )
    if middle > HORIZON and (solid == np.rint(solid)).all():
        return f"It has only whole numbers, around {middle:.0f}, as a sensor's millimetres do. If so, divide by 1000."
    return None


def kind_of_picture(samples: Sequence[np.ndarray], guess: bool) -> str:
    """Take gray from 0 to 1 as inverse depth, in which near is white, unless the maps contradict that."""
    if _known(samples).max() < _DIM:
        return _doubted("", "It is nearly black, as distances are when a 16-bit map is loaded as a picture.", False)
    bend, rise = _shape(samples, 2 * _SLANT)  # Stretching has made every slope steeper.
    if _are_distances(bend, rise) or (bend > 0.12 and rise < -0.1) or (not bend <= 0.05 and rise < -0.5):
        return _doubted("relative", "Its floors and walls have the shape of a map in which near is black.", guess)
    return "inverse"


def _are_distances(bend: float, rise: float) -> bool:
    """Tell whether maps with this `_shape` clearly hold distances, and not their inverse."""
    return bend > 0.6 and rise < 0.1


def _without_sky(values: np.ndarray) -> np.ndarray:
    """Leave out the top value, which sky and clipping have, unless all the values are much the same."""
    return values[values < max(values.max(), 1.01 * values.min())]


def _doubted(likely: str, reason: str, guess: bool) -> str:
    """Answer maps that contradict their file's type: with the `likely` kind if a `guess` will do, or else an error."""
    if not guess:
        raise InputError(
            f"What the depth map holds is unclear. {reason} Set depth_kind (--depth-kind in a command) to metres, "
            "millimetres, a number of units to the metre, inverse (near is white) or relative (near is black)."
        )
    logger.info("The depth is read as %s. %s", likely, reason)
    return likely


def _known(samples: Sequence[np.ndarray]) -> np.ndarray:
    """List the values of some maps that mean a depth. Maps without any are refused."""
    if not (values := np.concatenate([one[np.isfinite(one) & (one > 0)] for one in samples])).size:
        raise InputError(NO_DEPTH)
    return values.astype(np.float64)


def _shape(samples: Sequence[np.ndarray], slant: float = _SLANT) -> tuple[float, float]:
    """Measure how values bend along planes (NaN without any), and from -1 to 1 whether they rise downwards.

    The ground comes nearer towards a picture's foot, so most often inverse depth rises there and distances fall.
    """
    bends, rises = [], []
    for sample in samples:
        step = max(1, round((sample.size / _PIXELS) ** 0.5))
        values = sample[::step, ::step].astype(np.float64)
        values[~(np.isfinite(values) & (values > 0))] = np.nan
        reach = max(1, len(values) // 4)
        change = (values[reach:] / values[:-reach])[len(values) // 4 :]
        known = max(1, np.isfinite(change).sum())
        rises.append(((change > 1.04).sum() - (change < 1 / 1.04).sum()) / known)
        if (change == 1).sum() < 0.75 * known:  # A gradient that was drawn from side to side is no evidence.
            bends += [_bends(lines, spacing, slant) for lines in (values, values.T) for spacing in _SPACINGS]
    every = np.concatenate([[], *bends])
    return float(np.median(every)) if len(every) >= _LEAST_RUNS else math.nan, float(np.mean(rises))


def _bends(values: np.ndarray, spacing: int, slant: float) -> np.ndarray:
    """Score each run of five evenly spaced pixels down a slanted plane: 0 for inverse depth, and 1 for distance.

    Along a plane, inverse depth changes evenly, so the middle value is the mean of the ends. With distances it is their
    harmonic mean, and with stretched distances something between. All three keep the cross-ratio of evenly spaced
    points, 4/3, so that picks out the planes without favouring any.
    """
    count = max(0, len(values) - 4 * spacing)
    runs = np.stack([values[at * spacing :][:count].ravel() for at in range(5)])
    steps, (first, middle, last) = np.diff(runs, axis=0), runs[::2]
    before, between, after = steps[:2], steps[1:3], steps[2:]
    with np.errstate(all="ignore"):
        cross_ratio = (before + between) * (between + after) / (between * (before + between + after))
        planar = (np.abs(cross_ratio - 4 / 3) < 0.02).all(axis=0) & (np.abs(np.sign(steps).sum(axis=0)) == 4)
        slanted = np.abs(last - first) > slant * (first + last)
        return ((first + last - 2 * middle) * (first + last) / (last - first) ** 2)[planar & slanted]

"""A video's scores, and the ways to show them: as text, as JSON, as a picture and as one HTML page."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..media.images import resize, size_of
from ..media.text import write_text
from ..memory.shortlist import spread
from .footage import Change, Reader
from .poses import Pair
from .score import Score

_WORST = 3
"""How many of the worst revisits are shown."""
_WIDTH = 480
"""The width of their pictures."""
_MOST_POINTS = 1500
"""The most points of a curve, which keeps a long video's page small."""
_CURVE_NOTES = {"reversion.rate": "0 is the new look, 1 the old"}


class Label(NamedTuple):
    title: str
    form: str
    hint: str


_LABELS = {
    "recall.psnr": Label("View recall PSNR", "{:.2f} dB", "higher is better"),
    "recall.ssim": Label("View recall SSIM", "{:.3f}", "higher is better"),
    "recall.lpips": Label("View recall LPIPS", "{:.3f}", "lower is better"),
    "depth.psnr": Label("Depth PSNR across the edit", "{:.2f} dB", "higher is better"),
    "depth.ssim": Label("Depth SSIM across the edit", "{:.3f}", "higher is better"),
    "depth.lpips": Label("Depth LPIPS across the edit", "{:.3f}", "lower is better"),
    "clip.similarity": Label("CLIP similarity to the prompt", "{:.2f}", "higher is better"),
    "reversion.rate": Label("Reversion", "{:.1%}", "returning frames nearer the old look than the new"),
    "drift.revisits": Label("Colour drift at revisits", "{:.2f} ΔE", "about 2 can just be seen"),
    "drift.chunks": Label("Colour shift from the first chunk", "{:.2f} ΔE", "new content also moves it"),
    "joins.jump": Label("Jump at joins", "{:.2f}×", "1 is a step like any other"),
}


def label(key: str) -> Label:
    return _LABELS.get(key) or Label(f"VBench {key.partition('.')[2].replace('_', ' ')}", "{:.3f}", "higher is better")


@dataclass(frozen=True, eq=False)
class Revisit:
    group: str
    """What was compared: `recall` for colour, or `depth`."""
    frames: Pair
    psnr: float
    pictures: tuple[np.ndarray, ...]


def worst_revisits(group: str, pairs: Sequence[Pair], psnr: Mapping[int, float], read: Reader) -> list[Revisit]:
    """Pick the lowest pairs, spaced out so that they don't all show one moment."""
    chosen: list[Pair] = []
    for pair in sorted(pairs, key=lambda pair: psnr[pair[1]]):
        if len(chosen) < _WORST and all(abs(pair[1] - other[1]) > len(pairs) // 10 for other in chosen):
            chosen.append(pair)
    return [Revisit(group, pair, psnr[pair[1]], tuple(_fitted(*read([frame])) for frame in pair)) for pair in chosen]


def _fitted(image: np.ndarray) -> np.ndarray:
    width, height = size_of(image)
    size = _WIDTH, max(1, round(_WIDTH * height / width))
    return resize(image, size) if width > _WIDTH else cv2.resize(image, size, interpolation=cv2.INTER_NEAREST)


@dataclass(frozen=True, eq=False)
class Evaluation:
    frames: int
    size: tuple[int, int]
    edits: Sequence[Change]
    scores: Mapping[str, Score]
    """The scores, by keys such as `recall.psnr`."""
    frozen: float
    """The share of frames that stand still while the camera moves."""
    flat: float
    """The share of frames of one colour."""
    worst: Sequence[Revisit]

    @property
    def missing(self) -> dict[str, str]:
        return {key: score.missing for key, score in self.scores.items() if score.value is None}

    @property
    def warnings(self) -> list[str]:
        faults = {"frozen: the camera moves and the picture doesn't": self.frozen, "flat: one colour": self.flat}
        return [f"{max(share, 0.01):.0%} of the frames are {fault}." for fault, share in faults.items() if share]

    def as_json(self) -> dict[str, Any]:
        """Give each score as `group: {name: value}`, with null for a missing one."""
        groups: dict[str, dict[str, Any]] = {}
        for key, score in self.scores.items():
            group, name = key.split(".")
            groups.setdefault(group, {})[name] = score.value
            if group in ("recall", "depth"):
                groups[group]["pairs"] = max(groups[group].get("pairs", 0), len(score.by_frame))
        edits = [{"frame": edit.frame, "scope": edit.scope, "prompt": edit.prompt} for edit in self.edits]
        curves = {key: sorted(score.by_frame.items()) for key, score in self.scores.items() if score.by_frame}
        faults = {"frozen": self.frozen, "flat": self.flat, "warnings": self.warnings, "missing": self.missing}
        return {"frames": self.frames, "size": self.size, "edits": edits, **groups, **faults, "by_frame": curves}

    def rows(self) -> list[tuple[str, str, str]]:
        """List each score's title, its value, and a remark."""
        return [
            (title, "missing", score.missing) if score.value is None else (title, form.format(score.value), hint)
            for key, score in self.scores.items()
            for title, form, hint in [label(key)]
        ]

    @property
    def summary(self) -> str:
        edits = "".join(f", a {edit.scope} edit at frame {edit.frame}" for edit in self.edits)
        return f"{self.frames:,} frames of {self.size[0]}×{self.size[1]}{edits}"

    def text(self) -> str:
        table = [f"{title:<34}{value:>10}  {remark}" for title, value, remark in self.rows()]
        return "\n".join([self.summary, *(f"Warning: {warning}" for warning in self.warnings), *table])

    def worst_sheet(self) -> np.ndarray:
        """Draw the worst revisits, one a row: the first visit on the left, the return on the right."""
        rows = [np.hstack(revisit.pictures) for revisit in self.worst]
        return np.vstack(rows) if rows else np.zeros((16, 32, 3), np.uint8)


def write_report(file: str | Path, evaluation: Evaluation, name: str = "") -> None:
    """Write one HTML page that holds everything it shows. `name` says in its heading what was scored."""
    from jinja2 import Environment, StrictUndefined

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["jpeg"] = _data_address
    page = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    charts = [_chart(key, score.by_frame) for key, score in evaluation.scores.items() if score.by_frame]
    write_text(file, page.render(name=name, result=evaluation, charts=charts))


def _chart(key: str, by_frame: Mapping[int, float]) -> dict[str, Any]:
    """Lay out one score's curve for the page, between round limits."""
    values = np.array(list(by_frame.values()))
    low, high = min(0.0, values.min()), max(1.0, values.max())
    unit = 10 ** np.floor(np.log10(high - low)) / 2
    points = [(frame, by_frame[frame]) for frame in spread(np.sort(list(by_frame)), _MOST_POINTS).tolist()]
    limits = {"low": np.floor(low / unit) * unit, "high": np.ceil(high / unit) * unit}
    return {"title": label(key).title, "note": _CURVE_NOTES.get(key, label(key).hint), "points": points, **limits}


def _data_address(image: np.ndarray) -> str:
    jpeg = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"

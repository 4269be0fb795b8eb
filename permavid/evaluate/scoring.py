"""From footage to its scores, of which the chief is view recall: how alike the two pictures of each revisit are."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from ..depth.alignment import Alignment
from ..depth.predictor import DepthPredictor
from ..errors import InputError
from ..geometry.projection import invert
from ..media.filters import fill_holes
from ..memory.pictures import depth_pictures
from .footage import Footage, Reader, seen_from
from .learned import Unavailable, load_lpips, prompt_similarity, vbench_scores
from .poses import NO_REVISIT, STRAYING, Pair, Poses, Tolerance
from .result import Evaluation, Revisit, worst_revisits
from .score import Score
from .similarity import Measure, psnr, ssim
from .stability import drift, jumps, play, reversion

SIMILARITIES = {"psnr": 1, "ssim": 11, "lpips": 32}
"""The measures of view recall, each with the least side in pixels of the frames that it takes."""
METRICS = (*SIMILARITIES, "clip", "reversion", "drift", "joins", "vbench")
_MOST_LIFELESS = 0.5
"""With a larger share of frozen or flat frames, a video gets no scores for consistency."""
_BATCH_PIXELS = 20_000_000
"""The most pixels of earlier frames that are held at a time."""
_MOST_PAIRS = 96
"""The most pairs that are compared between two chances to interrupt."""


def checked_metrics(names: Iterable[str]) -> list[str]:
    """Check the names of metrics, and put them in order. Each may also be a list of names with commas or spaces."""
    wanted = " ".join([names] if isinstance(names, str) else names).lower().replace(",", " ").split()
    if not wanted or set(wanted) - set(METRICS):
        unknown = ", ".join(name for name in wanted if name not in METRICS) or "an empty list"
        raise InputError(f"Metrics are chosen from {', '.join(METRICS)}; not {unknown}.")
    return [name for name in METRICS if name in wanted]


def evaluate(
    footage: Footage,
    metrics: Iterable[str] = METRICS,
    *,
    predictor: DepthPredictor | None = None,
    tolerance: Tolerance | None = None,
    clip_model: str | Path | None = None,
    device: str = "auto",
    tick: Callable[[], None] = lambda: None,
) -> Evaluation:
    """Score every one of the `metrics` that applies to these edits. One that can't be had is missing, with its reason.

    The `predictor` replaces the footage's own depth. `tick` is called often, and may raise to interrupt.
    """
    metrics, tolerance = checked_metrics(metrics), tolerance or (STRAYING if footage.strays else Tolerance())
    poses = Poses(footage.path, tolerance)
    playback, revisits = play(footage, poses, tick), poses.revisits([edit.frame for edit in footage.edits])
    relit = [edit.frame for edit in footage.edits if edit.scope == "global"]
    local = [edit.frame for edit in footage.edits if edit.scope == "local"]
    lifeless = playback.frozen | playback.flat
    judge = _Judge(footage, lifeless, [name for name in metrics if name in SIMILARITIES], device, tick)
    since = min(local, default=0)
    nowhere = "No pose is visited twice after the local edit." if since else NO_REVISIT
    scores, worst = judge.pairs("recall", [pair for pair in revisits if pair[0] >= since], footage.read, nowhere)
    if relit:
        nowhere = "No pose is visited both before and after a global edit, with no local edit in between."
        depth, worst_depth = judge.pairs("depth", poses.across(relit, local), _gray_depth(footage, predictor), nowhere)
        scores, worst = scores | depth, worst + worst_depth
    if "reversion" in metrics and footage.edits:
        scores["reversion.rate"] = reversion(footage, revisits, tolerance)
    if "drift" in metrics:
        scores |= drift(footage, playback, revisits)
    if "joins" in metrics:
        scores["joins.jump"] = jumps(footage, playback)
    frozen, flat = float(playback.frozen.mean()), float(playback.flat.mean())
    if lifeless.mean() > _MOST_LIFELESS:
        reason = f"Withheld: the video is {'flat' if flat > _MOST_LIFELESS else 'frozen'}, so it only seems consistent."
        scores, worst = dict.fromkeys(scores, Score(missing=reason)), []
    if "clip" in metrics and relit:
        scores |= _tried("clip.similarity", lambda: {"clip.similarity": prompt_similarity(footage, clip_model, device)})
    if "vbench" in metrics:
        scores |= _tried("vbench.average", lambda: vbench_scores(footage, device))
    return Evaluation(len(footage), footage.size, footage.edits, scores, frozen, flat, worst)


def _tried(key: str, work: Callable[[], dict[str, Score]]) -> dict[str, Score]:
    try:
        return work()
    except Unavailable as reason:
        return {key: Score(missing=str(reason))}


@dataclass(frozen=True)
class _Judge:
    """Scores pairs of frames. It loads each measure once, and only when there is a pair."""

    footage: Footage
    lifeless: np.ndarray
    """For each frame, whether it is frozen or flat."""
    names: Sequence[str]
    device: str
    tick: Callable[[], None]

    def pairs(
        self, group: str, pairs: list[Pair], read: Reader | None, nowhere: str
    ) -> tuple[dict[str, Score], list[Revisit]]:
        """Score pairs of frames, and pick the worst.

        Two frozen or flat frames match for the wrong reason, so such a pair is left out.
        """
        kept = [pair for pair in pairs if not self.lifeless[list(pair)].all()]
        if not (kept and read and self.names):
            reason = "It needs depth maps or a depth model." if kept else "Every pair is frozen or flat."
            return {f"{group}.{name}": Score(missing=reason if pairs else nowhere) for name in self.names}, []
        measures, reasons = self._measures
        values = self._compare(kept, read, {"psnr": psnr} | measures)
        scores = {f"{group}.{name}": Score.mean(values.get(name, {}), reasons.get(name, "")) for name in self.names}
        return scores, worst_revisits(group, kept, values["psnr"], read)

    @cached_property
    def _measures(self) -> tuple[dict[str, Measure], dict[str, str]]:
        """The measures that can be had, and for each of the others the reason why not."""
        measures, reasons = {}, {}
        for name in self.names:
            try:
                if min(self.footage.size) < SIMILARITIES[name]:
                    raise Unavailable(f"It needs frames of at least {SIMILARITIES[name]} pixels a side.")
                measures[name] = load_lpips(self.device) if name == "lpips" else {"psnr": psnr, "ssim": ssim}[name]
            except Unavailable as reason:
                reasons[name] = str(reason)
        return measures, reasons

    def _compare(self, pairs: list[Pair], read: Reader, measures: dict[str, Measure]) -> dict[str, dict[int, float]]:
        """Apply each measure to each pair, and file the values under the later frame. Frames are read in batches."""
        step, rows = int(np.clip(_BATCH_PIXELS // math.prod(self.footage.size), 1, _MOST_PAIRS)), list[list[float]]()

        def measured(pair: Pair, *pictures: np.ndarray) -> list[float]:
            a, b = _aligned(self.footage, *pair, *pictures) if self.footage.strays else pictures
            return [measure(a, b) for measure in measures.values()]

        with ThreadPoolExecutor(min(cv2.getNumThreads(), 8)) as pool:
            for start in range(0, len(pairs), step):
                earlier, later = zip(*(batch := pairs[start : start + step]), strict=True)
                rows += pool.map(measured, batch, _pictures(read, earlier), _pictures(read, later))
                self.tick()
        frames = [later for _, later in pairs]
        return {name: dict(zip(frames, column, strict=True)) for name, *column in zip(measures, *rows, strict=True)}


def _aligned(footage: Footage, earlier: int, later: int, old: np.ndarray, new: np.ndarray) -> list[np.ndarray]:
    """Warp the earlier picture into the later one's view.

    Both lose the rim that a miss within tolerance can leave bare.
    """
    depth = next(footage.read_depth([later])) if footage.read_depth else np.zeros(new.shape[:2], np.float32)
    inverse_depth = fill_holes(invert(depth), depth > 0)
    warped = seen_from(footage.path[later], inverse_depth, old, footage.path[earlier])[0]
    rows, columns = (slice(side // 16, side - side // 16) for side in new.shape[:2])
    return [warped[rows, columns], new[rows, columns]]


def _pictures(read: Reader, frames: Sequence[int]) -> list[np.ndarray]:
    """Read frames forwards and each only once, and give them in the order asked for."""
    numbers = sorted(set(frames))
    found = dict(zip(numbers, read(numbers), strict=True))
    return [found[frame] for frame in frames]


def _gray_depth(footage: Footage, predictor: DepthPredictor | None) -> Reader | None:
    """Make a reader of depth as gray pictures, from the predictor or else from the footage's own maps."""
    if predictor is None:
        read = footage.read_depth
        return None if read is None else lambda frames: map(depth_gray, read(frames))

    def predicted(frames: Iterable[int]) -> Iterator[np.ndarray]:
        depths = predictor.predict(np.stack(list(footage.read(frames))))
        return map(depth_gray, Alignment(predictor.metric, not predictor.metric)(depths))

    return predicted


def depth_gray(depth: np.ndarray) -> np.ndarray:
    """Draw inverse depth on its own range, so that a predictor's scale and shift drop out."""
    return depth_pictures([depth])[0]

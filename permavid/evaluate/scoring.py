"""From footage to its scores."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..depth.predictor import DepthPredictor
from ..errors import InputError
from .footage import Footage, Reader
from .learned import CLIP_MODEL, prompt_similarity, vbench_scores
from .poses import NO_REVISIT, STRAYING, Pair, Poses, Tolerance
from .recall import compare, depth_reader
from .result import Evaluation, Revisit, worst_revisits
from .reversion import reversion
from .score import Score, Unavailable
from .similarity import SIMILARITIES, Measure, load_measure, psnr
from .stability import Playback, drift, jumps, play

METRICS = (*SIMILARITIES, "clip", "reversion", "drift", "joins", "vbench")
_MOST_LIFELESS = 0.5
"""With a larger share of frozen or flat frames, a video gets no scores for consistency."""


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
    clip_model: str | Path = CLIP_MODEL,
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
    judge = _Judge(footage, playback, [name for name in metrics if name in SIMILARITIES], device, tick)
    since = min(local, default=0)
    nowhere = "No pose is visited twice after the local edit." if since else NO_REVISIT
    scores, worst = judge.pairs("recall", [pair for pair in revisits if pair[0] >= since], footage.read, nowhere)
    if relit:
        nowhere = "No pose is visited both before and after a global edit, with no local edit in between."
        across = poses.across(relit, local)
        depth, worst_depth = judge.pairs("depth", across, depth_reader(footage, predictor), nowhere)
        scores, worst = scores | depth, worst + worst_depth
    if "reversion" in metrics and footage.edits:
        scores["reversion.rate"] = reversion(footage, revisits, tolerance)
    if "drift" in metrics:
        scores |= drift(footage, playback, revisits)
    if "joins" in metrics:
        scores["joins.jump"] = jumps(footage, playback)
    frozen, flat = float(playback.frozen.mean()), float(playback.flat.mean())
    if (playback.frozen | playback.flat).mean() > _MOST_LIFELESS:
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
    playback: Playback
    names: Sequence[str]
    device: str
    tick: Callable[[], None]

    def pairs(
        self, group: str, pairs: list[Pair], read: Reader | None, nowhere: str
    ) -> tuple[dict[str, Score], list[Revisit]]:
        """Score pairs of frames, and pick the worst.

        Two frozen or flat frames match for the wrong reason, so such a pair is left out.
        """
        lifeless = self.playback.frozen | self.playback.flat
        kept = [pair for pair in pairs if not lifeless[list(pair)].all()]
        if not (kept and read and self.names):
            reason = "It needs depth maps or a depth model." if kept else "Every pair is frozen or flat."
            return {f"{group}.{name}": Score(missing=reason if pairs else nowhere) for name in self.names}, []
        measures, reasons = self._measures
        values = compare(kept, read, self.footage, {"psnr": psnr} | measures, self.tick)
        scores = {f"{group}.{name}": Score.mean(values.get(name, {}), reasons.get(name, "")) for name in self.names}
        return scores, worst_revisits(group, kept, values["psnr"], read)

    @cached_property
    def _measures(self) -> tuple[dict[str, Measure], dict[str, str]]:
        measures, reasons = {}, {}
        for name in self.names:
            try:
                measures[name] = load_measure(name, self.footage.size, self.device)
            except Unavailable as reason:
                reasons[name] = str(reason)
        return measures, reasons

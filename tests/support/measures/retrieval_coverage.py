"""How much of what memory knows the references bring: python -m benchmarks.retrieval_coverage RECORDING"""

from dataclasses import dataclass

import numpy as np

from permavid import World
from permavid.memory import Retrieval, retrieve

from ..truth import Footage, shows, surface

AHEAD, FIRST = 8, 10
SETTINGS = {
    "4 references": Retrieval(budget=4),
    "10 references": Retrieval(),
    "10, filled": Retrieval(fill=True),
    "4, frustum overlap": Retrieval(budget=4, use_depth=False),
    "10, frustum overlap": Retrieval(use_depth=False),
}


@dataclass(frozen=True)
class Coverage:
    pooled: float
    mean: float
    """Each path counts alike, however little there was to bring."""
    references: float


def measure(footage: Footage, settings: dict[str, Retrieval], every: int = 1) -> dict[str, Coverage]:
    index = World.from_footage(footage.images, footage.depths, footage.path).memory.index
    sampled = np.zeros(footage.depths.shape[1:], bool)
    sampled[4::8, 4::8] = True
    points = [surface(depth, footage.path[frame], sampled) for frame, depth in enumerate(footage.depths)]
    counts: dict[str, list[tuple[int, int, int]]] = {name: [] for name in settings}
    for t in range(FIRST, len(footage) - AHEAD, every):
        coming = np.concatenate(points[t + 1 : t + AHEAD + 1])
        shown = np.stack([shows(coming, footage.depths[frame], footage.path[frame]) for frame in range(t + 1)])
        wanted = shown[:, shown.any(axis=0) & ~shown[t]]
        for name, retrieval in settings.items() if wanted.size else ():
            frames = [one.frame for one in retrieve(index[: t + 1], footage.path[t : t + AHEAD + 1], retrieval)]
            counts[name].append((wanted[frames].any(axis=0).sum(), wanted.shape[1], len(frames)))
    return {name: _coverage(*np.array(rows).T) for name, rows in counts.items()}


def _coverage(brought: np.ndarray, wanted: np.ndarray, references: np.ndarray) -> Coverage:
    return Coverage(brought.sum() / wanted.sum(), (brought / wanted).mean(), references.mean())

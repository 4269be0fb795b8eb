"""What comes back after a local edit, and what is kept: python -m benchmarks.local_edits [--recording FOLDER]

A camera walks for five chunks, an object is added, removed or recoloured, and the camera retraces its walk. The old
object is painted a key colour in every stored frame, so that each pixel of it that comes back can be counted. Where an
object is added, the key colour is on it, and known pixels without it in its place count as seen through.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
from support.measures.local_edits import (
    CONDITIONS,
    Case,
    measure,
    recorded_cases,
    removed_anywhere,
    scene_cases,
    whole_frustum_rule,
)
from support.truth import Footage


def _print_table(title: str, cases: list[Case]) -> None:
    if not cases:
        return
    added = np.array([case.action == "add" for case in cases])
    print(f"\n| {len(cases)} objects {title} | Stale references | Old object back | Seen through | Colour kept |")
    print("| --- " * 5 + "|")
    for name, errors in CONDITIONS.items():
        _print(name, np.array([measure(case, errors, seed) for seed, case in enumerate(cases)]), added)
    _print("exact, whole-frustum rule", np.array([whole_frustum_rule(case) for case in cases]), added)


def _print(name: str, counts: np.ndarray, added: np.ndarray) -> None:
    stale, total, came_back, area, kept, known = counts.T
    shares = [_share(came_back[cases], area[cases], max) for cases in (~added, added)]
    print(
        "|", " | ".join([name, f"{stale.sum()} of {total.sum()}", *shares, _share(kept, known, min)]), "|", flush=True
    )


def _share(parts: np.ndarray, wholes: np.ndarray, worst: Callable[[np.ndarray], float]) -> str:
    """Over all cases together, and in the worst one."""
    if not wholes.any():
        return "-"
    return f"{parts.sum() / wholes.sum():.2%} ({worst(parts[wholes > 0] / wholes[wholes > 0]):.2%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recording", type=Path, help="use an RGB-D recording in place of procedural scenes")
    parser.add_argument("--seeds", type=int, nargs=2, default=(4000, 4045), metavar=("FROM", "TO"))
    args = parser.parse_args()
    seeds = range(*args.seeds)
    cases = list(recorded_cases(Footage.recorded(args.recording), seeds) if args.recording else scene_cases(seeds))
    for title, cut_off in (("wholly in view", False), ("cut off by the frame's edge", True)):
        _print_table(title, [case for case in cases if case.cut_off == cut_off])
    for degraded in (False, True) if args.recording else ():
        back, area, kept = zip(
            *(removed_anywhere(Footage.recorded(args.recording), seed, degraded) for seed in seeds), strict=True
        )
        left = np.concatenate(kept)
        print(
            f"Removed anywhere, {'degraded' if degraded else 'sensor'} depth: "
            f"{_share(np.array(back), np.array(area), max)} back"
        )
        print(f"  Views that never showed it keep {left.mean():.2%}, and {left.min():.2%} at worst")


if __name__ == "__main__":
    main()

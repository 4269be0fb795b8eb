"""How well an edit is read from its two pictures: python -m benchmarks.edit_analysis [--recording FOLDER]

Each seed gives one edit, at a size from 128×96 to 832×480, distorted as image editors distort. A mask that isn't found
counts as covering nothing. Edits of colour alone, and local ones, are also tried with the scope `grade`.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from support.synthetic_edits import KINDS, LOCAL, Case, make_case

from permavid import InputError
from permavid.edits.analysis import analyse_edit

GRADES = ("grade", "subtle", "evening")
COVERED, SMALL = 0.95, 0.08


@dataclass(frozen=True)
class Result:
    kind: str
    scope_right: bool
    covered: float
    """The share of the true region that the mask holds."""
    area: float
    """The share of the frame that the mask holds."""
    geometry_right: bool
    seconds: float
    graded: bool | None
    """Whether the scope `grade` was accepted, where there is a right answer."""


def measure(case: Case) -> Result:
    start = time.process_time()
    found = analyse_edit(case.before, case.edited, depth=case.depth)
    seconds = time.process_time() - start
    covered = float(found.mask[case.region].mean()) if found.scope == "local" and case.region.any() else 0.0
    graded = _is_accepted_as_grade(case) if case.kind in (*GRADES, *LOCAL) else None
    right = found.scope == case.scope
    return Result(case.kind, right, covered, float(found.mask.mean()), found.geometry == case.geometry, seconds, graded)


def _is_accepted_as_grade(case: Case) -> bool:
    try:
        analyse_edit(case.before, case.edited, scope="grade")
    except InputError:
        return False
    return True


def _rows(results: list[Result]) -> Iterator[tuple[str, str]]:
    local = [result for result in results if result.kind in LOCAL]
    small = [result for result in local if result.kind != "large"]
    yield "Scope right", _share([result.scope_right for result in results])
    yield "True region covered, mean", f"{np.mean([result.covered for result in local]):.1%}"
    yield f"Masks that cover {COVERED:.0%} of it", _share([result.covered >= COVERED for result in local])
    yield f"Small objects' masks under {SMALL:.0%} of the frame", _share([result.area < SMALL for result in small])
    yield "Their median size", f"{np.median([result.area for result in small]):.1%}"
    yield "Change of geometry right", _share([result.geometry_right for result in local])
    yield "Grades accepted", _share([bool(result.graded) for result in results if result.kind in GRADES])
    yield "Local edits refused as grades", _share([not result.graded for result in local])
    yield "Slowest analysis", f"{max(result.seconds for result in results):.1f} s"


def _share(outcomes: list[bool]) -> str:
    return f"{np.mean(outcomes):.1%} ({sum(outcomes)} of {len(outcomes)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recording", type=Path, help="an RGB-D recording, on which some of the edits are painted")
    parser.add_argument("--seeds", type=int, nargs=2, default=(70_000, 70_280), metavar=("FROM", "TO"))
    args = parser.parse_args()
    seeds = range(*args.seeds)
    if len(seeds) < len(KINDS):
        parser.error(f"give at least {len(KINDS)} seeds, one for each kind of edit")
    results = [measure(make_case(seed, args.recording)) for seed in seeds]
    print("| Measure | Result |\n| --- | --- |")
    for name, value in _rows(results):
        print(f"| {name} | {value} |")
    for seed, result in zip(seeds, results, strict=True):
        if not result.scope_right or (result.kind in LOCAL and result.covered < COVERED):
            print(f"Missed: seed {seed}, {result.kind}, {result.covered:.0%} covered")


if __name__ == "__main__":
    main()

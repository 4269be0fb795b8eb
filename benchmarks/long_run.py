"""Time and peak RAM of each world command, on a short and a long video: python -m benchmarks.long_run

Frames are 832×480, from the `preview` generator, so that nothing but PermaVid's own work is measured. Each command is a
process of its own. The long world takes 4 GB in the temporary folder.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from permavid.media.images import write_image
from permavid.scenes import make_scene

LAP = ("w-49-0.02", "left-49-0.4", "right-49-0.4", "s-49-0.02")


def commands(laps: int) -> dict[str, list[str]]:
    begin, preview = ["start.png", "--depth", "depth.npy"], ["--generator", "preview"]
    return {
        "generate": ["generate", *begin, *preview, "--script", ", ".join(LAP * laps), "--out", "world"],
        "inspect": ["inspect", "world", "--script", LAP[1]],
        "export (video)": ["export", "world", "--out", "film.mp4"],
        "export (colmap)": ["export", "world", "--out", "splat", "--format", "colmap"],
        "edit": ["edit", "world", "--image", "edited.png"],
        "move (one chunk)": ["move", "world", *preview, "--script", LAP[1]],
    }


def measure(laps: int) -> dict[str, tuple[float, float]]:
    """Seconds and megabytes."""
    with tempfile.TemporaryDirectory() as name:
        with ProcessPoolExecutor(1) as apart:  # A child's peak RAM starts at its parent's.
            apart.submit(_write_inputs, Path(name)).result()
        return {title: _run(arguments, Path(name)) for title, arguments in commands(laps).items()}


def _write_inputs(folder: Path) -> None:
    scene = make_scene(11, "outdoor")
    (image,), (depth,) = scene.render(scene.start, (832, 480))
    write_image(folder / "start.png", image)
    np.save(folder / "depth.npy", depth)
    image[280:360, 380:460] = (200, 30, 40)
    write_image(folder / "edited.png", image)


def _run(arguments: list[str], folder: Path) -> tuple[float, float]:
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "permavid", *arguments, "--json"], cwd=folder, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"permavid {arguments[0]} failed")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--laps", type=int, nargs=2, default=(1, 10), help="of 192 frames each (default: 1 10)")
    laps = parser.parse_args().laps
    short, long = map(measure, laps)
    print(f"| Command | {192 * laps[0] + 1:,} frames | {192 * laps[1] + 1:,} frames | Time ratio | More RAM |")
    print("| --- " * 5 + "|")
    for title, (seconds, size) in short.items():
        later, larger = long[title]
        cells = f"{seconds:.1f} s, {size:.0f} MB", f"{later:.1f} s, {larger:.0f} MB", f"{later / seconds:.1f}×"
        print(f"| {title} | {' | '.join(cells)} | {larger - size:+.0f} MB |")


if __name__ == "__main__":
    main()

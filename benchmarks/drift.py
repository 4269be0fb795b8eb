"""Whether colour and scale hold over a closed loop: python -m benchmarks.drift

A camera goes once around a circle in ten chunks while turning a full turn, and so ends at its first view. The generator
films a procedural scene but errs in each chunk: its gain changes by 3%, or its depth has a random scale and shift.
Straight travel is tried in a corridor that is papered with photos.
"""

import argparse

import numpy as np
from support.measures.drift import (
    TRAVELS,
    colour_error,
    loop_error,
    travel_error,
)

from permavid.scenes import make_scene


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(1000, 1006), metavar=("FROM", "TO"))
    seeds, size = range(*parser.parse_args().seeds), (208, 128)
    scenes = [make_scene(seed, "room" if seed % 2 else "outdoor") for seed in seeds]
    rows = {
        "ΔE, 3% gain a chunk": [colour_error(scene, size, 1.03) for scene in scenes],
        "ΔE, 3% loss a chunk": [colour_error(scene, size, 0.97) for scene in scenes],
        "ΔE, 3% loss, uncorrected": [colour_error(scene, size, 0.97, False) for scene in scenes],
        "Pixels, metric depth": [loop_error(scene, size, True, n) for n, scene in enumerate(scenes)],
        "Pixels, relative depth": [loop_error(scene, size, False, n) for n, scene in enumerate(scenes)],
    }
    for name, script in TRAVELS.items():
        for gain in (1, 1.03, 0.97):
            rows[f"ΔE, {name}, gain {gain} a chunk"] = [travel_error(script, gain, seed) for seed in seeds]
    print(f"| {len(scenes)} scenes | Mean | Worst |\n| --- | --- | --- |")
    for name, values in rows.items():
        print(f"| {name} | {np.mean(values):.2f} | {max(values):.2f} |")


if __name__ == "__main__":
    main()

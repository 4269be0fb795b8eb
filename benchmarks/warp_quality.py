"""What the model is told to keep, on real footage: python -m benchmarks.warp_quality RECORDING

Of every six frames the first three are stored, and the control video is made for the other three. Automatic exposure
can't be foreseen, so each frame gets one gain for each channel before it is compared.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
from support.flaws import as_predicted
from support.measures.warp_quality import held_out, scores
from support.truth import Footage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    logging.disable(logging.WARNING)
    footage, rng = Footage.recorded(parser.parse_args().recording), np.random.default_rng(0)
    smoothed = np.stack([as_predicted(depth, rng, warp=0, flicker=0) for depth in footage.depths])
    degraded = np.stack([as_predicted(depth, rng) for depth in footage.depths])
    print(
        "| Depth | Kept pixels | Kept, mean | Kept, least | Frames under 80% | Off by over 40 |\n" + "| --- " * 6 + "|"
    )
    for name, depths in (("sensor", footage.depths), ("smoothed", smoothed), ("degraded", degraded)):
        decibels, kept, off = scores(*held_out(footage, depths)).T
        shares = f"{kept.mean():.1%} | {kept.min():.1%} | {(kept < 0.8).sum()} of {len(kept)}"
        print(f"| {name} | {np.nanmean(decibels):.1f} dB | {shares} | {np.nanmean(off):.1%} |")


if __name__ == "__main__":
    main()

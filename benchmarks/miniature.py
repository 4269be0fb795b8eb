"""Whether the miniature follows the camera and uses its memory: python -m benchmarks.miniature [CHECKPOINT]

Each scene is one that no dataset holds. A camera walks through it as in training, and the model generates one move of
16 frames from the true frame before it.

Camera: a move without references, with its own poses and with those of the next scene's move. Whole frames count.
Memory: the last move of the walk that returns to something, with its retrieved references and with the next scene's
pictures from the same poses. Only revisited surfaces count: those seen earlier in the walk and not in the first frame.
"""

import argparse
from pathlib import Path

import numpy as np
from support.measures.miniature import (
    COMPARISONS,
    MINIATURE,
    measure,
)

from permavid.evaluate.ablation.stage import unseen_seeds
from permavid.evaluate.score import Estimate


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.miniature", description=__doc__)
    parser.add_argument("checkpoint", nargs="?", type=Path, default=MINIATURE)
    parser.add_argument("--scenes", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=1000)
    args = parser.parse_args()
    scenes = measure(args.checkpoint, unseen_seeds(args.first_seed, args.scenes))
    print("| Test | With | PSNR, dB | Against | PSNR, dB | Difference (95% interval) | Scenes |\n" + "| --- " * 7 + "|")
    for test, given, against in COMPARISONS:
        ours, theirs = np.array([(scene[given], scene[against]) for scene in scenes if given in scene]).T
        difference = Estimate.of((ours - theirs).tolist()).text("{:+.2f}")
        print(
            f"| {test} | {given} | {ours.mean():.2f} | {against} | {theirs.mean():.2f} | {difference} | {len(ours)} |"
        )


if __name__ == "__main__":
    main()

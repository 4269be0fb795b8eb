"""Removing a real figure that was laid over real clips, with no model, beside a fill by homographies.

python -m benchmarks.removal REAL_DATA/predicted
"""

import argparse
import time
from pathlib import Path

from support.measures.removal import CLIPS, Composite, homography_fill

from permavid import Preview
from permavid.engine.finished_frames import Tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("predicted", type=Path, help="the folder of clips with predicted depth")
    parser.add_argument("--clips", nargs="+", default=CLIPS)
    args = parser.parse_args()
    print("| Clip | Homographies | PermaVid | Real fill | Changed over 12 px away | CPU-s a frame |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name in args.clips:
        world, began = (clip := Composite.of(args.predicted, name)).world(), time.process_time()
        replayed = world.remove(clip.masks).replay(Preview())
        seconds, frames = (time.process_time() - began) / len(world), list(replayed.frames())
        scores = (clip.psnr(one) for one in (homography_fill(clip.frames, clip.masks), frames))
        real, far = Tally.of_replay(replayed.memory.records).real_share, clip.changed_far_away(frames)
        print(f"| `{name}` | {next(scores):.1f} dB | {next(scores):.1f} dB | {real:.0%} | {far} | {seconds:.2f} |")


if __name__ == "__main__":
    main()

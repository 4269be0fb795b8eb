"""How well painted patches hold on real clips with predicted depth: python -m benchmarks.patches FOLDER [CLIP ...]

FOLDER holds a folder for each clip, with video.mp4 and a video of inverse depth for each network. Five squares are
painted on frame 20, each as an edit of its own with the default settings. A planar tracker follows the same squares.
Sliding is given for each square whose surface has texture enough to measure it.
For the last column an oval cut from another clip is made to pass before the first square.
"""

import argparse
from pathlib import Path

import numpy as np
from support.measures.patches import FRAME, PLACES, hold, painted, square_at, start, untouched, with_passer_by

from permavid.media.video import read_frames


def _row(folder: Path, network: str, figure: np.ndarray) -> list[object]:
    world, centres = start(folder, network), PLACES[folder.name]
    edited, masks = world.cut_to(FRAME), [square_at(world, centre) for centre in centres]
    for mask in masks:
        edited = edited.edit(painted(edited.view, mask))
    holdings, far = hold(world, edited, masks)
    counts = [sum(len(getattr(one, name)) for one in holdings) for name in ("slides", "lacking", "lacking_on_return")]
    textured = [one for one in holdings if np.isfinite(one.slides).sum() >= 10]
    ninths = [
        " ".join(f"{np.nanquantile(getattr(one, name), 0.9):.2f}" for one in textured)
        for name in ("slides", "tracker_slides")
    ]
    crossed, ovals = with_passer_by(world, centres[0], figure)
    cut = crossed.cut_to(FRAME)
    same, passing = untouched(crossed, cut.edit(painted(cut.view, masks[0])), ovals)
    return [f"{folder.name}, {network}", *counts, *ninths, far, f"{same / passing:.2%}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.patches", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("clips", nargs="*", default=list(PLACES))
    args = parser.parse_args()
    figure = next(read_frames(args.folder / "dancer" / "video.mp4", [FRAME]))
    titles = ["Clip", "Shown", "Lacking", "On the way back", "Sliding", "Tracker", "Far", "Untouched"]
    print("| " + " | ".join(titles) + " |\n" + "| --- " * len(titles) + "|")
    for clip in args.clips:
        for depth in sorted((args.folder / clip).glob("depth*.mp4")):
            print("| " + " | ".join(map(str, _row(args.folder / clip, depth.stem, figure))) + " |", flush=True)


if __name__ == "__main__":
    main()

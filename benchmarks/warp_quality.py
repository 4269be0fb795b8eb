"""Held-out views of real clips, with a sensor's depth and with predicted: python -m benchmarks.warp_quality FOLDER

FOLDER has recordings in `rgbd/*/`, and clips in `predicted/*/` as `video.mp4` beside videos of inverse depth. Of every
six frames the first three are stored, and warped into the others. Poses that aren't given are measured on the whole
clip, and what moves in a held-out frame is not compared. Automatic exposure can't be foreseen, so each frame gets one
gain for each channel first.
"""

import argparse
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from support.measures.warp_quality import held_out, scores
from support.truth import Footage

from permavid import World
from permavid.media.depth_maps import DepthMaps
from permavid.media.video import read_frames


def clips(folder: Path) -> Iterator[tuple[str, Footage, np.ndarray]]:
    """Each clip's name, its posed frames, and masks of what stands still in them."""
    for recording in sorted(folder.glob("rgbd/*/")):
        if (recording / "cameras.json").exists():
            footage = Footage.recorded(recording)
            yield recording.name, footage, np.ones(footage.depths.shape, bool)
        else:
            yield recording.name, *measured(recording / "color", DepthMaps.open(recording / "depth", "millimetres"))
    for depth in sorted(folder.glob("predicted/*/depth*.mp4")):
        yield (
            f"{depth.parent.name}, {depth.stem}",
            *measured(depth.parent / "video.mp4", DepthMaps.open(depth, "inverse")),
        )


def measured(source: Path, depths: DepthMaps) -> tuple[Footage, np.ndarray]:
    images = np.stack(list(read_frames(source)))
    world, frames = World.from_footage(images, depths), range(len(images))
    footage = Footage(images, np.stack([world.memory.depth(frame) for frame in frames]), world.path)
    return footage, ~np.stack([world.moving(frame) for frame in frames])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    logging.disable(logging.WARNING)
    print("| Clip | Sure colour | Of the view | Known colour | Of the view |\n" + "| --- " * 5 + "|")
    for name, footage, still in clips(parser.parse_args().folder):
        seen, rest = held_out(footage, every=2)
        true, cells = footage.images[rest], []
        for where in (seen.sure, seen.known):
            cells.append(f"{np.nanmean(scores(seen.rgb, where & still[rest], true)[:, 0]):.1f} dB | {where.mean():.1%}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

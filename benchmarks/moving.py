"""Finding what moves: python -m benchmarks.moving [FRAMES MASKS]...

FRAMES and MASKS are folders of a real clip and its true masks. The clip is given one depth throughout, and its poses
are measured. A walker in procedural scenes is always tried: the camera watches it pass, looks away and back.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
from support.measures.moving import revisit

from permavid import World
from permavid.media.video import read_frames
from permavid.scenes import make_scene


def on_clip(frames: Path, masks: Path) -> tuple[float, float]:
    """The shares of the subject, and of the rest, that are found to move."""
    images, true = np.stack(list(read_frames(frames))), np.stack(list(read_frames(masks))).any(axis=3)
    world = World.from_footage(images, np.full(true.shape, 8.0))
    found = np.stack([world.moving(frame) for frame in range(len(world))])
    return found[true].mean(), found[~true].mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*")
    folders = parser.parse_args().folders
    logging.disable(logging.WARNING)
    for frames, masks in zip(folders[::2], folders[1::2], strict=True):
        print("{}: {:.1%} of the subject is found, and {:.1%} of the rest".format(frames.name, *on_clip(frames, masks)))
    scenes = [make_scene(seed, "room" if seed % 2 else "outdoor") for seed in range(1000, 1006)]
    for pace in (0.07, 0.02):
        walker, kept = np.transpose([revisit(scene, pace=pace) for scene in scenes])
        print(f"{pace} m a frame: at worst {walker.max():.1%} of the walker is kept, and {kept.mean():.0%} of the view")


if __name__ == "__main__":
    main()

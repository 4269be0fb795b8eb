"""Real clips replayed through the warp along their own path, and steadied after a known shake, with no model.

python -m benchmarks.another_camera REAL_DATA/predicted
"""

import argparse
from pathlib import Path

import numpy as np
from support.measures.removal import CLIPS, psnr, read_clip, shaken

from permavid import CameraPath, Preview, World

_NUDGE = 1e-5
"""Metres by which the clip's own path is moved. A path that is exactly its own would not be warped at all."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("predicted", type=Path, help="the folder of clips with predicted depth")
    parser.add_argument("--clips", nargs="+", default=CLIPS)
    parser.add_argument("--frames", type=int, default=16)
    args = parser.parse_args()
    print("| Clip | Own path | Shaken | Shake taken out | Locked off |\n| --- | --- | --- | --- | --- |")
    for name in args.clips:
        frames, depths, truth, shake = shaken(*(part[: args.frames] for part in read_clip(args.predicted / name)))
        world = World.from_footage(frames, depths)
        nudged, steady = world.path.camera_to_world.copy(), world.path.camera_to_world @ np.linalg.inv(shake)
        nudged[:, 0, 3] += _NUDGE
        own, undone = (world.replay(Preview(), path=CameraPath(one, world.path.intrinsics)) for one in (nudged, steady))
        scores = [psnr(list(own.frames()), frames), psnr(frames, truth), psnr(list(undone.frames()), truth)]
        if name in ("robot", "highway"):  # Only these cameras stood still, so only their originals are locked off.
            scores.append(psnr(list(world.replay(Preview(), stabilise="locked").frames()), truth))
        print(f"| `{name}` | {' | '.join(f'{score:.1f} dB' for score in scores)} |", flush=True)


if __name__ == "__main__":
    main()

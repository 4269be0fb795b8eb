"""What keeping the source costs and gives: python -m benchmarks.masters {start,memory,detail} FOLDER

FOLDER holds `video.mp4` and an 8-bit video of its inverse depth whose name begins with `depth`.

start   The clip, played to and fro at 1080p with grain, is started: disk for a minute, and the bar's longest pause.
memory  It is started at 4K, painted on, replayed and exported, at two lengths: each command's peak of RAM. A
        command inherits this process's own peak, so the figures are upper bounds.
detail  Its first frame is a photo, from which a lossy model walks away and back: exports against plain enlarging.
"""

import argparse
import os
import subprocess
import sys
import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from permavid import CameraPath, Preview, World
from permavid.media.depth_maps import DepthMaps
from permavid.media.images import read_image, resize, size_of, write_image
from permavid.media.video import read_frames, write_video
from permavid.world.delivery import Shot


def to_and_fro(source: Path, target: Path, count: int, size: tuple[int, int] | None = None) -> None:
    frames, random = list(read_frames(source)), np.random.default_rng(0)
    frames += frames[-2:0:-1]
    grain = random.normal(0, 3, (size[1] + 64, size[0], 1)).astype(np.int8).repeat(3, axis=2) if size else None

    def frame(number: int) -> np.ndarray:
        if not size:
            return frames[number % len(frames)]
        return cv2.add(resize(frames[number % len(frames)], size), grain[random.integers(64) :][: size[1]], dtype=0)

    write_video(target, map(frame, range(count)), 30, crf=20 if size else 10)


def start(clip: Path, depth: Path, folder: Path, count: int = 240) -> None:
    to_and_fro(clip, folder / "clip.mp4", count, (1920, 1080))
    to_and_fro(depth, folder / "depth.mp4", count)
    ticks = [("Opening", time.process_time())]
    world = World.from_footage(
        folder / "clip.mp4",
        DepthMaps.open(folder / "depth.mp4", "inverse"),
        scratch=folder,
        on_progress=lambda stage, done, total: ticks.append((stage, time.process_time())),
    )
    ticks.append(("", time.process_time()))
    world.save(folder / "world")
    write_video(folder / "world" / "video.mp4", world.frames(), world.fps)
    stored = sum(file.stat().st_size for file in (folder / "world").rglob("*") if file.parent.name != "sources")
    print(f"Beside the source, a minute takes {stored / count * 1800 / 1e9:.2f} GB.")
    pause, stage = max((later - earlier, stage) for (stage, earlier), (_, later) in pairwise(ticks))
    print(f"A frame takes {(ticks[-1][1] - ticks[0][1]) / count:.2f} s. The longest pause is {pause:.1f} s: {stage}.")


def memory(clip: Path, depth: Path, folder: Path) -> None:
    def peak(*arguments: object) -> str:
        command = [sys.executable, "-m", "permavid", *map(str, arguments), "--json"]
        _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL).pid, 0)
        assert status == 0
        return f"{arguments[0]} {usage.ru_maxrss * (1 if sys.platform == 'darwin' else 1024) / 1e9:.2f} GB"

    for count in (16, 64):
        to_and_fro(clip, folder / "clip.mp4", count, (3840, 2160))
        to_and_fro(depth, folder / "depth.mp4", count)
        world, given = f"world{count}", ("--depth", "depth.mp4", "--depth-kind", "inverse", "--depth-model", "none")
        peaks = [peak("start", "clip.mp4", *given, "--out", world)]
        peak("export", world, "--frame", 8, "--out", "frame.png", "--overwrite")
        write_image(folder / "frame.png", cv2.circle(read_image(folder / "frame.png"), (1920, 1700), 150, 255, -1))
        peaks.append(peak("edit", world, "--frame", 8, "--image", "frame.png", "--depth-model", "none"))
        peaks.append(peak("replay", world, "--generator", "preview", "--out", f"replayed{count}"))
        peaks.append(peak("export", f"replayed{count}", "--out", "master.mp4", "--overwrite"))
        print(f"{count} frames of 4K: {', '.join(peaks)}")


class LossyModel:
    """Shows what a preview does, but softer and a little darker, as a pass through a video model leaves it."""

    def generate(self, request):
        chunk = Preview().generate(request)
        frames = [cv2.imdecode(cv2.imencode(".jpg", one, (cv2.IMWRITE_JPEG_QUALITY, 70))[1], 1) for one in chunk.frames]
        return replace(chunk, frames=np.uint8(np.array(frames) * 0.98 + 0.5), original=True)


def detail(clip: Path, depth: Path, folder: Path) -> None:
    photo = next(read_frames(clip))
    size = size_of(photo)
    world = World.from_image(photo, DepthMaps.open(depth, "inverse")[0], size=(size[0] * 4 // 9, size[1] * 4 // 9))
    script = "turn left 20 and forward 0.2 for 9 frames, go back to start for 9 frames"
    world = world.move(CameraPath.from_script(script), LossyModel())
    exported, plain = Shot.of(world, size=size).picture(len(world) - 1), resize(world.view, size)
    print(f"Back at the photo's view: {cv2.PSNR(exported, photo):.1f} dB, against {cv2.PSNR(plain, photo):.1f} dB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    measures = {one.__name__: one for one in (start, memory, detail)}
    parser.add_argument("measure", choices=measures)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        measures[args.measure](args.folder / "video.mp4", max(args.folder.glob("depth*.mp4")), Path(folder))


if __name__ == "__main__":
    main()

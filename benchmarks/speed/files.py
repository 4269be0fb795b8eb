"""Imports and exports, each beside the bare library call or the same work on a small world.

The footage is the procedural corridor at 832×480.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np
from support.corridor import Corridor

from permavid import CameraPath, Preview, World
from permavid.media.depth_maps import DepthMaps
from permavid.media.video import read_frames, write_video
from permavid.world.delivery import Shot, export_passes
from permavid.world.export import export_splat_folder

from . import Options, Row, timed

SIZE, SHORT, LONG = (832, 480), 25, 193


def measure(options: Options) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        yield from _huge_photos(folder)
        images, depths = Corridor().render(CameraPath.origin(), SIZE)
        script = f"forward 1 and turn left 30 for {LONG} frames"
        world, path = World.from_image(images[0], depths[0], scratch=folder), CameraPath.from_script(script)
        chunk = replace(Preview().generate(world.request(path)), original=True)  # Splats leave previews out.
        world = world.remember(path, chunk, match_colour=False, measure_poses=False)
        yield from _exports(world, folder)
        yield from _imports(folder)


def _huge_photos(folder: Path) -> Iterator[Row]:
    """Each is written by a process of its own, since a child starts with its parent's peak."""
    for name, mode in (("photo.jpg", "RGB"), ("photo.png", "RGBA")):
        write = f"Image.effect_noise((500, 500), 40).convert({mode!r}).resize((12000, 12000)).save({name!r})"
        subprocess.run([sys.executable, "-c", f"from PIL import Image; {write}"], cwd=folder, check=True)
        start = ["start", folder / name, "--depth-model", "none", "--out", folder / "world", "--overwrite"]
        command = subprocess.Popen([sys.executable, "-m", "permavid", *start], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(command.pid, 0)
        assert status == 0
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        yield Row(
            work=f"`permavid start`, 144 megapixels of {mode} in {name}",
            seconds=usage.ru_utime + usage.ru_stime,
            note=f"{peak / 1e9:.2f} GB of RAM",
        )


def _exports(world: World, folder: Path) -> Iterator[Row]:
    def video(name: str, fps: float | None = None) -> Callable[[World], object]:
        def write(world: World) -> None:
            shot = Shot.of(world, fps=fps, keep_duration=True)
            write_video(folder / name, shot.pictures(world.frame), shot.fps, prores=name.endswith(".mov"))

        return write

    def passes(format: str, *names: str) -> Callable[[World], object]:
        return lambda world: export_passes(world, folder / format / names[0], format, names, overwrite=True)

    exports = {
        "H.264": video("a.mp4"),
        "ProRes": video("a.mov"),
        "H.264 at 24 fps, interpolated": video("b.mp4", 24),
        "EXR picture and depth": passes("exr", "rgb", "depth"),
        "PNG depth": passes("png", "depth"),
        "PNG mattes": passes("png", "generated", "moving", "edits"),
        "COLMAP folder": lambda world: export_splat_folder(world, folder / "splat", "colmap", overwrite=True),
    }
    for name, export in exports.items():
        short, long = (timed(lambda: export(world.rewind(count)), 1) / count for count in (SHORT, LONG))  # noqa: B023
        yield Row(
            work=f"Export, a frame of {LONG}: {name}", seconds=long, baseline=f"of {SHORT}", baseline_seconds=short
        )


def _imports(folder: Path) -> Iterator[Row]:
    maps = folder / "png" / "depth" / "depth"
    yield Row(
        work=f"Reading {LONG} depth maps, with the check of their kind",
        seconds=timed(lambda: [one.max() for one in DepthMaps.open(maps)]),
        baseline="OpenCV's decoding alone",
        baseline_seconds=timed(lambda: [cv2.imread(str(file), cv2.IMREAD_UNCHANGED) for file in maps.iterdir()]),
    )
    for name, file in (("H.264", folder / "a.mp4"), ("ProRes", folder / "a.mov")):
        yield Row(
            work=f"Reading {LONG} frames of {name}",
            seconds=timed(lambda: list(map(np.shape, read_frames(file)))),  # noqa: B023
            baseline="PyAV alone",
            baseline_seconds=timed(lambda: _decode(file)),  # noqa: B023
        )


def _decode(file: Path) -> None:
    with av.open(str(file)) as video:
        for frame in video.decode(video=0):
            frame.to_ndarray(format="rgb24")

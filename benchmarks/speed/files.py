"""Exports of a long world, each beside the same export of a short one.

The footage is the procedural corridor at 832×480.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from support.corridor import Corridor

from permavid import CameraPath, Preview, World
from permavid.media.video import write_video
from permavid.world.delivery import Shot, export_passes
from permavid.world.export import export_splat_folder

from . import Options, Row, timed

SIZE, SHORT, LONG = (832, 480), 25, 193


def measure(options: Options) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        images, depths = Corridor().render(CameraPath.origin(), SIZE)
        script = f"forward 1 and turn left 30 for {LONG} frames"
        world, path = World.from_image(images[0], depths[0], scratch=folder), CameraPath.from_script(script)
        chunk = replace(Preview().generate(world.request(path)), original=True)  # Splats leave previews out.
        world = world.remember(path, chunk, match_colour=False, measure_poses=False)
        yield from _exports(world, folder)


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

"""Contact sheets of what stock VACE is shown in eight ordinary shots: python -m benchmarks.control_sheet OUT [DATA]

Each picture gets a PNG in OUT, with a row for each shot. The first picture is of the built-in town. DATA is the folder
of real recordings that the tests read from PERMAVID_REAL_DATA; it adds three pictures with a sensor's depth and three
with predicted depth. The command prints the figures that the control video is held to.
"""

import argparse
import logging
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from support.truth import Footage

from permavid import CameraPath, World
from permavid.generation.conditioning import GRAY
from permavid.generation.control import Control, control_for
from permavid.generation.generator import Chunk, ChunkRequest
from permavid.geometry.projection import invert
from permavid.media.depth_maps import DepthMaps
from permavid.media.filters import fill_holes
from permavid.media.images import write_image
from permavid.media.video import read_frames
from permavid.scenes import make_scene

FRAMES = 17
SHOWN = (0, 4, 8, 12, 16)
TILE_WIDTH = 256


class Filling:
    """Stands in for a model on the way out of a return: it spreads memory's colour and depth into the holes."""

    def generate(self, request: ChunkRequest) -> Chunk:
        seen = request.memory.render(request.path)
        frames = [fill_holes(rgb, known).astype(np.uint8) for rgb, known in zip(seen.rgb, seen.known, strict=True)]
        return Chunk(np.array(frames), np.array([invert(fill_holes(invert(one), one > 0)) for one in seen.depth]))


def pictures(data: Path | None) -> Iterator[tuple[str, World]]:
    scene = make_scene(1, "outdoor")
    images, depths = scene.render(scene.start, (416, 240))
    yield "built-in", World.from_image(images[0], depths[0])
    if data is None:
        return
    footage = Footage.recorded(data / "rgbd" / "lounge")
    for frame in (9, 47):
        lens = footage.path.intrinsics[frame]
        yield f"lounge-{frame}", World.from_image(footage.images[frame], footage.depths[frame], intrinsics=lens)
    box = data / "rgbd" / "box"
    yield (
        "box",
        World.from_image(next(read_frames(box / "color", [2])), DepthMaps.open(box / "depth", "millimetres")[2]),
    )
    for name in ("tower", "dancer", "forest"):
        folder = data / "predicted" / name
        depth = DepthMaps.open(min(set(folder.glob("*.mp4")) - {folder / "video.mp4"}), "inverse")[20]
        yield name, World.from_image(next(read_frames(folder / "video.mp4", [20])), depth, max_pixels=416 * 240)


def shots(world: World) -> Iterator[tuple[str, Control]]:
    """Moves are in proportion to the distance of the subject, taken to be the nearest tenth of the picture's middle."""
    depth, (width, height) = world.memory.depth(0), world.size
    middle = depth[height // 4 : -height // 4, width // 4 : -width // 4]
    distance = float(np.quantile(middle[middle > 0], 0.1))

    def path(move: str) -> CameraPath:
        return CameraPath.from_script(f"{move} for {FRAMES} frames")

    def control(start: World, move: str | CameraPath) -> Control:
        return control_for(start.request(path(move) if isinstance(move, str) else move), overlap=1)

    def moved(start: World, move: CameraPath) -> World:
        return start.move(move, Filling(), match_colour=False, measure_poses=False)

    yield "push in", control(world, f"forward {0.55 * distance:.3f}")
    yield "pull back", control(world, f"back {0.5 * distance:.3f}")
    yield "pan", control(world, "turn right 35")
    yield "orbit", control(world, f"orbit left 25 radius {distance:.3f}")
    yield "crane", control(world, f"rise {0.25 * distance:.3f} and tilt down 10")
    out = path(f"turn right 35 and strafe right {0.1 * distance:.3f}")
    back = out[::-1]
    away = moved(world, out)
    yield "return", control(away, back)
    disc = cv2.circle(np.zeros((height, width), np.uint8), (width // 2, height // 2), height // 8, 1, -1).view(bool)
    painted = world.edit(np.where(disc[..., None], np.uint8([255, 0, 255]), world.view), disc, "local")
    yield "return after a local edit", control(moved(painted, out), back)
    night = (away.view * [0.3, 0.4, 0.8]).astype(np.uint8)
    yield "return after a global edit", control(away.edit(night, scope="global"), back)


def row(title: str, control: Control) -> np.ndarray:
    height = TILE_WIDTH * control.mask.shape[1] // control.mask.shape[2]
    tiles = [cv2.resize(control.video[frame], (TILE_WIDTH, height), interpolation=cv2.INTER_AREA) for frame in SHOWN]
    strip = np.hstack([np.pad(tile, ((18, 2), (2, 2), (0, 0)), constant_values=255) for tile in tiles])
    return cv2.putText(strip, title, (2, 13), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA)


def figures(control: Control) -> tuple[float, int, int]:
    """The most depth in a mostly coloured frame, the least span of a frame's depth, and the most shapes in a mask."""
    depth = control.mask & (control.video[..., 0] != GRAY)
    in_colour = depth[control.mask.mean(axis=(1, 2)) < 0.5].mean(axis=(1, 2)).max()
    spans = [int(np.ptp(frame[where])) for frame, where in zip(control.video, depth, strict=True) if where.any()]
    shapes = max(cv2.connectedComponents(frame.view(np.uint8))[0] - 1 for frame in control.mask)
    return in_colour, min(spans, default=0), shapes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("data", type=Path, nargs="?")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    args.out.mkdir(parents=True, exist_ok=True)
    print(
        "| Picture | Depth in colour frames | Levels after a global edit | Shapes in a mask | Kept of a push-in's end |"
    )
    print("| --- " * 5 + "|")
    for name, world in pictures(args.data):
        controls = dict(shots(world))
        write_image(args.out / f"{name}.png", np.vstack([row(*shot) for shot in controls.items()]))
        in_colour, spans, shapes = zip(*map(figures, controls.values()), strict=True)
        kept = 1 - controls["push in"].mask[-1].mean()
        print(f"| {name} | {max(in_colour):.1%} | {spans[-1]} | {max(shapes)} | {kept:.0%} |")


if __name__ == "__main__":
    main()

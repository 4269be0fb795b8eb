"""A world as folders of frames, and its valid memory in the forms that splat trainers read."""

import json
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ..camera.formats.colmap import write_colmap
from ..camera.formats.nerfstudio import write_transforms
from ..errors import InputError
from ..media.files import atomic, check_free
from ..media.images import resize, write_image
from ..memory.points import point_cloud
from ..memory.repair import repair
from .world import World

SPLAT_FORMATS = ("nerfstudio", "colmap")
_CLOUD_FRAMES = 60
"""Frames that give points, spread over the world, so that a cloud's size doesn't grow with the video's length."""
_POINTS_PER_FRAME = 6000
"""With that many frames, this gives a splat trainer about as many points as COLMAP would."""
_STAGE = ".permavid-export"
"""The hidden folder in which an export is written before it takes its place."""
_RECORD = ".permavid-{}.json"
"""The hidden file that lists, for one kind of export, each file that PermaVid wrote, with its size and time."""
_LEAST_LABELLED = 144
"""Pixels of height below which a take's label would hide the picture."""
_WRITERS = 4
"""Threads that compress files. More would wait for the one that makes the pictures."""
_PLY_HEADER = "ply\nformat binary_little_endian 1.0\nelement vertex {count}\n{properties}end_header\n"


def export_splat_folder(
    world: World,
    folder: str | Path,
    format: str = "nerfstudio",
    overwrite: bool = False,
    among: Sequence[int] | None = None,
) -> int:
    """Write the RGB bank's frames, or those `among` some, with their cameras and a point cloud. Return how many.

    Previews are left out, since their holes are only blur. So are frames that an edit outdated, unless no others are
    left: then the edit is drawn into them.
    """
    if format not in SPLAT_FORMATS:
        raise InputError(f"A splat folder's format is one of {', '.join(SPLAT_FORMATS)}, not {format!r}.")
    index, wanted = world.memory.index, among or range(len(world))
    frames = [one for one in wanted if index.rgb_valid[one]] or [one for one in wanted if index.rgb_usable[one]]
    if not frames:
        raise InputError("None of these frames can train a splat: each is a preview, or was outdated by an edit.")
    (positions, colours), names = coloured_points(world), [f"{frame:06d}.png" for frame in frames]
    with staged(Path(folder), overwrite, "frames") as stage:
        images = (repair(world.memory, frame).rgb for frame in frames)
        write_each(write_image, (stage / "images" / name for name in names), images)
        if format == "nerfstudio":
            _write_ply(stage / "points.ply", positions, colours)
            files = [f"images/{name}" for name in names]
            write_transforms(stage / "transforms.json", world.path[frames], files, world.size, "points.ply")
        else:
            _write_ply(stage / "sparse" / "0" / "points3D.ply", positions, colours, normals=True)
            write_colmap(stage / "sparse" / "0", world.path[frames], names, world.size, positions, colours)
    return len(frames)


def export_frames(images: Iterable[np.ndarray], numbers: range, folder: Path, overwrite: bool = False) -> None:
    with staged(folder, overwrite, "frames") as stage:
        write_each(write_image, (stage / f"{number:06d}.png" for number in numbers), images)


def side_by_side(worlds: Mapping[int, World], frame: int) -> np.ndarray:
    """Put one frame of several takes side by side, each under its number. A take that has ended holds its last."""
    height = max(world.size[1] for world in worlds.values())
    panels = []
    for number, world in worlds.items():
        size = round(world.size[0] * height / world.size[1]), height
        panel = Image.fromarray(resize(world.frame(min(frame, len(world) - 1)), size))
        if height >= _LEAST_LABELLED:
            label = {"font_size": height // 18, "stroke_width": 1 + height // 300, "stroke_fill": "black"}
            ImageDraw.Draw(panel).text((height // 40, height // 60), f"Take {number}", "white", **label)  # type: ignore[arg-type]
        panels.append(np.asarray(panel))
    return np.hstack(panels)


@contextmanager
def staged(folder: Path, overwrite: bool, kind: str) -> Iterator[Path]:
    """Give a hidden folder to write into, whose files then replace those of the last export of this `kind`.

    Only files that are on record as PermaVid's, and unchanged since, are deleted. While the hidden folder is there the
    export is unfinished, and if the folder holds nothing of the user's, another may take its place unasked.
    """
    stage, record = folder / _STAGE, folder / _RECORD.format(kind)
    if folder.is_file():
        raise InputError(f"{folder} is a file, and this export is a folder.")
    there, recorded = _stamps(folder), set()
    with suppress(OSError, ValueError, TypeError):  # Then nothing is on record.
        recorded = set(json.loads(record.read_bytes()))
    ours = {file: stamp for file, stamp in there.items() if stamp in recorded}
    check_free(folder, overwrite or (stage.is_dir() and ours == there))
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir(parents=True)
    try:
        yield stage
    except BaseException:
        shutil.rmtree(stage)
        raise
    new = _stamps(stage)
    with atomic(record, within=stage) as draft:
        draft.write_text(json.dumps([*ours.values(), *new.values()]))
    for file, _ in _stamps(folder).items() & ours.items():
        file.unlink()
    for file in new:
        (target := folder / file.relative_to(stage)).parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)
    shutil.rmtree(stage)


def _stamps(folder: Path) -> dict[Path, str]:
    """Describe each file in a folder by its name, its size and its time, except for an export's hidden ones."""
    names = {file: file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()}
    return {
        file: f"{name} {file.stat().st_size} {file.stat().st_mtime_ns}"
        for file, name in names.items()
        if not name.startswith(".permavid-")
    }


def export_points(world: World, file: str | Path) -> None:
    """Write a PLY file of the surfaces whose colour is valid."""
    _write_ply(Path(file), *coloured_points(world))


def write_each(
    write: Callable[[Path, np.ndarray], None],
    files: Iterable[Path],
    images: Iterable[np.ndarray],
    on_file: Callable[[], object] = lambda: None,
) -> None:
    """Write each image to its file, a few at a time, so that every core compresses and RAM stays flat."""
    writing: deque[Future[None]] = deque()
    with ThreadPoolExecutor(_WRITERS) as pool:
        for file, image in zip(files, images, strict=True):
            writing.append(pool.submit(write, file, image))
            if len(writing) > 2 * _WRITERS:
                writing.popleft().result()
            on_file()
        for one in writing:
            one.result()


def coloured_points(world: World) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions and colours of points on the surfaces whose colour is valid."""
    points = point_cloud(world.memory, _CLOUD_FRAMES, _POINTS_PER_FRAME)
    if not points.coloured.any():
        raise InputError(
            "The world has no points to export: none of its valid frames has depth nearer than the sky. "
            "Start it with a depth map or a depth model."
        )
    return points.positions[points.coloured], points.rgb[points.coloured]


def _write_ply(file: Path, positions: np.ndarray, colours: np.ndarray, normals: bool = False) -> None:
    """Write coloured points. The original splat trainer needs `normals`, but a viewer would shade their zeros black."""
    floats = ["x", "y", "z", *(["nx", "ny", "nz"] if normals else [])]
    vertices = np.zeros(len(positions), [("floats", "<f4", len(floats)), ("colour", "u1", 3)])
    vertices["floats"][:, :3], vertices["colour"] = positions, colours
    named = [f"float {name}" for name in floats] + [f"uchar {name}" for name in ("red", "green", "blue")]
    header = _PLY_HEADER.format(count=len(vertices), properties="".join(f"property {one}\n" for one in named))
    with atomic(file) as partial:
        partial.write_bytes(header.encode() + vertices.tobytes())

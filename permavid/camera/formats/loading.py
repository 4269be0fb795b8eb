"""Finding out what kind of camera file a user gave."""

import csv
import json
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from ...errors import InputError
from ...media.text import read_text
from ..trajectory import Trajectory
from . import arrays, chan, colmap, gltf, nerfstudio, tables, unreal
from .conventions import Conventions, Notes, Recording

SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".npy", ".npz", ".bin", ".chan", ".nk", ".gltf", ".glb")
_SCENE_FORMATS = {".fbx": "FBX", ".abc": "Alembic", ".blend": "Blender's own format", ".usd": "USD"}
"""The formats that are refused, by how their suffix begins, since USD has several."""
_USUAL_NAMES = ("poses.npy", "pose.json", "poses.txt", "transforms.json", "camera_path.json", "camera_extrinsics.json")
_COLMAP_FOLDERS = (".", "0", "sparse", "sparse/0")
_EUROC = ("state_groundtruth_estimate0/data.csv", "mav0/state_groundtruth_estimate0/data.csv")
_COMPANIONS = {"intrinsics.npy": ("poses.npy", "w2c.npy", "c2w.npy", "extrinsics.npy")} | {
    f"{name}.{kind}": (f"images.{kind}",)
    for name in ("cameras", "points3D", "rigs", "frames")
    for kind in ("txt", "bin")
}


def load_path(
    source: Path, camera: str | None, mirror_vertical: bool, asked: Conventions, sensor: tuple[float, float] | None
) -> tuple[Trajectory, Notes]:
    """Read a camera file, or the one in a folder. `CameraPath.load` describes the arguments."""
    try:
        source = _file_in(source) if source.is_dir() else _main_file(source)
        refuse_scene_formats(source)
        if sensor and source.suffix.lower() != ".chan":
            raise InputError("A sensor size is for a .chan file. Other formats say what their lens is.")
        with np.errstate(all="ignore"):  # Whatever overflows is refused as a pose or a lens.
            return _read(source, camera, mirror_vertical, sensor).read(asked, Conventions.said_in(source.stem))
    except (ValueError, OSError, csv.Error) as error:
        raise InputError(f"Can't read cameras from {source}. {_cause(error)}") from error


def refuse_scene_formats(file: Path) -> None:
    """Refuse a 3D program's own file, and say how its camera can be converted."""
    if name := next((name for suffix, name in _SCENE_FORMATS.items() if file.suffix.lower().startswith(suffix)), None):
        raise InputError(
            f"{name} is not supported. Go by way of Blender, which opens it and can export and import the camera as "
            ".glb or .chan. Nuke's Camera node reads and writes .chan itself."
        )


def _read(file: Path, camera: str | None, mirror_vertical: bool, sensor: tuple[float, float] | None) -> Recording:
    match file.suffix.lower():
        case ".json":
            return _read_json(file, camera, mirror_vertical)
        case ".npy":
            return arrays.read_npy(file)
        case ".npz":
            return arrays.read_npz(file)
        case ".chan":
            return chan.read_chan(file, sensor)
        case ".nk":
            return chan.read_nk(file)
        case ".gltf" | ".glb":
            return gltf.read_gltf(file, camera)
    if file.stem.lower().startswith("images"):
        return colmap.read_colmap(file)
    if file.suffix.lower() == ".bin":
        raise InputError("Of a binary COLMAP model, name images.bin or its folder. Of glTF, name the .gltf.")
    return tables.read_table(file)


def _read_json(file: Path, camera: str | None, mirror_vertical: bool) -> Recording:
    try:
        document = json.loads(read_text(file))
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not valid JSON: {error}.") from error
    if isinstance(document, dict) and document:
        if "camera_path" in document:
            return nerfstudio.from_viewer_path(document)
        if "frames" in document and not _is_plain(document):
            return nerfstudio.from_transforms(document)
        if unreal.is_recammaster(document):
            return unreal.from_recammaster(document, camera)
        if unreal.is_actors(document):
            return unreal.from_actors(document, camera, mirror_vertical)
    return arrays.from_plain_json(document)


def _is_plain(document: dict[str, Any]) -> bool:
    """Tell whether a JSON file's poses go by another name than nerfstudio's, and so need not have its axes."""
    first = document["frames"][0] if isinstance(document["frames"], list) and document["frames"] else None
    fields = first if isinstance(first, dict) else document
    return isinstance(first, list) or ("transform_matrix" not in fields and bool(arrays.pose_key(fields)))


def _main_file(file: Path) -> Path:
    """Find the file with the poses, if the user picked a companion of it, such as its intrinsics."""
    mains = [*map(file.with_name, _COMPANIONS.get(file.name, ()))]
    mains += [file.with_suffix(".gltf")] if file.suffix.lower() == ".bin" else []
    return next((main for main in mains if file.is_file() and main.is_file()), file)


def _file_in(folder: Path) -> Path:
    """Find the one set of cameras in a folder, or in the only folder that it holds."""
    models = [folder / inner / name for name in ("images.txt", "images.bin") for inner in _COLMAP_FOLDERS]
    models += [folder / name for name in _EUROC]
    usual = [folder / name for name in _USUAL_NAMES if (folder / name).is_file()]
    visible = [file for file in folder.iterdir() if file.name[0] != "."]
    others = sorted({_main_file(file) for file in visible if file.suffix.lower() in SUFFIXES})
    files = usual or [model for model in models if model.is_file()][:1] or others
    if not files and len(visible) == 1 and not visible[0].is_symlink() and visible[0].is_dir():
        return _file_in(visible[0])
    if not files:
        raise InputError("The folder holds no camera file.")
    if len(files) > 1:
        raise InputError(f"Name one of the files in this folder: {', '.join(file.name for file in files[:10])}.")
    return files[0]


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"At {'/'.join(str(part) for part in first['loc'])}: {first['msg']}."
    return f"{error.strerror}." if isinstance(error, OSError) else str(error)

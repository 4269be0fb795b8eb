"""Arrays of numbers: `.npy` files, and the named arrays of an `.npz` or of plain JSON."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...media.number_files import map_array, open_archive
from ..trajectory import check_count
from .conventions import OURS, Conventions, Notes, Recording
from .transforms import centred, completed, from_quaternions, in_fractions

Fields = Mapping[str, Any]
"""The named values of an archive or a JSON file. Each holds for all frames, or is a list with one for each."""

_LEAST_CENTRE_IN_PIXELS = 2
"""A principal point beyond this is in pixels, since as a fraction it would lie far outside the picture."""
_LLFF_WIDTH = 17
"""The numbers in a row of LLFF's `poses_bounds.npy`: a 3×5 block, and the nearest and farthest depth."""
_LARGEST_ARRAY = 2**26
"""An array of more bytes than this is never unpacked from an archive. The longest path has a fifth as many."""
_POSE_KEY = "(?:cam(?:era)?)?(?:poses?|extrinsics?)(?:matri(?:x|ces))?|transforms?(?:matrix)?|matri(?:x|ces)|data|arr0"
_LENS_KEY = "(?:cam(?:era)?)?(?:ks?|intrinsics?(?:matri(?:x|ces))?)|cameramatrix"
_FOCAL_KEYS = ("fx|flx|focal(?:length)?", "fy|fly")
SIZE_KEYS = ("w|(?:image|img)?width", "h|(?:image|img)?height")
_NAME_KEY = "(?:image|img|file)?names?|(?:image|img|file)paths?|images?|files?"
_LIST_KEY = "frames|cameras|poses|trajectory"


def read_npy(file: Path) -> Recording:
    """Read poses, with the lenses of any `intrinsics.npy` beside them. Seven columns are world to camera."""
    array = _read_array(file)
    if array.shape[1:] == (3, 5) or (array.shape[1:] == (_LLFF_WIDTH,) and not ends_as_a_matrix(array)):
        # LLFF's columns are the camera's down, right and back, its place, and the height, width and focal length.
        blocks = array.reshape(len(array), -1)[:, :15].reshape(-1, 3, 5)
        height, width, focal = blocks[:, :, 4].T
        lenses = centred(focal / width, focal / height)
        return Recording(completed(blocks[:, :, [1, 0, 2, 3]] * (1, 1, -1, 1)), OURS, lenses=lenses)
    poses = from_array(array)
    if array.shape[1:] == (7,) or "extrinsic" in file.stem.lower():
        poses = replace(poses, usual=replace(poses.usual, direction="w2c"))
    lens_file = file.with_name(re.sub("poses|extrinsics|w2cs?|c2ws?", "intrinsics", file.name, count=1))
    return _with_lenses(poses, _read_array(lens_file)) if lens_file != file and lens_file.is_file() else poses


def read_npz(file: Path) -> Recording:
    """Read an archive of poses. ViPE keeps the intrinsics in a file of the same name, in a folder beside it."""
    arrays, lens_file = _read_archive(file), file.parent.parent / "intrinsics" / file.name
    if "inds" in arrays and file.parent.name == "pose" and lens_file.is_file():
        arrays["intrinsics"] = _read_archive(lens_file).get("data")
    return from_named(arrays)


def from_plain_json(document: Any) -> Recording:
    """Read JSON that holds a list of matrices, named arrays, or an entry for each frame."""
    shared: dict[str, Any] = {}
    if isinstance(document, dict) and (key := _key(document, _LIST_KEY)) and _holds_entries(document[key]):
        shared, document = {name: value for name, value in document.items() if name != key}, document[key]
    elif isinstance(document, dict) and pose_key(document):
        return from_named(document)
    if isinstance(document, dict):
        numbered = all(re.fullmatch("[0-9]{1,18}", key) for key in document)
        shared |= {} if numbered else {"names": list(document)}
        document = [document[key] for key in (sorted(document, key=int) if numbered else document)]
    if not isinstance(document, list):
        raise InputError("It holds no camera poses.")
    if not _holds_entries(document):
        return from_named(shared | {"poses": document})
    # HY-WorldPlay, whose files these mostly are, calls a camera-to-world matrix `extrinsic`.
    found = from_named(shared | {key: [entry.get(key) for entry in document] for key in document[0]})
    return replace(found, usual=replace(found.usual, direction=None)) if "extrinsic" in document[0] else found


def pose_key(fields: Iterable[str]) -> str | None:
    """Find the name of the poses among a file's fields. One that tells their direction is preferred."""
    return next((key for key in fields if Conventions.said_in(key).direction), None) or _key(fields, _POSE_KEY)


def from_array(array: np.ndarray) -> Recording:
    """Read matrices, or rows that hold a matrix or a position and a quaternion. A row may start with a time."""
    if array.ndim == 4 and len(array) == 1:
        array = array[0]
    if array.ndim == 2 and array.shape[1] == 4 and len(array) % 4 == 0 and (array[3::4] == (0, 0, 0, 1)).all():
        array = array.reshape(-1, 4, 4)
    if array.shape[1:] in ((4, 4), (3, 4)):
        array = array.reshape(len(array), array.shape[1] * 4)
    if array.ndim != 2 or array.shape[1] not in (7, 8, 12, 13, 16, 17):
        raise InputError(f"Its shape is {array.shape}; poses are (N, 4, 4), (N, 3, 4), or rows of 7, 12 or 16 numbers.")
    check_count(len(array))
    timed = array.shape[1] in (8, 13, 17)
    values, notes = array[:, int(timed) :], Notes(times=array[:, 0] if timed else None)
    if values.shape[1] == 7:
        orders = {"xyzw": values[:, 3:], "wxyz": values[:, [4, 5, 6, 3]]}
        matrices = {order: from_quaternions(xyzw, values[:, :3]) for order, xyzw in orders.items()}
        return Recording(matrices, usual=Conventions(order="xyzw"), notes=notes)
    rows = values.reshape(len(values), -1, 4)
    return Recording(completed(rows) if values.shape[1] == 12 else rows, notes=notes)


def ends_as_a_matrix(rows: np.ndarray) -> bool:
    return np.allclose(rows[:, -4:], (0, 0, 0, 1))


def from_named(fields: Fields) -> Recording:
    """Read poses, lenses and the names of images from fields that have any of their usual names."""
    if key := pose_key(fields):
        found = from_array(numbers_in(fields, key))
        usual = replace(found.usual, direction="w2c" if "extrinsic" in key.lower() else None)
        found = replace(found, stated=Conventions.said_in(key), usual=usual)
    elif {"position", "rotation"} <= fields.keys() and numbers_in(fields, "rotation").shape[1:] == (3, 3):
        # The `cameras.json` beside a trained Gaussian splat.
        rotations, places = numbers_in(fields, "rotation"), numbers_in(fields, "position")
        if places.shape != rotations.shape[:2]:
            raise InputError("It needs a position of three numbers for each rotation.")
        found = replace(from_array(np.dstack([rotations, places])), stated=OURS)
    else:
        raise InputError(f"It names no poses, such as c2w, w2c or extrinsics, but has: {', '.join(list(fields)[:10])}.")
    names = np.array(fields[key] if (key := _key(fields, _NAME_KEY)) else None, object)
    if names.ndim == 1 and all(isinstance(name, str) and name for name in names):
        found = replace(found, notes=replace(found.notes, names=tuple(names)))
    size, centre = pair_in(fields, *SIZE_KEYS), pair_in(fields, "cx", "cy")
    if key := _key(fields, _LENS_KEY):
        return _with_lenses(found, numbers_in(fields, key), size)
    across, down = _FOCAL_KEYS
    if (focal := pair_in(fields, across, down if _key(fields, down) else across)) is None:
        return found
    if (centre := size / 2 if centre is None and size is not None else centre) is None:
        return replace(found, notes=replace(found.notes, focal_pixels=tuple(np.median(focal, axis=0))))
    return _with_lenses(found, np.hstack(np.broadcast_arrays(focal, centre)), size)


def _with_lenses(poses: Recording, array: np.ndarray, size: np.ndarray | None = None) -> Recording:
    """Attach lenses, given as matrices or rows of fx, fy, cx, cy: in fractions, or in pixels of a `size`."""
    array = array[0] if array.ndim == 4 and len(array) == 1 else array
    array = array.reshape(-1, 3, 3) if array.shape[-1:] == (9,) else array
    is_matrix = array.shape[-2:] == (3, 3) or (array.shape[-2:] == (4, 4) and not array[..., 1, 0].any())
    lenses = array[..., (0, 1, 0, 1), (0, 1, 2, 2)] if is_matrix else array
    if lenses.shape[-1:] != (4,) or not lenses.size:
        raise InputError(f"Its intrinsics have the shape {array.shape}, not (N, 4) or (N, 3, 3).")
    centre = np.median(lenses.reshape(-1, 4)[:, 2:], axis=0)
    if not centre.max() > _LEAST_CENTRE_IN_PIXELS:
        return replace(poses, lenses=lenses)
    notes = replace(poses.notes, assumed_size=tuple(2 * centre) if size is None else None)
    return replace(poses, lenses=in_fractions(lenses, 2 * centre if size is None else size), notes=notes)


def _holds_entries(value: Any) -> bool:
    entries = list(value.values()) if isinstance(value, dict) else value
    return isinstance(entries, list) and bool(entries) and all(isinstance(entry, dict) for entry in entries)


def _key(fields: Iterable[str], pattern: str) -> str | None:
    return next((key for key in fields if re.fullmatch(pattern, re.sub("[-_ ]", "", key.lower()))), None)


def pair_in(fields: Fields, *patterns: str) -> np.ndarray | None:
    """Put the two fields whose names match two patterns side by side, as 1×2 or N×2, if the file has both."""
    columns = [numbers_in(fields, key).ravel() for pattern in patterns if (key := _key(fields, pattern))]
    return np.column_stack(np.broadcast_arrays(*columns)) if len(columns) == 2 else None


def numbers_in(fields: Fields, key: str) -> np.ndarray:
    """Give one field as an array of floats. A frame that lacks it has NaN."""
    try:
        return np.array(fields[key], np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"Its {key} must be numbers, in the same shape for every frame.") from None


def _read_array(file: Path) -> np.ndarray:
    array = map_array(file)
    check_count(len(np.atleast_1d(array)))
    return np.array(array, np.float64)


def _read_archive(file: Path) -> dict[str, Any]:
    """Unpack only the poses and lenses of an archive, which often holds pictures, depth and pickled settings too."""
    with open_archive(file) as archive:
        sizes = {one.filename.removesuffix(".npy"): one.file_size for one in archive.zip.infolist()}
        patterns = (_LENS_KEY, *_FOCAL_KEYS, "cx", "cy", *SIZE_KEYS, "(?:image|img|file)?(?:name|path)s?")
        wanted = {pose_key(sizes), *(_key(sizes, pattern) for pattern in patterns)}
        return {key: archive[key] if key in wanted and sizes[key] < _LARGEST_ARRAY else None for key in sizes}

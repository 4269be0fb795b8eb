"""Animated cameras in glTF 2.0: OpenGL's axes, y up, metres and seconds. A zoom needs KHR_animation_pointer."""

import base64
import logging
import re
import struct
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from ...errors import InputError, optional_package
from ...media.files import atomic
from ...media.text import read_text
from ..trajectory import DEFAULT_ASPECT, Trajectory, check_count
from .conventions import OPENGL, Conventions, Notes, Recording
from .transforms import chosen, from_parts, from_vertical_angles, vertical_angles

logger = logging.getLogger(__name__)

Cloud = tuple[np.ndarray, np.ndarray]
"""A point cloud: P×3 positions, and their uint8 colours."""

_POINTER = "KHR_animation_pointer"
_ZOOM = "/cameras/{}/perspective/yfov"
"""The JSON pointer of a camera's vertical field of view."""
_FLOAT = 5126
_NUMBER_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", _FLOAT: "<f4"}
_SHAPES = {1: "SCALAR", 3: "VEC3", 4: "VEC4"}
_AT_REST = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}
_RATES = (24, 25, 30, 16, 60, 50, 48, 12, 15, 24000 / 1001, 30000 / 1001, 60000 / 1001)
"""The usual frame rates, the likeliest first."""
_LEAST_RATE = 7
"""With fewer keys a second than this, they are an animator's, and not one for each frame."""
_CLIPPING = {"znear": 0.05, "zfar": 2000.0}
"""The nearest and farthest metres that an exported camera shows, which leave room for the sky."""


def _interpolated(keys: np.ndarray, values: np.ndarray, how: str, times: np.ndarray, is_rotation: bool) -> np.ndarray:
    """Find an animated property's values at some times, from the times and the values of its keys."""
    from scipy.interpolate import BPoly
    from scipy.spatial.transform import Rotation, Slerp

    times = times.clip(keys[0], keys[-1])
    if how == "CUBICSPLINE":
        arriving, values, leaving = (values[part::3] for part in range(3))
    if how == "STEP" or len(keys) == 1:
        return values[np.searchsorted(keys, times + 1e-4, "right") - 1]
    if how == "CUBICSPLINE":  # A key has two tangents, so each piece is a Bézier curve of its own.
        thirds = np.diff(keys)[:, None] / 3
        controls = values[:-1], values[:-1] + thirds * leaving[:-1], values[1:] - thirds * arriving[1:], values[1:]
        return BPoly(np.array(controls), keys)(times)
    if is_rotation:
        return Slerp(keys, Rotation.from_quat(values))(times).as_quat()
    return np.column_stack([np.interp(times, keys, column) for column in values.T])


def read_gltf(file: Path, camera: str | None) -> Recording:
    """Read the named camera, or else the first that moves, with a pose for each frame of its animation."""
    library = optional_package("pygltflib", "gltf", f"{file.name} is glTF")
    try:
        with file.open("rb") as stream:
            binary = stream.read(4) == b"glTF"
        document = library.GLTF2.load_binary(file) if binary else library.GLTF2.gltf_from_json(read_text(file))
        return _Scene(document, file.parent).camera(camera)
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, struct.error) as error:
        raise InputError(f"It is not valid glTF: {error}.") from error


class _Scene:
    """The nodes of a glTF document, with their animations by the JSON pointer of the property that each drives."""

    def __init__(self, document: Any, folder: Path) -> None:
        self._document, self._folder, self._buffer = document, folder, cache(self._read_buffer)
        self._parents = {child: number for number, node in enumerate(document.nodes) for child in node.children}
        self._samplers: dict[str, Any] = {}
        for animation in document.animations:  # Blender writes one for each object. They play together.
            for channel in animation.channels:
                target = channel.target
                pointer = target.extensions.get(_POINTER, {}).get("pointer", f"/nodes/{target.node}/{target.path}")
                self._samplers.setdefault(pointer, animation.samplers[channel.sampler])

    def camera(self, name: str | None) -> Recording:
        nodes = self._document.nodes
        cameras = [at for at, node in enumerate(nodes) if node.camera is not None]
        if not cameras:
            raise InputError("It holds no camera. In Blender's glTF export, tick Include > Data > Cameras.")
        cameras.sort(key=lambda at: not self._animating(at))
        names = [re.sub("_Orientation$", "", nodes[at].name or f"camera {at}") for at in cameras]
        node = cameras[names.index(chosen(name, names))]
        camera = self._document.cameras[nodes[node].camera]
        if (lens := camera.perspective) is None:
            raise InputError("Its camera is orthographic. Make it a perspective one.")
        times, fps = _frames([self._array(sampler.input)[:, 0] for sampler in self._animating(node)])
        poses = np.eye(4)
        for at in self._lineage(node):
            poses = self._transform(at, times) @ poses
        poses[:, :3, :3] /= np.linalg.norm(poses[:, :3, :3], axis=1, keepdims=True)  # Scale means nothing to a camera.
        angles = self._values(_ZOOM.format(nodes[node].camera), lens.yfov, times)[:, 0]
        lenses = from_vertical_angles(angles, lens.aspectRatio or DEFAULT_ASPECT)
        lenses[:, 2:] = (camera.extras or {}).get("principal_point", 0.5)  # PermaVid 0.2 noted an off-centre lens here.
        notes = Notes(fps=fps, known_focal=None if lens.aspectRatio else 1)
        return Recording(poses, OPENGL, Conventions(up="y"), lenses, notes)

    def _lineage(self, node: int) -> Iterator[int]:
        """Yield a node, and then its parents up to the root."""
        for _ in self._document.nodes:
            yield node
            if (node := self._parents.get(node, -1)) < 0:
                return
        raise InputError("Its nodes are each other's parents.")

    def _animating(self, node: int) -> list[Any]:
        """List the samplers that move a camera's node or its parents, or zoom it."""
        pointers = [f"/nodes/{at}/{part}" for at in self._lineage(node) for part in _AT_REST]
        pointers.append(_ZOOM.format(self._document.nodes[node].camera))
        return [self._samplers[pointer] for pointer in pointers if pointer in self._samplers]

    def _transform(self, number: int, times: np.ndarray) -> np.ndarray:
        """Give a node's N×4×4 transforms into its parent's coordinates."""
        from scipy.spatial.transform import Rotation

        if (node := self._document.nodes[number]).matrix:
            return np.tile(np.array(node.matrix, np.float64).reshape(4, 4).T, (len(times), 1, 1))
        still = {f"/nodes/{number}/{part}": getattr(node, part) or at_rest for part, at_rest in _AT_REST.items()}
        translation, rotation, scale = (self._values(pointer, value, times) for pointer, value in still.items())
        return from_parts(Rotation.from_quat(rotation).as_matrix() * scale[:, None], translation)

    def _values(self, pointer: str, still: Any, times: np.ndarray) -> np.ndarray:
        """Give a property's value at each time, which is `still` if nothing animates it."""
        if not (sampler := self._samplers.get(pointer)):
            return np.tile(np.array(still, np.float64), (len(times), 1))
        keys, values = self._array(sampler.input)[:, 0], self._array(sampler.output)
        return _interpolated(keys, values, sampler.interpolation, times, pointer.endswith("rotation"))

    def _array(self, number: int) -> np.ndarray:
        accessor = self._document.accessors[number]
        view, kind = self._document.bufferViews[accessor.bufferView], np.dtype(_NUMBER_TYPES[accessor.componentType])
        width = next(width for width, shape in [*_SHAPES.items(), (0, accessor.type)] if shape == accessor.type)
        start, stride = (view.byteOffset or 0) + (accessor.byteOffset or 0), view.byteStride or width * kind.itemsize
        array = np.ndarray((accessor.count, width), kind, self._buffer(view.buffer), start, (stride, kind.itemsize))
        return array.astype(np.float64) / (np.iinfo(kind).max if accessor.normalized else 1)

    def _read_buffer(self, number: int) -> bytes:
        uri = self._document.buffers[number].uri
        if uri is None:
            return self._document.binary_blob()
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        file = (self._folder / unquote(uri)).resolve()
        if not (file.is_relative_to(self._folder.resolve()) and file.is_file()):
            raise InputError(f"Its animation is in {uri}, which must be in the same folder. A .glb holds everything.")
        return file.read_bytes()


def _frames(keys: list[np.ndarray]) -> tuple[np.ndarray, float | None]:
    """Find the time of each frame, and the frame rate. glTF states none, so it is one that fits the keys' times."""
    times = np.unique(np.concatenate(keys)) if keys else np.zeros(1)
    if len(times) == 1:
        return times, None
    duration, gaps = times[-1] - times[0], np.diff(times)
    rates: tuple[float, ...] = _RATES
    if (gap := np.median(gaps)) < 1 / _LEAST_RATE:
        own = np.round(gaps / gap).sum() / duration
        rates = (*sorted(rate for rate in _RATES if abs(rate / own - 1) < 5e-4), round(own, 3), *_RATES)
    frames = np.outer(rates, times - times[0])
    fps = float(rates[(np.abs(frames - frames.round()).max(axis=1) < 0.02).argmax()])
    check_count(count := round(duration * fps) + 1)
    return times[0] + np.arange(count) / fps, fps


def write_gltf(file: Path, path: Trajectory, first_frame: int, fps: float, points: Cloud | None) -> None:
    """Write a path and points that have the file's own axes. Frame n lies at n/fps seconds, as Blender counts."""
    from scipy.spatial.transform import Rotation

    gltf, blob = optional_package("pygltflib", "gltf", f"{file.name} is glTF"), bytearray()
    document = gltf.GLTF2(asset=gltf.Asset(generator="PermaVid"), scene=0)

    def store(values: np.ndarray) -> int:
        array = values.astype("<f4").reshape(len(values), -1)
        document.bufferViews.append(gltf.BufferView(buffer=0, byteOffset=len(blob), byteLength=array.nbytes))
        blob.extend(array.tobytes())
        layout = {"componentType": _FLOAT, "count": len(array), "type": _SHAPES[array.shape[1]]}
        bounds = {"min": array.min(axis=0).tolist(), "max": array.max(axis=0).tolist()}
        document.accessors.append(gltf.Accessor(bufferView=len(document.accessors), **layout, **bounds))
        return len(document.accessors) - 1

    places, angles = path.camera_to_world[:, :3, 3], vertical_angles(path.intrinsics)
    turns = Rotation.from_matrix(path.camera_to_world[:, :3, :3].copy()).as_quat()
    # q and -q are one rotation, but a reader that blends them part by part would spin the long way round.
    turns[1:] *= np.cumprod(np.where((turns[1:] * turns[:-1]).sum(axis=1) < 0, -1, 1))[:, None]
    fx, fy = path.intrinsics[0, :2].tolist()
    lens = gltf.Perspective(aspectRatio=fy / fx, yfov=float(angles[0]), **_CLIPPING)
    document.cameras = [gltf.Camera(perspective=lens, type="perspective", name="Camera")]
    document.nodes = [gltf.Node(name="Camera", camera=0, translation=places[0].tolist(), rotation=turns[0].tolist())]
    tracks = [(places, {"node": 0, "path": "translation"}), (turns, {"node": 0, "path": "rotation"})]
    if np.ptp(angles) > 1e-9:
        logger.info("The camera zooms. Blender before 4.2 ignores that in glTF, so give those a .chan.")
        document.extensionsUsed = [_POINTER]
        tracks.append((angles, {"path": "pointer", "extensions": {_POINTER: {"pointer": _ZOOM.format(0)}}}))
    times, animation = store((first_frame + np.arange(len(path))) / fps), gltf.Animation(name="Camera")
    for number, (values, target) in enumerate(tracks):
        animation.samplers.append(gltf.AnimationSampler(input=times, output=store(values)))
        animation.channels.append(gltf.AnimationChannel(sampler=number, target=gltf.AnimationChannelTarget(**target)))
    if points is not None:
        attributes = gltf.Attributes(POSITION=store(points[0]), COLOR_0=store(_linear(points[1] / 255)))
        document.meshes = [gltf.Mesh(primitives=[gltf.Primitive(attributes=attributes, mode=gltf.POINTS)])]
        document.nodes.append(gltf.Node(name="Points", mesh=0))
    document.animations, document.scenes = [animation], [gltf.Scene(nodes=list(range(len(document.nodes))))]
    document.buffers = [gltf.Buffer(byteLength=len(blob))]
    document.set_binary_blob(bytes(blob))
    with atomic(file) as partial:
        if file.suffix.lower() == ".glb":
            document.save_binary(partial)
        else:
            document.convert_buffers(gltf.BufferFormat.DATAURI)
            partial.write_text(document.gltf_to_json(), encoding="utf-8")


def _linear(srgb: np.ndarray) -> np.ndarray:
    return np.where(srgb < 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)

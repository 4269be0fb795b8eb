"""Fitting a camera path to a world: its lens, its frame rate, its place, and the view that the last chunk ended on."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from ..camera import DEFAULT_INTRINSICS, CameraPath
from ..camera.formats.transforms import recentred, to_y_down
from ..camera.refilming import reframed, stabilised, with_move
from ..camera.script import Move, Step, at_rate, follow
from ..camera.script.motions import Loop, Recorded, Surroundings, gravity
from ..camera.trajectory import Trajectory
from ..errors import InputError
from ..limits import MAX_SIDE
from ..media.filters import Size, grid
from ..memory import Memory
from ..memory.full_size import full_size
from ..store import history
from ..store.records import Lens
from ..store.timeline import opening, shots, video_frames
from ..strides import WAN_FPS

logger = logging.getLogger(__name__)

_SAME_SHAPE = 0.1
"""A lens for a picture whose shape is this near the world's is stretched with it, and not cropped."""
_SAME_VIEW = np.array([2e-3, 0.1, 0.03])
"""The metres, degrees and share of the focal length by which a camera file's rounding may displace a view."""
_LONGEST_LEAD_IN = 500
"""The most frames of travel to a camera file's start. One that begins farther off has other coordinates."""
_FASTEST_TURN = np.radians(2)
"""The average turn per frame by which a miss is made up. Faster would show; what is left waits for the next chunk."""
_FASTEST_STEP = 0.1
"""The same limit for travel, in metres per frame."""
_FASTEST_ZOOM = 0.03
"""The same limit for zooming, as a share of the focal length per frame."""
_PIVOT_PIXELS = 20_000
"""The size of the depth map in which an orbit finds its pivot. Finer would only be slower."""
_LEAST_SIDE = 8
"""The smallest width or height that a world can have."""
_USUAL_PIXELS = 832 * 480
"""A reframed world works at its full size up to this area, which is the one that Wan was trained at."""


def surroundings(memory: Memory, frames: int | None = None) -> Surroundings:
    """What a move may need to know of a world. Depth is as it was when the world had so many `frames`."""

    def depth_then(view: Trajectory) -> np.ndarray:
        rewound = frames is not None and frames < len(memory)
        return depth_from(memory.become(history.rewound(memory.records, frames or 0)) if rewound else memory, view)

    return Surroundings(memory.down, depth_then, memory.index.path, memory.cuts, opening=opening(memory.records))


def depth_from(memory: Memory, view: Trajectory) -> np.ndarray:
    """A small depth map of what memory shows from one pose, in which an orbit or a `look at` finds its target."""
    return memory.render(CameraPath.concatenate([view]), grid(_PIVOT_PIXELS, memory.size)).depth[0]


def settled(memory: Memory, lens_assumed: bool, path: CameraPath) -> Memory:
    """A one-picture memory, with the camera that it lacks taken from the first path that it is given.

    That is the lens, and the whole camera if the path is in the world's coordinates: the picture is its first frame.
    """
    if len(memory) > 1 or any(isinstance(one, Lens) for one in memory.records):
        return memory
    own, first = memory.index.path.intrinsics[0], _with_shape(path[0], memory)
    lens = tuple((first.intrinsics[0] if path.has_lens else own).tolist())
    if path.in_world:
        down = np.eye(3)[1] if path.notes.level else gravity(path)
        record = Lens(lens, tuple(path.camera_to_world[0].ravel().tolist()), tuple(down.tolist()))
    elif lens_assumed and not any(np.allclose(path.intrinsics[0], usual) for usual in (own, DEFAULT_INTRINSICS)):
        record = Lens(lens)
    else:
        return memory
    return memory.with_lens(record)


def in_axes(memory: Memory, path: CameraPath) -> CameraPath:
    """A path that is in the world's coordinates, with the world's own way up and shape. Any other stays as it is."""
    if not path.in_world:
        return path
    turn = to_y_down(memory.down).T if path.notes.level else np.eye(4)
    poses, lenses = turn @ path.camera_to_world, _with_shape(path, memory).lenses
    if path.notes.level and lenses is not None:  # Exporting turned the camera, to stand in for an off-centre lens.
        poses, lenses = recentred(poses, lenses, memory.index.path.intrinsics[0, 2:])
    return CameraPath(poses, lenses).noted(replace(path.notes, level=False, known_focal=None))


def worked_out(memory: Memory, fps: float, path: CameraPath) -> CameraPath:
    """A script's path at a world's frame rate, and worked out from that world's frames if the script asks for it."""
    if path.follows_world:
        return follow(at_rate(path.steps, fps), memory.index.asked_path, surroundings(memory))
    return path.at_rate(fps) if path.steps else path


def fitted(
    memory: Memory, lens_assumed: bool, fps: float, steps: Sequence[Step], quiet: bool
) -> tuple[Memory, float, Sequence[Step]]:
    """A world's memory and frame rate, and some steps, once a camera file at their start has been placed in it.

    An animation keeps its duration: a new world takes its frame rate, and any other has it resampled.
    """
    if not (steps and isinstance(first := steps[0], Move) and isinstance(first.motion, Recorded)):
        return memory, fps, steps
    path = first.motion.poses
    path = path if isinstance(path, CameraPath) else CameraPath.concatenate([path])
    memory = settled(memory, lens_assumed, path)
    if path.notes.fps and len(memory) == 1 and fps == WAN_FPS:
        fps = path.notes.fps
    path = path.at_rate(fps)
    if len(path := _led_in(memory, in_axes(memory, path), quiet) if path.in_world else path) < 2:
        raise InputError("The camera file stays at the current view, so there is nothing to film.")
    asked = course(memory, path)[0]
    placed = Recorded(asked.noted(replace(asked.notes, in_world=True)), first.motion.words(first.frames))
    return memory, fps, (replace(first, motion=placed, frames=len(path)), *steps[1:])


def _with_shape(path: CameraPath, memory: Memory) -> CameraPath:
    """The path with its lens cropped to the shape of the world's picture, which the world's own lens tells."""
    fx, fy = memory.index.path.intrinsics[0, :2]
    path = path.for_shape(aspect := fy / fx)
    made_for = path.intrinsics[0, 1] / path.intrinsics[0, 0]
    return path if not path.has_lens or abs(made_for / aspect - 1) < _SAME_SHAPE else path.fitted(aspect, made_for)


def _led_in(memory: Memory, path: CameraPath, quiet: bool) -> CameraPath:
    """A path that begins at the current view. If it began elsewhere, the camera first travels there."""
    filmed, here = memory.index.path[-1], memory.index.asked_path[-1]
    path = path.starting_at(here)
    if any((_gaps(CameraPath.concatenate([view, path[0]])) < _SAME_VIEW).all() for view in (here, filmed)):
        return CameraPath.concatenate([here, path[1:]])
    brisk = _FASTEST_STEP, np.degrees(_FASTEST_TURN), _FASTEST_ZOOM
    gap, pace = _gaps(CameraPath.concatenate([here, path[0]]))[0], np.vstack([brisk, 2 * _gaps(path[:9])]).max(axis=0)
    if (frames := int(np.ceil((gap / pace).max()))) > _LONGEST_LEAD_IN:
        raise InputError(
            f"The camera file begins {gap[0]:,.0f} m from the current view, so it is hardly in this world's "
            "coordinates. Check its scale, or let it start at the current view."
        )
    if frames == 1 or len(path) == 1:
        return CameraPath.concatenate([CameraPath.concatenate([here, path[0]]).resampled(frames + 1), path[1:]])
    if not quiet:
        logger.info("The camera travels for %d frames to where the file begins, %.2f m away.", frames, gap[0])
    so_far = CameraPath.concatenate([path[[0, 1, min(2, len(path) - 1)]], here])
    way = Loop().path(so_far, frames + 1, Surroundings(memory.down, rolled=True))
    return CameraPath.concatenate([way, path[1:]])


def _gaps(path: CameraPath) -> np.ndarray:
    """The metres, degrees and share of the focal length from each view to the next, as an (N - 1)×3 array."""
    steps = np.linalg.solve(path.camera_to_world[:-1], path.camera_to_world[1:])
    turns = 2 * np.arcsin((np.linalg.norm(steps[:, :3, :3] - np.eye(3), axis=(1, 2)) / np.sqrt(8)).clip(max=1))
    zooms = np.abs(np.diff(np.log(path.intrinsics[:, 0])))
    return np.column_stack([np.linalg.norm(steps[:, :3, 3], axis=1), np.degrees(turns), zooms])


def course(memory: Memory, path: CameraPath) -> tuple[CameraPath, CameraPath]:
    """Two versions of a path in the world's coordinates: as it is asked, and as the generator is sent along it.

    The asked path goes on from where the last one was asked to end, so that a generator's misses don't add up. The
    exception is a path that already starts at the view that was really reached, which is taken as it is.
    """
    here, last_asked, path = memory.index.path[-1], memory.index.asked_path[-1], in_axes(memory, path)
    from_here = len(memory) > 1 and _same_pose(path, here)
    if path.has_lens and _same_pose(path, last_asked) and np.allclose(path.intrinsics[0], last_asked.intrinsics[0]):
        from_here = False  # A missed zoom moves nothing.
    asked = path.starting_at(here if from_here else last_asked)
    return asked, steered(asked, here)


def _same_pose(one: CameraPath, other: CameraPath) -> bool:
    return np.allclose(one.camera_to_world[0], other.camera_to_world[0], rtol=0, atol=1e-9)


def steered(asked: CameraPath, actual: CameraPath) -> CameraPath:
    """The asked path, bent so that it starts at the `actual` view. The bend fades out along a smoothstep.

    That curve is flat at both ends, so neither join gains a jerk.
    """
    start, there = asked.camera_to_world[0], actual.camera_to_world[0]
    zoom = np.log(actual.intrinsics[0, :2] / asked.intrinsics[0, :2])
    if np.allclose(start, there, rtol=0, atol=1e-9) and np.allclose(zoom, 0):
        return asked
    turn, step = Rotation.from_matrix(there[:3, :3] @ start[:3, :3].T).as_rotvec(), there[:3, 3] - start[:3, 3]
    time, frames = np.linspace(0, 1, len(asked))[:, None], len(asked) - 1
    eased = time * time * (3 - 2 * time)

    def left(miss: np.ndarray, fastest: float) -> np.ndarray:
        return miss * (1 - eased * min(1, fastest * frames / (float(np.linalg.norm(miss)) + 1e-12)))

    poses = asked.camera_to_world.copy()
    poses[:, :3, :3] = Rotation.from_rotvec(left(turn, _FASTEST_TURN)).as_matrix() @ poses[:, :3, :3]
    poses[:, :3, 3] += left(step, _FASTEST_STEP)
    lenses = asked.intrinsics.copy()
    lenses[:, :2] *= np.exp(left(zoom, _FASTEST_ZOOM))
    return CameraPath(poses, lenses)


def other_camera(
    memory: Memory, fps: float, path: CameraPath | None, size: Size | None, stabilise: str | None, script: str | None
) -> tuple[CameraPath | None, Size, Size]:
    """A camera for each frame of a memory, or None to keep their own, then the replay's working size and full size.

    A given path is stabilised, then moved by the script, then reframed. Each shot is treated by itself.
    """
    own, full = memory.index.path, full_size(memory)
    if size is not None and not _LEAST_SIDE <= min(size) <= max(size) <= MAX_SIDE:
        raise InputError(
            f"Each side of a replay must be from {_LEAST_SIDE} to {MAX_SIDE} pixels, not {size[0]}×{size[1]}."
        )
    if path is None and not stabilise and not script and size in (None, full):
        return None, memory.size, full
    poses, lenses = own.camera_to_world.copy(), own.intrinsics.copy()
    if path is not None:
        frames = list(range(len(memory))) if len(path) == len(memory) else video_frames(memory.records)
        if len(path) != len(frames):
            raise InputError(f"The other camera has {len(path)} poses for {len(frames)} frames. Give one for each.")
        poses[frames] = (path := in_axes(memory, path)).camera_to_world
        lenses[frames] = path.intrinsics if path.has_lens else lenses[frames]
    for shot in map(list, shots(memory.records)):
        cameras = CameraPath(poses[shot], lenses[shot])
        cameras = stabilised(cameras, stabilise, fps) if stabilise else cameras
        cameras = with_move(cameras, script, fps, surroundings(memory)) if script else cameras
        poses[shot], lenses[shot] = cameras.camera_to_world, cameras.intrinsics
    if size is None:
        return CameraPath(poses, lenses), memory.size, full
    working = grid(max(int(np.prod(memory.size)), _USUAL_PIXELS), size)
    return reframed(CameraPath(poses, lenses), full, size), working, size

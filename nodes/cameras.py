"""Nodes that make a camera path."""

from typing import Any

from comfy_api.latest import io

from ..permavid.camera import CameraPath
from ..permavid.camera.formats.conventions import CHOICES, sensor_of
from ..permavid.camera.formats.loading import SUFFIXES
from ..permavid.camera.script import EditStep, ScriptError, Step, at_rate, follow, parse_script
from ..permavid.errors import InputError
from ..permavid.limits import MAX_FRAMES
from ..permavid.strides import WAN_FPS
from ..permavid.studio.course import NEEDS_WORLD
from ..permavid.world import World
from .host import folders
from .host.declaring import choice, integer, node, number, output, text
from .host.showing import noted
from .host.sockets import MOVE_FRAMES, PATH, SHORTEST_MOVE, script_in, world_in


def _moves(script: str, frames: int = SHORTEST_MOVE) -> tuple[Step, ...]:
    steps = parse_script(script, frames)
    if edit := next((step for step in steps if isinstance(step, EditStep)), None):
        raise InputError(f"A camera path can't hold the step {edit.text}. Give this script to Run Script.")
    return steps


@node("PermaVidCameraScript", "Camera Script", "camera")
@output(PATH, "path", "Every move.")
def camera_script(
    script: str = script_in("Moves, such as 'forward 2, turn left 30' or 'w-49-0.05'.", check=_moves),
    frames: int = MOVE_FRAMES,
    *,
    world: World | None = world_in(
        "Keeps turns level, lets a move go back to an earlier frame, and gives an orbit its depth."
    ),
) -> io.NodeOutput:
    """Makes a camera path from moves that you steer with the keys or type."""
    steps = at_rate(_moves(script, frames), WAN_FPS if world is None else world.fps)
    try:
        poses = follow(steps, world.asked_path, world.surroundings) if world else follow(steps, CameraPath.origin())
    except ScriptError as error:
        raise InputError(f"{error}{'' if world else NEEDS_WORLD}") from None
    return io.NodeOutput(CameraPath.of_steps(steps, poses))


def _camera_files() -> list[str]:
    """List the camera files, and then their folders under input/permavid/. Files uploaded together share one."""
    files = [name for name in folders.choices(*SUFFIXES) if "/world.json" not in name]
    parts = (name.split("/") for name in files if not name.endswith("[output]"))
    return [*files, *sorted({f"{part[0]}/{part[1]}/" for part in parts if len(part) > 2})] or [""]


def _stamps(file: str) -> list[Any]:
    """Stamp a camera file and its neighbours, since some formats keep intrinsics in a second file."""
    source = folders.existing(file)
    near = source.rglob("*") if source.is_dir() else source.parent.iterdir()
    return [folders.stamp(one) for one in sorted(near) if one == source or one.suffix.lower() in SUFFIXES]


def _convention(name: str, tooltip: str) -> Any:
    return choice(["auto", *CHOICES[name]], tooltip, advanced=True)


@node("PermaVidLoadCamera", "Load Camera", "camera", has_intermediate_output=True)
@output(PATH, "path", "Its poses.")
def load_camera(
    file: str = choice(
        _camera_files,
        "A file in ComfyUI's input folder, or a file or folder under input/permavid/.",
        check=folders.existing,
        state=_stamps,
        extra_dict={"permavid_upload": list(SUFFIXES)},
    ),
    camera: str = text("", "One of a glTF, ReCamMaster or UE-Mem file's cameras."),
    frames: int = integer(0, (0, MAX_FRAMES), "Resamples the path to this length. 0 keeps it."),
    scale: float = number(1, (0, 1e6), "Multiplies every distance, to make it metres.", step=0.01),
    *,
    space: str = choice(
        ["view", "world"], "view starts the path at the current view. world keeps its coordinates, as for a matchmove."
    ),
    order: str = _convention("order", "Of a quaternion, or of a .chan's turns: zxy is Nuke's, and xyz Blender's."),
    direction: str = _convention("direction", "Camera to world, or world to camera."),
    axes: str = _convention("axes", "The camera's: OpenCV looks along z with y down, and OpenGL along -z with y up."),
    up: str = _convention("up", "The axis that points up in a .chan or glTF file."),
    sensor: str = text(
        "",
        "A .chan's film back in millimetres, such as 36x24, if it has another shape than the picture.",
        advanced=True,
    ),
) -> io.NodeOutput:
    """Loads a camera path from Blender, Nuke, COLMAP or nerfstudio, or from a dataset or another video model."""
    conventions: dict[str, Any] = {"order": order, "direction": direction, "axes": axes, "up": up}
    path = CameraPath.load(
        folders.existing(file),
        camera=camera.strip() or None,
        sensor=sensor_of(sensor) if sensor.strip() else None,
        in_world=space == "world",
        **{name: value for name, value in conventions.items() if value != "auto"},
    ).scaled(scale)
    return io.NodeOutput(path.resampled(frames) if frames else path, ui=noted())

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
from .host.checks import verdict
from .host.showing import noted
from .host.sockets import PATH, SHORTEST_MOVE, schema, script_inputs, world_in

_AUTO = "auto"
_CONVENTIONS = {
    "order": "Of a quaternion, or of a .chan's turns: zxy is Nuke's, and xyz Blender's.",
    "direction": "Camera to world, or world to camera.",
    "axes": "The camera's: OpenCV looks along z with y down, and OpenGL along -z with y up.",
    "up": "The axis that points up in a .chan or glTF file.",
}
_SPACES = ("view", "world")


def _moves(script: str, frames: int = SHORTEST_MOVE) -> tuple[Step, ...]:
    steps = parse_script(script, frames)
    if edit := next((step for step in steps if isinstance(step, EditStep)), None):
        raise InputError(f"A camera path can't hold the step {edit.text}. Give this script to Run Script.")
    return steps


def _folders_of(files: list[str]) -> list[str]:
    """List the folders under input/permavid/ that hold these files. Files that are uploaded together share one."""
    parts = (name.split("/") for name in files if not name.endswith("[output]"))
    return sorted({f"{part[0]}/{part[1]}/" for part in parts if len(part) > 2})


class CameraScriptNode(io.ComfyNode):
    """Makes a camera path from moves that you steer with the keys or type."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [
            *script_inputs("Moves, such as 'forward 2, turn left 30' or 'w-49-0.05'."),
            world_in("Keeps turns level, lets a move go back to an earlier frame, and gives an orbit its depth.", True),
        ]
        outputs = [PATH.Output(display_name="path", tooltip="Every move.")]
        return schema(cls, "PermaVidCameraScript", "Camera Script", "camera", inputs, outputs)

    @classmethod
    def validate_inputs(cls, script: str | None) -> bool | str:
        return verdict(_moves, script)

    @classmethod
    def execute(cls, script: str, frames: int, world: World | None = None) -> io.NodeOutput:
        steps = at_rate(_moves(script, frames), WAN_FPS if world is None else world.fps)
        try:
            poses = follow(steps, world.asked_path, world.surroundings) if world else follow(steps, CameraPath.origin())
        except ScriptError as error:
            raise InputError(f"{error}{'' if world else NEEDS_WORLD}") from None
        return io.NodeOutput(CameraPath.of_steps(steps, poses))


class LoadCameraNode(io.ComfyNode):
    """Loads a camera path from Blender, Nuke, COLMAP or nerfstudio, or from a dataset or another video model."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        files = [name for name in folders.choices(*SUFFIXES) if "/world.json" not in name]
        inputs = [
            io.Combo.Input(
                "file",
                [*files, *_folders_of(files)] or [""],
                tooltip="A file in ComfyUI's input folder, or a file or folder under input/permavid/.",
                extra_dict={"permavid_upload": list(SUFFIXES)},
            ),
            io.String.Input("camera", default="", tooltip="One of a glTF, ReCamMaster or UE-Mem file's cameras."),
            io.Int.Input(
                "frames", default=0, min=0, max=MAX_FRAMES, tooltip="Resamples the path to this length. 0 keeps it."
            ),
            io.Float.Input(
                "scale", default=1, min=0, max=1e6, step=0.01, tooltip="Multiplies every distance, to make it metres."
            ),
            io.Combo.Input(
                "space",
                list(_SPACES),
                optional=True,
                tooltip="view starts the path at the current view. world keeps its coordinates, as for a matchmove.",
            ),
            *(
                io.Combo.Input(name, [_AUTO, *CHOICES[name]], optional=True, advanced=True, tooltip=tooltip)
                for name, tooltip in _CONVENTIONS.items()
            ),
            io.String.Input(
                "sensor",
                default="",
                optional=True,
                advanced=True,
                tooltip="A .chan's film back in millimetres, such as 36x24, if it has another shape than the picture.",
            ),
        ]
        outputs = [PATH.Output(display_name="path", tooltip="Its poses.")]
        return schema(cls, "PermaVidLoadCamera", "Load Camera", "camera", inputs, outputs, has_intermediate_output=True)

    @classmethod
    def validate_inputs(cls, file: str | None = "") -> bool | str:
        """Check that the file exists, in place of ComfyUI's check against the list, which lacks new uploads."""
        return verdict(folders.existing, file)

    @classmethod
    def fingerprint_inputs(cls, file: str, **_: Any) -> Any:
        """Notice a change of the file or of its neighbours, since some formats keep intrinsics in a second file."""
        source = folders.existing(file)
        if source.is_dir():
            return [folders.stamp(one) for one in sorted(source.rglob("*")) if one.suffix.lower() in SUFFIXES]
        return [folders.stamp(source), *folders.folder_stamp(source.parent, SUFFIXES)]

    @classmethod
    def execute(
        cls, file: str, camera: str, frames: int, scale: float, space: str = _SPACES[0], sensor: str = "", **said: Any
    ) -> io.NodeOutput:
        path = CameraPath.load(
            folders.existing(file),
            camera=camera.strip() or None,
            sensor=sensor_of(sensor) if sensor.strip() else None,
            in_world=space == "world",
            **{name: value for name, value in said.items() if value != _AUTO},
        ).scaled(scale)
        return io.NodeOutput(path.resampled(frames) if frames else path, ui=noted())

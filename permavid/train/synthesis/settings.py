"""Everything that decides what a dataset's clips hold. The command's options follow from it, so it loads nothing."""

from dataclasses import dataclass
from typing import Literal

from ...errors import InputError
from ...limits import MAX_FRAMES, MAX_SIDE
from ...options import option

MAX_CLUTTER = 50
"""The most further objects in a scene. Far fewer find room."""


@dataclass(frozen=True, kw_only=True)
class Simulation:
    """The settings that only simulated clips have."""

    frames: int = option(1000, "frames in a clip", type=int, metavar="N")
    scenes: Literal["mixed", "room", "outdoor"] = option(
        "mixed", "which procedural scenes", choices=("mixed", "room", "outdoor")
    )
    style: Literal["rich", "simple"] = option("rich", "textured scenes, or flat colours", choices=("rich", "simple"))
    clutter: int = option(0, "further objects in each scene, such as local edits add", type=int, metavar="N")
    motion: str = option("navigate", "explore and circle, or move as a script does", choices=("navigate", "script"))
    seed: int = option(0, "another seed gives other scenes and paths (default: 0)", type=int, metavar="N")


@dataclass(frozen=True, kw_only=True)
class DatasetSettings(Simulation):
    simulator: Literal["procedural", "unreal", "footage"] = "procedural"
    size: tuple[int, int] = (832, 480)
    crf: int = 16
    """H.264's quality setting.

    0 keeps every RGB value, which tiny frames need: halved chroma would smear whole objects.
    """
    caption: str = ""
    """A caption for every clip, in place of the scene's description."""
    caption_model: str = ""
    """Qwen3-VL weights that caption each clip from its first frame."""
    depth_kind: str = "auto"
    """What the depth files beside a user's footage hold."""
    depth_model: str = ""
    """The depth model for footage that has no such files."""
    fov: float | None = None
    """The field of view of a user's footage in degrees, if it is not to be measured."""

    def __post_init__(self) -> None:
        if not all(16 <= side <= MAX_SIDE for side in self.size):
            raise InputError(f"Width and height must be from 16 to {MAX_SIDE}, not {self.size[0]}x{self.size[1]}.")
        if not 2 <= self.frames <= MAX_FRAMES:
            raise InputError(f"A clip must have from 2 to {MAX_FRAMES:,} frames, not {self.frames:,}.")
        if not 0 <= self.clutter <= MAX_CLUTTER:
            raise InputError(f"The clutter must be from 0 to {MAX_CLUTTER} objects, not {self.clutter}.")
        if self.fov is not None and not 1 <= self.fov <= 170:
            raise InputError(f"The field of view must be from 1 to 170 degrees, not {self.fov}.")
        if self.seed < 0:
            raise InputError(f"The seed must be 0 or more, not {self.seed}.")
        if self.caption and self.caption_model:
            raise InputError("Give --caption or --caption-model, not both.")
        if self.simulator == "unreal" and not (self.caption or self.caption_model):
            raise InputError("An Unreal level has no description of its own. Add --caption TEXT or --caption-model.")


PRESETS = {
    "paper": DatasetSettings(),
    "miniature": DatasetSettings(
        style="simple", scenes="outdoor", motion="script", size=(64, 32), frames=129, crf=0, clutter=4
    ),
}

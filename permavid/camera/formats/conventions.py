"""What the numbers of a pose mean, which many files leave unsaid."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass

from ...errors import InputError

EULER_ORDERS = ("zxy", "xyz", "xzy", "yxz", "yzx", "zyx")
"""The axes in the order that they are turned about, as Nuke and Blender name it."""
CHOICES: dict[str, tuple[str, ...]] = {
    "order": ("xyzw", "wxyz", *EULER_ORDERS),
    "direction": ("c2w", "w2c"),
    "axes": ("opencv", "opengl"),
    "up": ("y", "z"),
}
_PHRASES = {
    ("order", "wxyz"): "q?w ?q?x ?q?y ?q?z|(?:q?w|scalar) ?first",
    ("order", "xyzw"): "q?x ?q?y ?q?z ?q?w|(?:q?w|scalar) ?last",
    ("direction", "c2w"): "c2ws?|cam(?:era)? ?(?:2|to) ?worlds?|world ?from ?cam(?:era)?|t ?wc",
    ("direction", "w2c"): "w2cs?|world ?(?:2|to) ?cam(?:era)?s?|cam(?:era)? ?from ?world|t ?cw|view ?mats?",
    ("axes", "opencv"): "opencv",
    ("axes", "opengl"): "opengl",
    ("up", "z"): "z ?up",
}


@dataclass(frozen=True)
class Conventions:
    """How the numbers of a pose are to be read. A field is None where nothing says."""

    order: str | None = None
    """The order of a quaternion's parts, or of the turns of Euler angles."""
    direction: str | None = None
    """Whether a matrix maps the camera to the world, or the world to the camera."""
    axes: str | None = None
    """The camera's axes: OpenCV looks along z with y down, and OpenGL along -z with y up."""
    up: str | None = None
    """The world's axis that points up, in a file from a 3D program."""

    def __post_init__(self) -> None:
        for name, value in self.given.items():
            if value not in (choices := CHOICES[name]):
                raise InputError(f"A camera file's {name} is one of {', '.join(choices)}, not {value!r}.")

    @classmethod
    def said_in(cls, text: str) -> Conventions:
        """Read conventions from a file's name, a header or a key, such as `poses_w2c` or `# qw first`."""
        words = re.sub("[^a-z0-9]+", " ", text.lower())
        said = [key for key, phrase in _PHRASES.items() if re.search(rf"\b(?:{phrase})\b", words)]
        return cls(**{name: value for name, value in said if sum(name == other for other, _ in said) == 1})

    @property
    def given(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def over(self, other: Conventions) -> Conventions:
        """Combine two sets of conventions. These win, and the other fills what these leave unsaid."""
        return Conventions(**(other.given | self.given))


def euler_order_in(name: str) -> str | None:
    """Find an order of turns among the words of a name or a comment, as in `shot_xyz.chan`."""
    return next((word for word in re.split("[^a-z]+", name.lower()) if word in EULER_ORDERS), None)


def sensor_of(text: str) -> tuple[float, float]:
    """Read a sensor's width and height in millimetres from text such as `36x24`."""
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*[x×*]\s*(\d+\.?\d*)\s*(?:mm)?\s*", text.lower().replace(",", "."))
    if not match or not float(match[1]) or not float(match[2]):
        raise InputError(f"A sensor is a width and a height in millimetres, such as 36x24; not {text!r}.")
    return float(match[1]), float(match[2])

"""Long, consistent video from one image and a camera path, with edits that stay."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .camera import CameraPath
    from .errors import InputError
    from .generation.preview import Preview
    from .world import World

__all__ = ["CameraPath", "InputError", "Preview", "World"]

_HOMES = {"CameraPath": ".camera", "InputError": ".errors", "Preview": ".generation.preview", "World": ".world"}


def __getattr__(name: str) -> Any:
    """Import public names on first use, which keeps `permavid --help` quick."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)

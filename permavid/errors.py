"""The one error that users are meant to read."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """Something that the user gave can't be used. The message names the value and what to change."""


def optional_package(name: str, extra: str, reason: str) -> ModuleType:
    """Import a package that comes with an extra. If it is missing, give the `reason` for it and how to install it."""
    try:
        return import_module(name.replace("-", "_"))
    except ImportError:
        raise InputError(f"{reason}, which needs the {extra!r} extra: pip install {name}") from None


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an error means that memory ran out. Only CUDA has a class for that, so the message is read too."""
    words = ("out of memory", "Invalid buffer size", "can't allocate memory", "not enough memory")
    return "MemoryError" in type(error).__name__ or any(one in str(error) for one in words)

"""The settings that travel with a checkpoint, in its safetensors metadata."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from ..errors import InputError

FORMAT_VERSION = 1
METADATA_KEY = "permavid"


class Settings(BaseModel):
    """What a checkpoint trained here says of itself, in its safetensors metadata. None leaves the default."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    version: int = FORMAT_VERSION
    steps: int | None = None
    cfg: float | None = None
    shift: float | None = None
    size: tuple[int, int] | None = None
    """The width and height that it was trained at."""
    chunk_frames: int | None = None
    uses_text: bool = True
    """False for a model trained on a text embedding of zeros, which needs no text encoder."""
    posed_references: bool = False
    """True for a camera adapter that reads the references' poses."""
    focal_lengths: tuple[float, float] | None = None
    """The shortest and longest focal length that it was trained on, in picture widths.

    None is the default lens alone.
    """
    vae: str | None = None
    """The name of a file beside the checkpoint that holds the model's own VAE."""
    training: dict[str, Any] = {}
    """A record of the run. Inference doesn't read it."""

    def metadata(self) -> dict[str, str]:
        return {"format": "pt", METADATA_KEY: self.model_dump_json()}


def read_settings(metadata: Mapping[str, str], source: Path) -> Settings:
    try:
        settings = Settings.model_validate_json(metadata.get(METADATA_KEY, "{}"))
    except ValidationError as error:
        raise InputError(f"The settings in {source.name} are damaged or come from a newer PermaVid: {error}") from None
    if settings.version > FORMAT_VERSION:
        raise InputError(f"{source.name} has format version {settings.version}. Update PermaVid to read it.")
    if settings.vae and Path(settings.vae).name != settings.vae:
        raise InputError(f"{source.name} names a VAE outside its own folder: {settings.vae}.")
    return settings

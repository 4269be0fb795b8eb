"""The settings of the step that makes frames. The commands' options and the key for resuming follow from them."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ..options import option


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """How chunks are made, whichever generator makes them."""

    seed: int = option(0, "each chunk derives its own from it (default: %(default)s)", type=int, metavar="N")
    chunk_frames: int | None = option(
        None, "the longest chunk (default: the model's own, or 49)", type=int, metavar="N"
    )
    match_colour: bool = option(True, "leave colour drift uncorrected", "--no-colour-match")
    measure_poses: bool = option(True, "store frames where they were sent, unchecked", "--no-measure")
    folder: Path = Path()
    """Where the files are that a script's edit steps name."""

    @property
    def key(self) -> dict[str, Any]:
        """The settings that must be equal for a finished chunk to be reused. Seeds are compared step by step."""
        return {one.name: getattr(self, one.name) for one in fields(self) if one.metadata and one.name != "seed"}

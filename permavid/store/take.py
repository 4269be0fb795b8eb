"""One version of a shot."""

from dataclasses import dataclass

from ..media.filters import Size
from .history import History, Moment


@dataclass(frozen=True)
class Take:
    """A world without its memory, which follows from the records. It takes next to no RAM, so many can be kept."""

    records: History
    size: Size
    prompt: str
    lens_assumed: bool
    fps: float

    def __len__(self) -> int:
        return Moment.at_end(self.records).frames

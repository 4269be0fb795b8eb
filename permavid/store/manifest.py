"""The shape of `world.json`, and how records become its entries and back. `docs/world-format.md` describes it."""

import json
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Final, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, ValidationError

from ..errors import InputError
from ..limits import FRAME_RATES, MAX_FRAMES, MAX_IMAGE_PIXELS, MAX_SIDE
from ..strides import WAN_FPS
from .history import Moment, Take
from .recipe import Recipe
from .records import Edit, Frames, Lens, Record, Scope, segments_of
from .segment import Segment, StoredFile
from .sources import Source, SourceFile
from .timeline import consecutive_runs

FORMAT_VERSION: Final = 3
MANIFEST = "world.json"
_DIGEST = "[0-9a-f]{64}"
FILE_NAME = _DIGEST + r"\.[a-z0-9]{1,12}"
_Digest = Annotated[str, Field(pattern=f"^{_DIGEST}$")]
_FullSide = Annotated[int, Field(ge=1, le=MAX_IMAGE_PIXELS // MAX_SIDE)]
_Side = Annotated[int, Field(ge=8, le=MAX_SIDE)]
_Opener = Callable[[type[StoredFile], str], Any]
"""Gives the object for one of a world's files, from its kind and its name."""


class _Strict(BaseModel):
    """A part of the manifest. Each field that an older format lacks has a default, so no other migration is needed."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @classmethod
    def of(cls, value: object, **converted: Any) -> Any:
        """Describe a dataclass by the fields that it has in common with this part, less those that are `converted`."""
        return cls(**{name: one for name, one in vars(value).items() if name in cls.model_fields} | converted)

    def to(self, kind: Any, **converted: Any) -> Any:
        """Build the dataclass that this part describes, in the same way."""
        return kind(**{one.name: getattr(self, one.name, None) for one in fields(kind)} | converted)


class SourceEntry(_Strict):
    files: list[Annotated[str, Field(pattern=f"^{FILE_NAME}$")]] = Field(min_length=1)
    frames: list[tuple[NonNegativeInt, Annotated[int, Field(ge=1, le=MAX_FRAMES)]]] = Field(min_length=1)
    """Runs of consecutive source frames, each as its first frame and its length."""
    size: tuple[PositiveInt, PositiveInt]
    crop: tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt] | None = None

    def opened(self, stored: _Opener) -> Source:
        if sum(count for _, count in self.frames) > MAX_FRAMES:
            raise InputError(f"a source names more than {MAX_FRAMES:,} frames.")
        frames = tuple(frame for first, count in self.frames for frame in range(first, first + count))
        return self.to(Source, files=tuple(stored(SourceFile, name) for name in self.files), frames=frames)


class FramesEntry(_Strict):
    kind: Literal["frames"] = "frames"
    files: list[_Digest] = Field(min_length=1)
    original: bool
    frames: int | None = Field(None, ge=1, le=MAX_FRAMES)
    recipe: Recipe | None = None
    cut: bool = False
    source: SourceEntry | None = None
    grades: list[_Digest] = []
    canvas: tuple[_FullSide, _FullSide] | None = None
    stills: bool = False


class EditEntry(_Strict):
    kind: Literal["edit"] = "edit"
    files: list[_Digest] = Field(min_length=1, max_length=1)
    scope: Scope
    geometry: bool
    prompt: str | None = None
    recipe: Recipe | None = None
    fade: int = Field(0, ge=0, le=MAX_FRAMES)


class LensEntry(_Strict):
    kind: Literal["lens"] = "lens"
    intrinsics: tuple[float, float, float, float]
    pose: tuple[float, ...] | None = Field(None, min_length=16, max_length=16)
    down: tuple[float, float, float] | None = None


Entry = Annotated[FramesEntry | EditEntry | LensEntry, Field(discriminator="kind")]


class SavedWorld(_Strict):
    size: tuple[_Side, _Side]
    prompt: str
    lens_assumed: bool
    fps: float = Field(WAN_FPS, ge=FRAME_RATES[0], le=FRAME_RATES[1])
    history: list[Entry] = Field(min_length=1, max_length=MAX_FRAMES)

    @property
    def files(self) -> set[str]:
        """The paths, inside the world's folder, of all the files that this take needs."""
        frames = [entry for entry in self.history if isinstance(entry, FramesEntry)]
        chunks = [name for entry in self.history if not isinstance(entry, LensEntry) for name in entry.files]
        chunks += [name for entry in frames for name in entry.grades]
        sources = {f"sources/{name}" for entry in frames if entry.source for name in entry.source.files}
        return sources | {f"chunks/{name}.safetensors" for name in chunks}

    def opened(self, stored: _Opener) -> Take:
        """Turn the entries into records, and refuse a history that no world can have."""
        records: list[Record] = []
        frames = 0

        def segments(digests: list[str]) -> tuple[Segment, ...]:
            return tuple(stored(Segment, f"{digest}.safetensors") for digest in digests)

        for entry in self.history:
            if isinstance(entry, FramesEntry) and (frames or entry.original):
                files, source = segments(entry.files), entry.source and entry.source.opened(stored)
                count, grades = entry.frames or sum(map(len, files)), segments(entry.grades)
                records.append(entry.to(Frames, segments=files, count=count, source=source, grades=grades))
                frames += count
            elif isinstance(entry, EditEntry) and frames:
                records.append(entry.to(Edit, frame=frames - 1, segment=segments(entry.files)[0]))
            elif isinstance(entry, LensEntry) and frames == 1:
                records.append(entry.to(Lens))
            else:
                raise InputError(f"its history can't have an entry of kind '{entry.kind}' after {frames} frames.")
        if frames > MAX_FRAMES:
            raise InputError(f"it has {frames:,} frames, and the limit is {MAX_FRAMES:,}.")
        return self.to(Take, records=tuple(records))


class Manifest(SavedWorld):
    """The current world, and the takes that it can go back to."""

    format: Literal["permavid-world"]
    version: Literal[1, 2, 3]
    take: int = 1
    """The take that the current world is, or is the beginning of."""
    takes: dict[int, SavedWorld] = {}
    """The takes by number. The current take is left out unless it goes on beyond the current world."""
    unfinished: Moment | None = None
    """Where a command began that has not ended."""
    videos: list[str] = []
    """Fingerprints of the videos that commands last wrote here. Any other video is the user's."""
    pieces: list[str] = []
    """The names of the last such video's pieces, by which the next command knows those that it can copy."""

    @property
    def all_takes(self) -> dict[int, SavedWorld]:
        return dict(sorted(({self.take: SavedWorld.of(self)} | self.takes).items()))


def manifest_of(take: Take, number: int, **notes: Any) -> Manifest:
    """Describe a world that belongs to the take of this number. `notes` are further fields."""
    history = list(map(_entry, take.records))
    return Manifest.of(take, format="permavid-world", version=FORMAT_VERSION, history=history, take=number, **notes)


def _entry(record: Record) -> Entry:
    files = [segment.digest for segment in segments_of(record)]
    if not isinstance(record, Frames):
        return LensEntry.of(record) if isinstance(record, Lens) else EditEntry.of(record, files=files)
    source, grades = _source_entry(record.source) if record.source else None, [one.digest for one in record.grades]
    return FramesEntry.of(record, files=files, frames=len(record), source=source, grades=grades)


def _source_entry(source: Source) -> SourceEntry:
    frames = [(run[0], len(run)) for run in consecutive_runs(source.frames)]
    return SourceEntry.of(source, files=[Path(one.saved_name).name for one in source.files], frames=frames)


def check_saved(folder: Path) -> None:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} holds no saved world: it has no {MANIFEST}.")


def read_manifest(folder: Path) -> Manifest:
    check_saved(folder)
    try:
        data = json.loads((folder / MANIFEST).read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"The world in {folder} is damaged: {MANIFEST} is not JSON ({error}).") from None
    version = data.get("version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"The world in {folder} has format version {version}, which is newer than this PermaVid's "
            f"{FORMAT_VERSION}. Update PermaVid to open it."
        )
    try:
        return Manifest.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"The world in {folder} is damaged: {MANIFEST}, at '{place}': {first['msg']}.") from None

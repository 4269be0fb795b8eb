"""Users' own clips and saved worlds, with the depth and the captions that lie beside them."""

import re
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError
from ...hub import fingerprint
from ...identity import digest
from ...media.depth_maps import DEPTH_SUFFIXES, depth_files
from ...media.files import natural_key, numbered_files
from ...media.images import IMAGE_SUFFIXES
from ...media.text import read_text
from ...media.video import CLIP_SUFFIXES
from ...store.manifest import MANIFEST

_DEPTH = re.compile(r"(?:(.+)[._ -])?depths?", re.IGNORECASE)


@dataclass(frozen=True)
class Recording:
    """A video, a folder of frames, or a saved world."""

    path: Path
    depth: Path | None = None

    @property
    def is_world(self) -> bool:
        return _is_world(self.path)

    @property
    def caption(self) -> str:
        file = self.path.with_name(f"{_stem(self.path)}.txt")
        return " ".join(read_text(file).split()) if file.is_file() else ""

    @property
    def key(self) -> str:
        """A digest of the recording's content, which doesn't depend on what its files are called."""
        if self.is_world:
            return fingerprint(self.path / MANIFEST)[:8]
        files = numbered_files(self.path, IMAGE_SUFFIXES) if self.path.is_dir() else [self.path]
        return digest(repr([*map(fingerprint, files + (depth_files(self.depth) if self.depth else []))]).encode())[:8]

    @property
    def name(self) -> str:
        """A name for the recording that is safe in a path and in a table."""
        return "-".join([*re.findall(r"\w+", _stem(self.path)[:60]), self.key])


def find_recordings(source: Path, depth: Path | None = None, skipped: Path | None = None) -> list[Recording]:
    """Find the recordings in and under `source`, but not under `skipped`. A given `depth` belongs to the only one."""
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    found = _under(source.resolve(), skipped and skipped.resolve())
    if not found:
        raise InputError(f"{source} holds no video ({', '.join(CLIP_SUFFIXES)}), folder of frames or saved world.")
    if depth and (len(found) > 1 or _is_world(found[0])):
        raise InputError("--depth is for a single clip. Put each clip's depth beside it, named like walk_depth.")
    return [Recording(path, depth or _depth_of(path)) for path in found]


def _under(path: Path, skipped: Path | None) -> list[Path]:
    if path.is_file():
        return [path] if path.suffix.lower() in CLIP_SUFFIXES else []
    if _is_world(path):
        return [path]
    inner = [
        one for entry in _entries(path) if entry != skipped and not _is_depth(entry) for one in _under(entry, skipped)
    ]
    return inner or ([path] if len(numbered_files(path, IMAGE_SUFFIXES)) > 1 else [])


def _depth_of(clip: Path) -> Path | None:
    """Find a clip's depth.

    For `walk.mp4` that is `walk_depth`, else `depth/walk`, else `depth` if it is the only clip.
    """
    if _is_world(clip):
        return None
    beside, name = _entries(clip.parent), _stem(clip).lower()
    owners = {one: (match[1] or "").lower() for one in beside if (match := _is_depth(one))}
    shared = [one for one, owner in owners.items() if not owner]
    own = [one for one, owner in owners.items() if owner == name]
    own += [one for folder in shared if folder.is_dir() for one in _entries(folder) if _stem(one).lower() == name]
    if not own and shared and _under(clip.parent, None) == [clip]:
        return shared[0]
    return next(iter(own), None)


def _is_depth(path: Path) -> re.Match[str] | None:
    suits = path.is_dir() or path.suffix.lower() in (*CLIP_SUFFIXES, *DEPTH_SUFFIXES)
    return _DEPTH.fullmatch(_stem(path)) if suits else None


def _is_world(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def _entries(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*"), key=lambda path: natural_key(path.name))


def _stem(path: Path) -> str:
    return path.name if path.is_dir() else path.stem

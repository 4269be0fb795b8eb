"""Finding a model: on this disk, or on the Hugging Face hub."""

import functools
import glob
import hashlib
import logging
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from .errors import InputError

logger = logging.getLogger(__name__)

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/(.+))?")
_WEIGHTS_SUFFIXES = (".safetensors", ".pth", ".pt", ".ckpt", ".gguf")
_SAMPLES = 512
"""How many places of a file go into its fingerprint, so that 30 GB needn't be read."""
_SAMPLE_BYTES = 8192
"""How many bytes are read at each."""
_WORTH_TELLING = 5e6
"""A download of this many bytes or more is announced. A smaller one is a model's configuration."""


def is_local(name_or_path: str | Path) -> bool:
    """Tell whether this is meant as a path, even one that doesn't exist. `locate` then stays off the network."""
    return _hub_name(name_or_path) is None


def locate(name_or_path: str | Path, filename: str | None = None, *, patterns: Sequence[str] | None = None) -> Path:
    """Find the local path of a model, given as a path, as `owner/repository` or as `owner/repository/file`.

    `filename` picks one file of a folder or repository. Without it the result is a folder, of which only the files that
    match `patterns` are fetched. The size of a download is logged before it starts.
    """
    name = _hub_name(name_or_path)
    if name is None:
        return _on_disk(name_or_path, filename)
    filename = name[2] or filename
    folder = _download(name[1], [glob.escape(filename)] if filename else patterns)
    if filename and not (folder / filename).exists():
        raise InputError(f"The Hugging Face repository {name[1]} holds no {filename}.")
    return folder / filename if filename else folder


def locate_checked(model: str | Path, outline: str, mark: bytes, expected: str) -> Path:
    """Find a model's folder, but refuse one whose small `outline` file lacks the `mark` of the `expected` kind."""
    if (file := locate(model, outline)).name != outline or mark not in file.read_bytes():
        raise InputError(f"{model} is not {expected}.")
    return locate(model)


def missing_files(name_or_path: str | Path, patterns: Sequence[str] | None = None) -> dict[str, int]:
    """List the size of each file that `locate` would download.

    A local path has none, nor has a hub that can't be asked.
    """
    if (name := _hub_name(name_or_path)) is None:
        return {}
    import huggingface_hub
    from huggingface_hub.hf_api import RepoFile
    from huggingface_hub.utils import filter_repo_objects

    repository, allowed = name[1], [glob.escape(name[2])] if name[2] else patterns
    try:
        revision = huggingface_hub.model_info(repository, timeout=10).sha
        tree = list(huggingface_hub.list_repo_tree(repository, recursive=True, revision=revision))
    except Exception as error:  # Offline, the cache still serves.
        logger.debug("Hugging Face didn't list %s: %s", repository, error)
        return {}
    sizes = {entry.path: entry.size for entry in tree if isinstance(entry, RepoFile)}
    cached = functools.partial(huggingface_hub.try_to_load_from_cache, repository, revision=revision)
    wanted = filter_repo_objects(sizes, allow_patterns=list(allowed) if allowed else None)
    return {f"{repository}/{file}": sizes[file] for file in wanted if not isinstance(cached(file), str)}


def check_disk(download_bytes: int) -> None:
    from huggingface_hub.constants import HF_HUB_CACHE

    if download_bytes > (free := free_bytes(Path(HF_HUB_CACHE))):
        raise InputError(
            f"The download takes {download_bytes / 1e9:.1f} GB, and the disk of {HF_HUB_CACHE} has {free / 1e9:.1f} GB "
            "free. Make room, or set HF_HOME to a folder on a larger disk."
        )


def free_bytes(folder: Path) -> int:
    """Count the free bytes on the disk where this folder is, or will be."""
    return shutil.disk_usage(next(one for one in (folder, *folder.absolute().parents) if one.exists())).free


def fingerprint(model: str | Path) -> str:
    """Tell one model from another: a hub name as it is, and local files by a digest of samples from all over them.

    The digest survives a move or a new name, and notices retraining.
    """
    if not (path := Path(model).expanduser()).exists():
        return str(model)
    digest = hashlib.sha256()
    for file in [path] if path.is_file() else sorted(path.rglob("*.safetensors")):
        size = file.stat().st_size
        with file.open("rb") as opened:
            for start in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
                opened.seek(start)
                digest.update(opened.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:16]


def _hub_name(name_or_path: str | Path) -> re.Match[str] | None:
    """Split a Hugging Face name into its repository and file, or give None for a path."""
    if isinstance(name_or_path, Path) or Path(name_or_path).expanduser().exists():
        return None
    name = _HUB_NAME.fullmatch(name_or_path)
    return name if name and not name[1].endswith(_WEIGHTS_SUFFIXES) else None


def _on_disk(path: str | Path, filename: str | None) -> Path:
    local = Path(path).expanduser()
    if not local.exists():
        raise InputError(f"{path} does not exist, and is not a Hugging Face name such as owner/repository.")
    found = local / filename if filename and local.is_dir() else local
    if not found.exists():
        raise InputError(f"{local} holds no {filename}.")
    return found


def _download(repository: str, patterns: Sequence[str] | None) -> Path:
    import huggingface_hub

    if size := sum(missing_files(repository, patterns).values()):
        check_disk(size)
        if size >= _WORTH_TELLING:
            logger.warning("Downloading %s from Hugging Face: %.2f GB.", repository, size / 1e9)
    try:
        return Path(huggingface_hub.snapshot_download(repository, allow_patterns=list(patterns) if patterns else None))
    except Exception as error:  # The client's network errors share no base class.
        raise InputError(f"{repository} is not a local path, and Hugging Face didn't give it: {error}") from None

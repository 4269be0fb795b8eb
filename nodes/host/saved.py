"""Serves what has been saved to the browser: the list of worlds with their pictures, and downloads."""

import asyncio
import io
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import folder_paths
from aiohttp import web
from PIL import Image
from server import PromptServer

from ...permavid.errors import InputError
from ...permavid.identity import digest
from ...permavid.store.manifest import MANIFEST
from ...permavid.store.storage import Store
from ...permavid.store.timeline import last_picture
from . import folders

_THUMBNAIL = (384, 384)
"""The largest picture of a world in the list. It stays sharp when the graph is zoomed in."""


def register() -> None:
    for route, answer in {"worlds": _worlds, "worlds/picture": _picture, "download": _download}.items():
        PromptServer.instance.routes.get(f"/permavid/{route}")(partial(_respond, answer))


def world_names() -> list[str]:
    """List the saved worlds under input/ and output/, newest first."""
    times = {}
    for name in folders.choices(MANIFEST):
        if f"/{MANIFEST}" in name:
            with suppress(InputError, OSError):
                times[name.replace(f"/{MANIFEST}", "")] = folders.existing(name).stat().st_mtime_ns
    return sorted(times, key=times.__getitem__, reverse=True)


def world_folder(name: str) -> Path:
    """Find a saved world's folder. A zip file, such as Download gives, is first unpacked beside itself."""
    if not name:
        raise InputError("No world is chosen. Click one in the list, or drop a world's zip file on the node.")
    if (place := folders.existing(name)).is_dir():
        return place
    folder = place.with_name(f"{place.stem}_{digest(repr(folders.stamp(place)).encode())[:6]}")
    if not folder.exists():
        try:
            _unpack(place, folder)
        except (zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError) as error:
            raise InputError(f"{name} can't be read as a zip file: {error}.") from None
    return folder


def _unpack(file: Path, folder: Path) -> None:
    with zipfile.ZipFile(file) as archive, tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as draft:
        if not (manifests := [name for name in archive.namelist() if Path(name).name == MANIFEST]):
            raise InputError(f"{file.name} holds no saved world: it has no {MANIFEST}.")
        if sum(member.file_size for member in archive.infolist()) > shutil.disk_usage(draft).free:
            raise InputError(f"The disk has no room to unpack {file.name}.")
        archive.extractall(unpacked := Path(draft, "world"))
        Path(archive.extract(manifests[0], unpacked)).parent.rename(folder)


async def _respond(answer: Callable[[str], web.StreamResponse], request: web.Request) -> web.StreamResponse:
    try:
        return await asyncio.to_thread(answer, request.query.get("name", ""))
    except (InputError, OSError, ValueError) as error:
        raise web.HTTPNotFound(text=str(error)) from error


def _worlds(_: str) -> web.Response:
    """Describe each saved world. One that can't be read has only its name; Load World says what is wrong with it."""
    worlds = []
    for name in world_names():
        worlds.append(described := {"name": name})
        with suppress(InputError, OSError):
            described.update(_facts(folders.existing(name)))
    return web.json_response(worlds)


def _facts(folder: Path) -> dict[str, Any]:
    with (store := Store.existing(folder)).reading():
        take = store.current
    frames, (width, height) = len(take), take.size
    saved = (folder / MANIFEST).stat().st_mtime
    return {"frames": frames, "seconds": frames / take.fps, "width": width, "height": height, "saved": saved}


def _picture(name: str) -> web.Response:
    """Give a thumbnail of a world's last frame."""
    with (store := Store.existing(folders.existing(name))).reading():
        picture = Image.fromarray(last_picture(store.current.records))
    picture.thumbnail(_THUMBNAIL)
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=85)
    return web.Response(body=jpeg.getvalue(), content_type="image/jpeg")


def _download(name: str) -> web.StreamResponse:
    """Send an output by the name that its node shows. A folder is sent as a zip file."""
    outputs = Path(folder_paths.get_output_directory())
    place, ours = outputs / name.removeprefix("output/"), (outputs / folders.OURS).resolve()
    if ours not in place.resolve().parents or not place.exists():
        raise InputError(f"There is no {name!r} in output/{folders.OURS}/.")
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(place.name + '.zip' * place.is_dir())}",
        "Content-Type": "application/octet-stream",
    }
    if place.is_dir():
        return web.Response(body=_zipped(place), headers=headers)
    return web.FileResponse(place, headers=headers)


def _zipped(folder: Path) -> IO[bytes]:
    """Pack a folder into a temporary file, so that any size fits. Links are left out: they may lead anywhere."""
    archive = tempfile.TemporaryFile(dir=folders.scratch())  # noqa: SIM115
    with zipfile.ZipFile(archive, "w", strict_timestamps=False) as writer:
        for parent, _, names in os.walk(folder):
            for file in (Path(parent, name) for name in sorted(names) if name[0] != "."):
                if not file.is_symlink():
                    writer.write(file, file.relative_to(folder.parent))
    archive.seek(0)
    return archive

"""Unreal Engine, through a running game that has the UnrealCV plugin."""

import io
import logging
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from PIL import Image

from ...camera import CameraPath
from ...camera.formats.unreal import to_unreal, with_z_down
from ...errors import InputError
from ...media.images import SKY, as_image, size_of
from ...scenes.floor import Floor
from . import survey
from .simulator import Stage

GREETING_SECONDS, REPLY_SECONDS = 10, 60
_CAMERA = "PermaVidCamera"
_FAR_CENTIMETRES = 65_000
"""Depth from here on is sky. It passes through 16-bit floats, which end at 65,504."""
_MOST_DROP = 10.0
"""The most metres that the ground may lie below the player."""


@dataclass(frozen=True)
class Unreal:
    """The simulator that films in a running game, with a camera of its own, on the level ground round the player."""

    host: str
    port: int

    @classmethod
    def at(cls, address: str) -> "Unreal":
        match = re.fullmatch(r"([\w.-]+):(\d{1,5})", address.strip())
        if not match or not 0 < int(match[2]) < 65536:
            raise InputError(f"{address!r} is not an address like localhost:9000.")
        return cls(match[1], int(match[2]))

    @contextmanager
    def visit(self, rng: np.random.Generator) -> Iterator[Stage]:
        """Connect to the game and give its level as a stage.

        Cameras go by their place in a list, which shifts when Unreal collects a destroyed one. So ours stays.
        """
        client = self._connect()
        ask = partial(self._ask, client)
        try:
            if _CAMERA not in ask("vget /objects").split():
                ask(f"vset /objects/spawn FusionCameraActor {_CAMERA}")
            yield _UnrealLevel(ask, len(ask("vget /cameras").split()) - 1)
        finally:
            client.disconnect()

    def _connect(self) -> Any:
        """Connect to the game's server.

        The client prints to standard output, and would wait for ever on a server that is serving another.
        """
        try:
            from unrealcv import Client
        except ImportError:
            raise InputError("Filming in Unreal needs its client: pip install unrealcv") from None
        logging.getLogger("unrealcv").setLevel(logging.CRITICAL)
        client, usual = Client((self.host, self.port)), socket.getdefaulttimeout()
        socket.setdefaulttimeout(GREETING_SECONDS)
        try:
            with redirect_stdout(io.StringIO()):
                connected = client.connect()
        finally:
            socket.setdefaulttimeout(usual)
        if not connected:
            raise InputError(
                f"No UnrealCV server accepts a client at {self.host}:{self.port}. "
                "Is the game running, with no other client connected?"
            )
        client.sock.settimeout(None)
        return client

    def _ask(self, client: Any, command: str) -> Any:
        try:
            reply = client.request(command, timeout=REPLY_SECONDS)
        except (TimeoutError, ConnectionError):
            reply = None
        if reply is None or (isinstance(reply, str) and reply.startswith("error")):
            raise InputError(f"Unreal at {self.host}:{self.port} answered {command!r} with: {reply or 'nothing'}")
        return reply


class _UnrealLevel:
    name, description = "unreal", ""

    def __init__(self, ask: Callable[[str], Any], camera: int) -> None:
        self._ask, self._camera = ask, f"/camera/{camera}"
        player = np.array(ask("vget /camera/0/location").split(), float)
        self._set_lens(0.5, survey.SIZE)
        self._place(player, np.array([-90.0, 0, 0]))
        drop = float(self._depth(survey.SIZE)[survey.SIZE[1] // 2, survey.SIZE[0] // 2])
        if not 0 < drop < _MOST_DROP:
            raise InputError(f"There is no ground within {_MOST_DROP:.0f} m below the player. Move the player.")
        self._origin = player - (0, 0, 100 * drop)

    @cached_property
    def floor(self) -> Floor:
        def measure(view: CameraPath) -> np.ndarray:
            return next(self._depth(survey.SIZE) for _ in self._along(view, survey.SIZE))

        return survey.survey(measure)

    def film(self, path: CameraPath, size: tuple[int, int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for _ in self._along(path, size):
            picture = Image.open(self._capture("lit png"))
            yield as_image(picture.convert("RGB")), self._depth(size)  # Its alpha is no transparency.

    def _along(self, path: CameraPath, size: tuple[int, int]) -> Iterator[None]:
        """Move the camera along a path, stopping at each pose. Pixels are square, so the width alone sets the lens."""
        self._set_lens(path.intrinsics[0, 0], size)
        for position, rotation in zip(*to_unreal(with_z_down(path)), strict=True):
            self._place(self._origin + position, rotation)
            yield

    def _set_lens(self, focal: float, size: tuple[int, int]) -> None:
        self._ask(f"vset {self._camera}/size {size[0]} {size[1]}")
        self._ask(f"vset {self._camera}/fov {2 * np.degrees(np.arctan(0.5 / focal)):.5f}")

    def _place(self, position: np.ndarray, rotation: np.ndarray) -> None:
        # The server's pattern for a number has no exponent.
        self._ask("vset {}/location {:.4f} {:.4f} {:.4f}".format(self._camera, *position))
        self._ask("vset {}/rotation {:.5f} {:.5f} {:.5f}".format(self._camera, *rotation))

    def _capture(self, what: str) -> io.BytesIO:
        reply = self._ask(f"vget {self._camera}/{what}")
        if not isinstance(reply, bytes):
            raise InputError(f"Unreal answered a request for {what} with text: {reply[:200]!r}")
        return io.BytesIO(reply)

    def _depth(self, size: tuple[int, int]) -> np.ndarray:
        """Capture a depth map in metres. The server gives z-depth in centimetres."""
        depth = np.load(self._capture("depth npy"))
        if size_of(depth) != size:
            raise InputError(f"Unreal was asked for {size} pixels and gave {size_of(depth)}. Update the plugin.")
        return np.where(depth < _FAR_CENTIMETRES, depth / 100, SKY).astype(np.float32)

"""Unreal Engine, through a running game that has the UnrealCV plugin."""

import io
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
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
        with closing(_Connection(self.host, self.port)) as game:
            if _CAMERA not in game.ask("vget /objects").split():
                game.ask(f"vset /objects/spawn FusionCameraActor {_CAMERA}")
            yield _UnrealLevel(game.ask, len(game.ask("vget /cameras").split()) - 1)


class _Connection:
    """A socket to a game, with unrealcv's framing of messages.

    That package's `Client` reads in a thread of its own. If a game stops answering, the thread outlives the connection,
    prints to standard output, and raises a minute later.
    """

    def __init__(self, host: str, port: int) -> None:
        try:
            from unrealcv import SocketMessage
        except ImportError:
            raise InputError("Filming in Unreal needs its client: pip install unrealcv") from None
        self._framing, self._address, self._numbers = SocketMessage, f"{host}:{port}", count()
        with suppress(OSError):
            self._socket = socket.create_connection((host, port), GREETING_SECONDS)
            if self._receive().startswith(b"connected"):
                self._socket.settimeout(REPLY_SECONDS)
                return
            self.close()
        raise InputError(
            f"No UnrealCV server accepts a client at {self._address}. "
            "Is the game running, with no other client connected?"
        )

    def ask(self, command: str) -> Any:
        """Send a command and give its reply: as text, or as bytes if it is a picture."""
        prefix = f"{next(self._numbers)}:".encode()
        message = self._receive() if self._framing.WrapAndSendPayload(self._socket, prefix + command.encode()) else b""
        try:
            reply = message.removeprefix(prefix).decode()
        except UnicodeDecodeError:
            return message.removeprefix(prefix)
        if not message.startswith(prefix) or reply.startswith("error"):
            raise InputError(f"Unreal at {self._address} answered {command!r} with: {reply or 'nothing'}")
        return reply

    def close(self) -> None:
        self._socket.close()

    def _receive(self) -> bytes:
        """Read the next message, which is empty if the game has quit or is silent for too long."""
        with suppress(OSError):
            return self._framing.ReceivePayload(self._socket) or b""
        return b""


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

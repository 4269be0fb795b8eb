"""Unreal Engine, through a running game that has the UnrealCV plugin."""

import io
import re
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from PIL import Image

from ...camera import CameraPath
from ...camera.formats.unreal import to_unreal, with_z_down
from ...camera.lens import field_of_view
from ...errors import InputError, optional_package
from ...geometry.projection import cells_of, invert, pixels, project, projections
from ...media.images import SKY, as_image, size_of
from ...scenes.floor import HEAD, Floor
from ...scenes.objects import pose
from ...scenes.scene import EYE_HEIGHT
from .recording import Shots, Stage
from .routes import Routes

GREETING_SECONDS, REPLY_SECONDS = 10, 60
_CAMERA = "PermaVidCamera"
_FAR_CENTIMETRES = 65_000
"""Depth from here on is sky. It passes through 16-bit floats, which end at 65,504."""
_MOST_DROP = 10.0
"""The most metres that the ground may lie below the player."""
_SURVEY_SIZE = (384, 384)
"""The size of the depth pictures from which the floor is mapped."""
_LENS = (0.35, 0.35, 0.5, 0.5)
"""A lens of 110 degrees. Pitched down, it sees from the feet to above the horizon."""
_PITCH, _YAWS = -40, range(0, 360, 60)
_EXTENT = (18.0, 18.0)
"""How many metres from the origin the floor is mapped, along each axis."""
_TRUSTED_METRES = 9.0
"""Depth beyond this is too coarse to tell the ground from an obstacle."""
_STEP = 0.15
"""Anything within this many metres of the ground is level enough to walk on."""
_STATIONS = 12
"""The number of spots that the survey looks round from."""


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
        """Connect to the game and give its level as a stage."""
        with closing(_Connection(self.host, self.port)) as game:
            level = _Level(game)
            yield Stage("unreal", "", level.survey, level.film)


class _Connection:
    """A socket to a game, with unrealcv's framing of messages.

    That package's `Client` reads in a thread of its own. If a game stops answering, the thread outlives the connection,
    prints to standard output, and raises a minute later.
    """

    def __init__(self, host: str, port: int) -> None:
        self._framing = optional_package("unrealcv", "unreal", "The clips are filmed in Unreal").SocketMessage
        self._address, self._numbers = f"{host}:{port}", count()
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


class _Level:
    """A game's level, seen through a camera of our own. Its origin is the ground below the player."""

    def __init__(self, game: _Connection) -> None:
        # Cameras go by their place in a list, which shifts when Unreal collects a destroyed one. So ours stays.
        if _CAMERA not in game.ask("vget /objects").split():
            game.ask(f"vset /objects/spawn FusionCameraActor {_CAMERA}")
        self._ask, self._camera = game.ask, f"/camera/{len(game.ask('vget /cameras').split()) - 1}"
        self._origin = np.array(game.ask("vget /camera/0/location").split(), float)
        drop = float(self._measure(pose(0, 0, pitch=-90))[1][_SURVEY_SIZE[1] // 2, _SURVEY_SIZE[0] // 2])
        if not 0 < drop < _MOST_DROP:
            raise InputError(f"There is no ground within {_MOST_DROP:.0f} m below the player. Move the player.")
        self._origin[2] -= 100 * drop

    def film(self, path: CameraPath, size: tuple[int, int]) -> Shots:
        for _ in self._along(path, size):
            picture = Image.open(self._capture("lit png"))
            yield as_image(picture.convert("RGB")), self._depth(size)  # Its alpha is no transparency.

    def survey(self) -> Floor:
        """Map the floor by looking round from the origin, then from the furthest spots known to be reachable.

        A cell is open only if level ground was seen there and nothing between ankle and head, so drops, stairs and
        unseen ground all count as blocked.
        """
        floor = Floor.empty(_EXTENT)
        border, stations = floor.blocked, [np.zeros(2)]
        ground, obstacles = np.zeros_like(border), np.zeros_like(border)
        for _ in range(_STATIONS):
            for yaw in _YAWS:
                view, depth = self._measure(pose(stations[-1][0], stations[-1][1], yaw, _PITCH, EYE_HEIGHT))
                _mark(floor, ground, obstacles, projections(view)[0], invert(depth))
            floor = Floor(border | obstacles | ~ground, floor.cell)
            routes = Routes(floor)
            stations.append(routes.places[routes.remoteness(np.array(stations)).argmax()])
        return floor

    def _measure(self, camera_to_world: np.ndarray) -> tuple[CameraPath, np.ndarray]:
        """Take one of the survey's depth pictures, and give its view too."""
        view = CameraPath([camera_to_world], _LENS)
        return view, next(self._depth(_SURVEY_SIZE) for _ in self._along(view, _SURVEY_SIZE))

    def _along(self, path: CameraPath, size: tuple[int, int]) -> Iterator[None]:
        """Move the camera along a path, stopping at each pose. Pixels are square, so the width alone sets the lens."""
        self._ask(f"vset {self._camera}/size {size[0]} {size[1]}")
        self._ask(f"vset {self._camera}/fov {field_of_view(path.intrinsics[0, 0]):.5f}")
        for position, rotation in zip(*to_unreal(with_z_down(path)), strict=True):
            # The server's pattern for a number has no exponent.
            self._ask("vset {}/location {:.4f} {:.4f} {:.4f}".format(self._camera, *self._origin + position))
            self._ask("vset {}/rotation {:.5f} {:.5f} {:.5f}".format(self._camera, *rotation))
            yield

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


def _mark(
    floor: Floor, ground: np.ndarray, obstacles: np.ndarray, camera: np.ndarray, inverse_depth: np.ndarray
) -> None:
    """Mark the cells in which one depth picture shows level `ground`, and those in which it shows `obstacles`."""
    seen = np.linalg.inv(camera) @ pixels(np.maximum(inverse_depth, 1e-6))
    points, trusted = seen[:3] / seen[3], inverse_depth.ravel() > 1 / _TRUSTED_METRES
    height = -points[1]
    obstacles[floor.cells(points[::2, trusted & (height > _STEP) & (height < HEAD)].T)] = True

    x, z = floor.points(np.argwhere(np.ones_like(ground))).T
    u, v, _ = project(camera, np.stack([x, np.zeros_like(x), z, np.ones_like(x)]))
    cells, inside = cells_of(u, v, _SURVEY_SIZE)
    ground |= (inside & (trusted & (np.abs(height) < _STEP))[cells]).reshape(ground.shape)

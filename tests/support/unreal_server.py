"""A loopback stand-in for a game with the UnrealCV plugin. Its level is a procedural scene.

Framing, commands, number patterns, units and the half-precision depth follow the plugin's source (branch 5.2).
"""

import io
import re
import socketserver
import struct
import threading
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from PIL import Image

from permavid.camera import CameraPath

MAGIC = 0x9E2B83C1
PATTERNS = {"[str]": r"([^ ]*)", "[uint]": r"(\d*)", "[float]": r"([-+]?\d*[.]?\d+)"}
ORIGIN = np.array([1200.0, -3400.0, 560.0])
"""Where the scene's origin lies in the level, in centimetres."""
HANG_UP = object()
"""The reply of a game that closes the connection and gives no answer."""


@dataclass
class Camera:
    location: tuple = (0, 0, 0)
    rotation: tuple = (0, 0, 0)
    size: tuple = (640, 480)
    fov: tuple = (90,)

    def view(self):
        """By Unreal's FRotationMatrix: X forward, Y right, Z up."""
        (cp, cy, cr), (sp, sy, sr) = np.cos(np.radians(self.rotation)), np.sin(np.radians(self.rotation))
        forward = np.array([cp * cy, cp * sy, sp])
        right = np.array([sr * sp * cy - cr * sy, sr * sp * sy + cr * cy, -sr * cp])
        up = np.array([-(cr * sp * cy + sr * sy), cy * sr - cr * sp * sy, cr * cp])
        x, y, z = np.column_stack([right, -up, forward, (self.location - ORIGIN) / 100])
        focal = 0.5 / np.tan(np.radians(self.fov[0]) / 2)
        return CameraPath([[y, -z, x, (0, 0, 0, 1)]], (focal, focal * self.size[0] / self.size[1], 0.5, 0.5))


class Game:
    def __init__(self, scene, player_height=90):
        self.scene, self.filmed = scene, []
        self.cameras = {"Pawn": Camera(tuple(ORIGIN + (0, 0, player_height)))}
        self.commands = {
            "vget /unrealcv/commands": lambda: "\n".join(self.commands),
            "vget /objects": lambda: "".join(f"{name} " for name in ("Floor", *self.cameras)),
            "vset /objects/spawn [str] [str]": self._spawn,
            "vget /cameras": lambda: "FusionCameraSensor " * len(self.cameras),
            "vget /camera/[uint]/location": lambda n: "{:.3f} {:.3f} {:.3f}".format(*self._camera(n).location),
            "vset /camera/[uint]/location [float] [float] [float]": self._setter("location", float),
            "vset /camera/[uint]/rotation [float] [float] [float]": self._setter("rotation", float),
            "vset /camera/[uint]/size [uint] [uint]": self._setter("size", int),
            "vset /camera/[uint]/fov [float]": self._setter("fov", float),
            "vget /camera/[uint]/lit [str]": self._lit,
            "vget /camera/[uint]/depth [str]": self._depth,
        }

    def answer(self, request):
        for template, handler in self.commands.items():
            if match := re.fullmatch(re.sub(r"\[\w+\]", lambda kind: PATTERNS[kind[0]], template), request):
                return handler(*match.groups()) or "ok"
        return f"error Can not find a handler for URI '{request}'"

    def _camera(self, number):
        return list(self.cameras.values())[int(number)]

    def _spawn(self, kind, name):
        if name in self.cameras or kind != "FusionCameraActor":
            return f"error Failed to spawn {name}"
        self.cameras[name] = Camera()
        return name

    def _setter(self, name, kind):
        return lambda number, *values: setattr(self._camera(number), name, tuple(map(kind, values)))

    def _lit(self, number, form):
        """Unreal leaves zeros in the alpha channel."""
        camera, file = self._camera(number), io.BytesIO()
        self.filmed.append(camera.view())
        image = self.scene.render(camera.view(), camera.size)[0][0]
        Image.fromarray(np.pad(image, ((0, 0), (0, 0), (0, 1)))).save(file, form)
        return file.getvalue()

    def _depth(self, number, form):
        camera, file = self._camera(number), io.BytesIO()
        centimetres = np.minimum(self.scene.depths(camera.view(), camera.size)[0] * 100, 65504)
        np.save(file, centimetres.astype(np.float16).astype(np.float32))
        return file.getvalue()


class _Client(socketserver.StreamRequestHandler):
    def handle(self):
        self._send(b"connected to Level")
        while header := self.rfile.read(8):
            magic, length = struct.unpack("<II", header)
            assert magic == MAGIC
            number, _, request = self.rfile.read(length).partition(b":")
            reply = self.server.game.answer(request.decode())
            if reply is HANG_UP:
                return
            self._send(number + b":" + (reply.encode() if isinstance(reply, str) else reply))

    def _send(self, payload):
        self.wfile.write(struct.pack("<II", MAGIC, len(payload)) + payload)


@contextmanager
def serving(game):
    """Gives the address. As in the plugin, one client is served at a time."""
    with socketserver.TCPServer(("127.0.0.1", 0), _Client) as server:
        server.game = game
        thread = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True)
        thread.start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
            thread.join()

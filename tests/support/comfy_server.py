"""A real ComfyUI server on loopback, with this pack, the test-only pack and tiny stand-ins for every model."""

import asyncio
import atexit
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import time
import uuid
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import aiohttp
import requests
from support.depth_weights import write_tiny_depth_model

from .comfy_source import ROOT, comfyui_folder

PACK_FOLDER = "PermaVid"
VIDEO_DEPTH_FILES = ("metric_video_depth_anything_vits.pth", "video_depth_anything_vitl.pth")
ENDINGS = ("execution_success", "execution_error", "execution_interrupted")
PREVIEW, TEXT = 1, 3
HOST_OPTIONS = os.environ.get("COMFYUI_OPTIONS", "--cpu")
"""Set it to nothing to run the nodes on a GPU."""


class Refused(Exception):
    """The server's validation turned a prompt down, so nothing ran."""


class Failed(Exception):
    """A node raised. The text is the message that the user sees."""


@dataclass
class Run:
    """What the server told its client about one prompt."""

    events: list = field(default_factory=list)
    previews: int = 0
    texts: list = field(default_factory=list)
    """(node id, text) for each line that a node showed."""

    def add_binary(self, data):
        kind, length = struct.unpack_from(">II", data)
        self.previews += kind == PREVIEW
        if kind == TEXT:
            self.texts.append((data[8 : 8 + length].decode(), data[8 + length :].decode()))

    def of(self, kind):
        return [event["data"] for event in self.events if event["type"] == kind]

    @property
    def outputs(self):
        """What each node shows, by node id."""
        return {data["node"]: data["output"] for data in self.of("executed")}

    @property
    def interrupted(self):
        return bool(self.of("execution_interrupted"))


class Server:
    """`base` holds ComfyUI's input, output, temp and models folders. `options` go to its main.py."""

    def __init__(self, base, *options):
        self.base = Path(base)
        self.input, self.output, self.temp = (self.base / name for name in ("input", "output", "temp"))
        self.http = requests.Session()
        self.http.trust_env = False
        self.options = options
        self._install()
        self._start()

    def _install(self):
        packs = self.base / "custom_nodes"
        if not packs.exists():
            for folder in (packs, self.base / "models", self.input):
                folder.mkdir(parents=True)
            (packs / PACK_FOLDER).symlink_to(ROOT, target_is_directory=True)
            (packs / "permavid_tests").symlink_to(Path(__file__).parent / "comfy_pack", target_is_directory=True)
            shutil.copy(comfyui_folder() / "input" / "example.png", self.input)
            (depth_models := self.base / "models" / "geometry_estimation").mkdir()
            for name in VIDEO_DEPTH_FILES:
                write_tiny_depth_model(depth_models / name)

    def _start(self):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        fixed = f"{HOST_OPTIONS} --listen 127.0.0.1 --port {port} --disable-api-nodes --disable-auto-launch".split()
        command = [sys.executable, str(comfyui_folder() / "main.py"), *fixed, *self.options]
        command += ["--base-directory", str(self.base), "--database-url", "sqlite:///:memory:"]
        with (self.base / "server.log").open("w") as log:
            environment = {**os.environ, "HF_HUB_OFFLINE": "1"}
            self.process = subprocess.Popen(command, cwd=self.base, env=environment, stdout=log, stderr=log)
        deadline = time.monotonic() + 300
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.schemas = self.get("/object_info")
                return
            except requests.ConnectionError:
                time.sleep(0.2)
        self.stop()
        raise RuntimeError(f"ComfyUI did not start:\n{self.log[-4000:]}")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        """Kill it, and start it again on the same folders."""
        self.stop()
        self._start()

    @property
    def log(self):
        return (self.base / "server.log").read_text(errors="replace")

    def get(self, route):
        response = self.http.get(self.url + route, timeout=120)
        response.raise_for_status()
        return response.json()

    def post(self, route, body):
        return self.http.post(self.url + route, json=body, timeout=120)

    def file(self, shown):
        """Where a file that a node shows lies."""
        return self.base / shown["type"] / shown["subfolder"] / shown["filename"]

    @property
    def stats(self):
        """`chunks` and `edits` sampled so far, and more: see comfy_pack/watch.py."""
        return self.get("/permavid_tests/stats")

    def run(self, prompt, timeout=300, **extra_data):
        """Execute an API-format prompt. Raises Refused or Failed."""
        run = asyncio.run(asyncio.wait_for(self._follow(dict(prompt), extra_data), timeout))
        for error in run.of("execution_error"):
            failure = Failed(error["exception_message"].strip())
            failure.__cause__ = Exception(f"in {error['node_type']}:\n{''.join(error['traceback'])}")
            raise failure
        return run

    async def _follow(self, prompt, extra_data):
        client, run = uuid.uuid4().hex, Run()
        async with aiohttp.ClientSession() as session, session.ws_connect(f"{self.url}/ws?clientId={client}") as ws:
            await ws.receive()
            answer = self.post("/prompt", {"prompt": prompt, "client_id": client, "extra_data": extra_data})
            if not answer.ok or answer.json()["node_errors"]:
                raise Refused(json.dumps(answer.json(), ensure_ascii=False))
            async for message in ws:
                if message.type == aiohttp.WSMsgType.BINARY:
                    run.add_binary(message.data)
                    continue
                run.events.append(message.json())
                if run.events[-1]["type"] in ENDINGS:
                    return run
        raise RuntimeError(f"ComfyUI went away:\n{self.log[-4000:]}")


@cache
def shared_server():
    """The test session's one server, started on first use and stopped at exit."""
    base = tempfile.mkdtemp(prefix="permavid-comfyui-")
    atexit.register(shutil.rmtree, base, ignore_errors=True)
    server = Server(base)
    atexit.register(server.stop)
    return server

"""Loading the pack in a ComfyUI that has loaded its own nodes, as when its server starts."""

import subprocess
import sys
from collections.abc import Iterator
from tempfile import TemporaryDirectory

from support.comfy_source import ROOT, comfyui_folder

from . import Options, Row

_IN_THE_HOST = """
import asyncio, sys, time
from comfy.cli_args import args

args.cpu, args.base_directory = True, sys.argv[2]
import utils.install_util, nodes, server

async def load():
    server.PromptServer(asyncio.get_running_loop())
    await nodes.init_builtin_extra_nodes()
    host = time.process_time()
    if not await nodes.load_custom_node(sys.argv[1]):
        sys.exit("ComfyUI could not load the pack.")
    print(time.process_time() - host, host)

asyncio.run(load())
"""


def measure(options: Options) -> Iterator[Row]:
    with TemporaryDirectory() as base:
        command = [sys.executable, "-c", _IN_THE_HOST, str(ROOT), base]
        printed = subprocess.run(command, cwd=comfyui_folder(), capture_output=True, text=True)
    if printed.returncode:
        raise RuntimeError(printed.stderr[-2000:])
    pack, host = map(float, printed.stdout.split()[-2:])
    yield Row(
        work="Importing the pack in ComfyUI",
        seconds=pack,
        note=f"ComfyUI's own start takes {host:.0f} s",
    )

"""One short script with the 1.3B model, from files to a video, through the command and through a real ComfyUI.

The text encoders are the tests' narrow stand-ins. Peak VRAM is the card's own figure, and so includes cached blocks.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import torch
from support.comfy_rig import Rig
from support.comfy_server import HOST_OPTIONS, Server
from support.tiny_models import write_text_encoder

from permavid.media.images import write_image
from permavid.scenes import sample_scene

from . import SIZE, Options, card_of
from .files import Files

SCRIPT, STEPS, CFG = "left-49-1, right-49-1", 4, 5


def measure(options: Options) -> Iterator[dict[str, str]]:
    if "--cpu" in HOST_OPTIONS:
        sys.exit("Set COMFYUI_OPTIONS to nothing, so that ComfyUI uses the GPU.")
    with tempfile.TemporaryDirectory() as name:
        folder, scene = Path(name), sample_scene()
        files = Files.write(folder, options.scale)
        write_image(folder / "start.png", scene.render(scene.start, SIZE)[0][0])
        write_text_encoder(folder)
        yield _row("`permavid generate`, with Python's start", partial(_command, files, folder))
        server = Server(folder / "comfyui")
        try:
            yield _row("ComfyUI, the first run", partial(server.run, _graph(server, files, folder, seed=0)))
            yield _row("ComfyUI, another seed", partial(server.run, _graph(server, files, folder, seed=1)))
        finally:
            server.stop()


def _command(files: Files, folder: Path) -> None:
    models = {"checkpoint": files.model, "vae": files.vae, "depth-model": files.depth, "text-encoder": folder}
    given = models | {"script": SCRIPT, "steps": STEPS, "cfg": CFG, "prompt": "a square", "out": folder / "out"}
    arguments = [str(folder / "start.png"), *(f"--{name}={value}" for name, value in given.items())]
    subprocess.run([sys.executable, "-m", "permavid", "generate", *arguments], check=True, stdout=subprocess.DEVNULL)


def _graph(server: Server, files: Files, folder: Path, seed: int) -> Rig:
    places = {"diffusion_models": files.model, "vae": files.vae, "geometry_estimation": files.depth}
    for place, file in (*places.items(), ("../input", folder / "start.png")):
        if not (link := server.base / "models" / place / file.name).exists():
            link.hardlink_to(file)
    rig = Rig(server)
    model, depth = rig.checkpoint(checkpoint=files.model.name, base_model="none"), rig.depth_model(files.depth.name)
    generator = rig.wan(model, vae=rig.add("VAELoader", vae_name=files.vae.name), steps=STEPS, cfg=CFG)
    start = rig.add("PermaVidStart", image=rig.add("LoadImage", image="start.png"), depth_model=depth)
    world = rig.script(start, generator, SCRIPT, frames=49, depth_model=depth, seed=seed)
    rig.add("SaveVideo", video=rig.add("PermaVidVideo", world=world))
    return rig


def _row(interface: str, run: Callable[[], object]) -> dict[str, str]:
    with card_of(None), ThreadPoolExecutor(1) as pool:
        began, running, used = time.perf_counter(), pool.submit(run), 0
        while wait([running], timeout=0.02).not_done:
            free, total = torch.cuda.mem_get_info()
            used = max(used, total - free)
        running.result()
    return {"Interface": interface, "Time": f"{time.perf_counter() - began:.0f} s", "Peak": f"{used / 1e9:.1f} GB"}

"""Counts what the server samples, makes a chosen chunk fail, and feigns a full disk or a small RAM."""

import ast
import gc
import importlib
import inspect
import math
import shutil
import sys
import time
import uuid
from pathlib import Path

import comfy.ldm.wan.model
import comfy.model_base
import comfy.model_management
import comfy.samplers
import comfy.sd
import comfy_execution.caching
import comfy_execution.graph
import execution
import folder_paths
import numpy as np
import psutil
import torch
from aiohttp import web
from server import PromptServer

stats = {"chunks": 0, "edits": 0, "decodes": 0, "passes": 0, "patches": [], "timesteps": [], "expanded": {}}
"""`patches` has an entry for each chunk. `timesteps` and `latent_frames` are those of the latest."""
decoded = []
"""The latents that a VAE was last given."""
seconds = {}
"""The CPU time of each node's latest run, by id."""
faults = {}
pretence = {"ample_ram": False, "full_disk": False, "ram": None}


def install():
    before(comfy.samplers.CFGGuider, "sample", lambda guider, *_: note(guider.model_patcher))
    before(comfy.sd.VAE, "decode", note_decoding)
    before(comfy.ldm.wan.model.VaceWanModel, "forward_orig", note_pass)
    before(comfy_execution.graph.DynamicPrompt, "add_ephemeral_node", note_expansion)
    time_nodes()
    allow_pretence()
    routes = PromptServer.instance.routes
    routes.get("/permavid_tests/stats")(report)
    routes.get("/permavid_tests/census")(census)
    routes.get("/permavid_tests/decoded")(last_decoded)
    routes.get("/permavid_tests/messages")(messages)
    routes.post("/permavid_tests/fault")(arm)
    routes.post("/permavid_tests/pretend")(pretend)


def before(owner, name, observe):
    method = getattr(owner, name)

    def observed(*args, **kwargs):
        observe(*args)
        return method(*args, **kwargs)

    setattr(owner, name, observed)


def time_nodes():
    run = execution.get_output_data

    async def timed(prompt_id, node_id, *args, **kwargs):
        start = time.process_time()
        result = await run(prompt_id, node_id, *args, **kwargs)
        seconds[node_id] = time.process_time() - start
        return result

    execution.get_output_data = timed


def allow_pretence():
    """With ample RAM, ComfyUI's cache drops nothing by itself."""
    cache = comfy_execution.caching.RAMPressureCache
    release, usage = cache.ram_release, shutil.disk_usage

    def ram_release(self, target, **options):
        return 0 if pretence["ample_ram"] and target < math.inf else release(self, target, **options)

    cache.ram_release = ram_release
    shutil.disk_usage = lambda path: usage(path)._replace(free=0 if pretence["full_disk"] else 2**40)
    memory = psutil.virtual_memory
    psutil.virtual_memory = lambda: memory()._replace(total=pretence["ram"] or memory().total)


def note_expansion(graph, node_id, node, *_):
    """The inputs of each kind of node that is added by expansion. An object is noted as None."""
    plain = (str, int, float, list)
    inputs = {name: value if isinstance(value, plain) else None for name, value in node["inputs"].items()}
    stats["expanded"][node["class_type"]] = inputs


def note_decoding(vae, latents, *_):
    stats["decodes"] += 1
    decoded[:] = [latents.float().cpu().numpy().copy()]


def note_pass(network, latents, timestep, *_):
    stats["timesteps"].append(float(timestep[0]))
    stats.update(passes=stats["passes"] + 1, latent_frames=latents.shape[2])


def note(patcher):
    if not isinstance(patcher.model, comfy.model_base.WAN21):
        stats["edits"] += 1
        return
    fault = faults.pop(stats["chunks"], None)
    if fault == "out of memory":
        raise torch.OutOfMemoryError("The test ran out of memory.")
    if fault == "interrupt":
        comfy.model_management.interrupt_current_processing()
        return
    stats.update(chunks=stats["chunks"] + 1, timesteps=[])
    wrappers = sum(len(patcher.get_all_wrappers(kind)) for kind in patcher.wrappers)
    hooks = sum(len(module._forward_hooks) for module in patcher.model.modules())
    stats["patches"].append(wrappers + hooks + len(patcher.patches) + len(patcher.object_patches))


async def arm(request):
    """{"fault": "interrupt" or "out of memory", "after": the number of chunks that still succeed}"""
    body = await request.json()
    faults[stats["chunks"] + body["after"]] = body["fault"]
    return web.json_response({})


async def pretend(request):
    pretence.update(await request.json())
    return web.json_response({})


async def report(request):
    return web.json_response({**stats, "seconds": seconds})


async def last_decoded(request):
    """The name of a .npy file with the latents that a VAE was last given."""
    np.save(file := Path(folder_paths.base_path, f"{uuid.uuid4().hex}.npy"), decoded[0])
    return web.json_response(str(file))


async def messages(request):
    """Every text but the docstrings in those modules of the pack that the nodes load, as a node would show it."""
    showing = next(name for name in list(sys.modules) if name.endswith(".nodes.host.showing"))
    pack, texts = showing.removesuffix("nodes.host.showing"), []
    importlib.import_module(f"{pack}permavid.evaluate")  # Its node loads it only when it first runs.
    modules = dict(sys.modules)
    for module in (module for name, module in modules.items() if name.startswith(pack)):
        texts += texts_in(ast.parse(inspect.getsource(module)))
    return web.json_response(list(map(modules[showing].without_options, texts)))


def texts_in(tree):
    if isinstance(tree, ast.JoinedStr):
        return ["".join(part.value if isinstance(part, ast.Constant) else "…" for part in tree.values)]
    if isinstance(tree, ast.Constant):
        return [tree.value] if isinstance(tree.value, str) else []
    is_docstring = isinstance(tree, ast.Expr) and isinstance(tree.value, ast.Constant)
    return [] if is_docstring else [text for child in ast.iter_child_nodes(tree) for text in texts_in(child)]


async def census(request):
    """How many networks and patchers are alive, by class name."""
    gc.collect()
    names = [type(thing).__name__ for thing in gc.get_objects()]
    return web.json_response({name: names.count(name) for name in ("VaceWanModel", "CameraAdapter", "ModelPatcher")})

"""Counts what the server samples, and makes a chosen chunk fail."""

import gc
import sys

import comfy.model_base
import comfy.model_management
import comfy.samplers
import comfy_execution.graph
import torch
from aiohttp import web
from server import PromptServer

stats = {"chunks": 0, "edits": 0, "patches": [], "expanded": {}}
faults = {}


def install():
    sample = comfy.samplers.CFGGuider.sample

    def counted(guider, *args, **kwargs):
        note(guider.model_patcher)
        return sample(guider, *args, **kwargs)

    comfy.samplers.CFGGuider.sample = counted
    watch_expansion()
    routes = PromptServer.instance.routes
    routes.get("/permavid_tests/stats")(report)
    routes.get("/permavid_tests/census")(census)
    routes.post("/permavid_tests/fault")(arm)


def watch_expansion():
    """Note the inputs of each kind of node that is added by expansion. An object is noted as None."""
    add = comfy_execution.graph.DynamicPrompt.add_ephemeral_node

    def noted(graph, node_id, node, *args):
        plain = (str, int, float, list)
        inputs = {name: value if isinstance(value, plain) else None for name, value in node["inputs"].items()}
        stats["expanded"][node["class_type"]] = inputs
        add(graph, node_id, node, *args)

    comfy_execution.graph.DynamicPrompt.add_ephemeral_node = noted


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
    stats["chunks"] += 1
    wrappers = sum(len(patcher.get_all_wrappers(kind)) for kind in patcher.wrappers)
    hooks = sum(len(module._forward_hooks) for module in patcher.model.modules())
    stats["patches"].append(wrappers + hooks + len(patcher.patches) + len(patcher.object_patches))


async def arm(request):
    """{"fault": "interrupt" or "out of memory", "after": the number of chunks that still succeed}"""
    body = await request.json()
    faults[stats["chunks"] + body["after"]] = body["fault"]
    return web.json_response({})


async def report(request):
    return web.json_response({**stats, "modules": [name for name in sys.modules if "." not in name]})


async def census(request):
    """How many networks and patchers are alive, by class name."""
    gc.collect()
    names = [type(thing).__name__ for thing in gc.get_objects()]
    return web.json_response({name: names.count(name) for name in ("VaceWanModel", "CameraAdapter", "ModelPatcher")})

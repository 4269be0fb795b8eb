"""Registers the pack's nodes and routes with ComfyUI."""

from comfy_api.latest import ComfyExtension, io

from . import cameras, depth, editing, generators, loaders, moving, qwen, sample, saving, script, starting, viewing
from .host import routes, saved

_MODULES = (starting, cameras, depth, loaders, generators, script, moving, editing, qwen, sample, viewing, saving)
"""The modules that define nodes, in the order of the node menu."""


class PermaVidExtension(ComfyExtension):
    async def on_load(self) -> None:
        routes.register()
        saved.register()

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        defined = (one for module in _MODULES for one in vars(module).values())
        return [one for one in defined if isinstance(one, type) and issubclass(one, io.ComfyNode)]

"""ComfyUI's entry point. Imports wait until ComfyUI asks, because other tools import this file too."""

from typing import Any

WEB_DIRECTORY = "web"


async def comfy_entrypoint() -> Any:
    from .nodes.extension import PermaVidExtension

    return PermaVidExtension()

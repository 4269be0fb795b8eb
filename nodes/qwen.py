"""Edits and captions as graphs of ComfyUI's own nodes."""

from dataclasses import dataclass
from typing import Any

from comfy_api.latest import io
from comfy_execution.graph_utils import GraphBuilder

from ..permavid.generation.captions import INSTRUCTION, MAX_TOKENS
from .host.declaring import choice, integer, node, number, output, socket
from .host.lineage import model_file
from .host.sockets import EDITOR
from .host.stock import Link, planned

_REFERENCE_METHODS = {"2511": "index_timestep_zero", "2509": "index"}


@dataclass(frozen=True, eq=False)
class EditorGraph:
    model: Any
    clip: Any
    vae: Any
    steps: int
    cfg: float
    reference_method: str | None
    """How the model reads the picture that it edits. None leaves that to the model's file."""

    def edit(self, graph: GraphBuilder, image: Any, prompt: str, seed: int) -> Link:
        """Add the nodes for one edit to a graph.

        The picture is sampled at the size at which the text node shows it to the model, or it would be zoomed.
        """
        size = {"upscale_method": "lanczos", "megapixels": 1.0, "resolution_steps": 8}
        scaled = planned(graph, "ImageScaleToTotalPixels", image=image, **size)
        positive, negative = (
            planned(graph, "TextEncodeQwenImageEditPlus", clip=self.clip, vae=self.vae, image1=scaled, prompt=text)
            for text in (prompt, "")
        )
        if self.reference_method:
            method = {"reference_latents_method": self.reference_method}
            positive, negative = (
                planned(graph, "FluxKontextMultiReferenceLatentMethod", conditioning=text, **method)
                for text in (positive, negative)
            )
        latent = planned(graph, "VAEEncode", pixels=scaled, vae=self.vae)
        wires = {"model": self.model, "positive": positive, "negative": negative, "latent_image": latent}
        settings = {"seed": seed, "steps": self.steps, "cfg": self.cfg, "sampler_name": "euler", "scheduler": "simple"}
        return planned(graph, "VAEDecode", samples=planned(graph, "KSampler", **wires, **settings), vae=self.vae)


def caption(graph: GraphBuilder, captioner: Any, image: Any) -> Link:
    options = {"prompt": INSTRUCTION, "max_length": MAX_TOKENS, "sampling_mode": "off"}
    return planned(graph, "TextGenerate", clip=captioner, image=image, **options)


@node("PermaVidEditor", "Qwen Editor", "edit")
@output(EDITOR, "editor", "For Run Script.")
def qwen_editor(
    model: Any = socket(io.Model, "Qwen-Image-Edit 2509 or 2511, with any LoRAs and patches."),
    clip: Any = socket(io.Clip, "Qwen2.5-VL, loaded with type qwen_image."),
    vae: Any = socket(io.Vae, "Qwen-Image's VAE."),
    steps: int = integer(20, (1, 1000), "Sampler steps: 4 with a Lightning LoRA."),
    cfg: float = number(4, (0, 100), "Guidance: 1 with a Lightning LoRA.", step=0.1),
    *,
    version: str = choice(
        ["auto", *_REFERENCE_METHODS],
        "The two read the picture differently. auto goes by the name of the model's file.",
    ),
) -> io.NodeOutput:
    """Lets Run Script carry out the prompts of its edit steps, with Qwen-Image-Edit."""
    named = model_file() if version == "auto" else version
    method = next((method for release, method in _REFERENCE_METHODS.items() if release in named), None)
    return io.NodeOutput(EditorGraph(model, clip, vae, steps, cfg, method))

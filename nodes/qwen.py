"""Edits and captions as graphs of ComfyUI's own nodes."""

from dataclasses import dataclass
from typing import Any

from comfy_api.latest import io
from comfy_execution.graph_utils import GraphBuilder

from ..permavid.generation.captions import INSTRUCTION, MAX_TOKENS
from .host.lineage import model_file
from .host.sockets import EDITOR, schema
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


class EditorNode(io.ComfyNode):
    """Lets Run Script carry out the prompts of its edit steps, with Qwen-Image-Edit."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [
            io.Model.Input("model", tooltip="Qwen-Image-Edit 2509 or 2511, with any LoRAs and patches."),
            io.Clip.Input("clip", tooltip="Qwen2.5-VL, loaded with type qwen_image."),
            io.Vae.Input("vae", tooltip="Qwen-Image's VAE."),
            io.Int.Input("steps", default=20, min=1, max=1000, tooltip="Sampler steps: 4 with a Lightning LoRA."),
            io.Float.Input("cfg", default=4, min=0, max=100, step=0.1, tooltip="Guidance: 1 with a Lightning LoRA."),
            io.Combo.Input(
                "version",
                ["auto", *_REFERENCE_METHODS],
                optional=True,
                tooltip="The two read the picture differently. auto goes by the name of the model's file.",
            ),
        ]
        outputs = [EDITOR.Output(display_name="editor", tooltip="For Run Script.")]
        hidden = [io.Hidden.dynprompt, io.Hidden.unique_id]
        return schema(cls, "PermaVidEditor", "Qwen Editor", "edit", inputs, outputs, hidden=hidden)

    @classmethod
    def execute(cls, version: str = "auto", **inputs: Any) -> io.NodeOutput:
        named = model_file(cls.hidden.dynprompt, cls.hidden.unique_id) if version == "auto" else version
        method = next((method for release, method in _REFERENCE_METHODS.items() if release in named), None)
        return io.NodeOutput(EditorGraph(**inputs, reference_method=method))

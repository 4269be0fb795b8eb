"""Nodes that choose what makes the frames."""

from typing import Any, get_args

import comfy.samplers
from comfy_api.latest import io

from ..permavid import memory
from ..permavid.errors import InputError
from ..permavid.generation.preview import Preview
from ..permavid.generation.sampling import NEGATIVE_PROMPT, NOISE_LEVELS, STOCK, Sampling, usual_sampling
from ..permavid.generation.wan import make_generator
from ..permavid.limits import MAX_REFERENCES, OVERLAP
from ..permavid.memory.retrieval import MemoryMode
from .host.backbone import ComfyBackbone, settings_of
from .host.camera_patch import check_vace, has_camera
from .host.lineage import model_file
from .host.sampler import Sampler, check_experts, prepared
from .host.sockets import GENERATOR, RETRIEVAL, overlap_in, retrieval_in, schema
from .host.uni3c import Uni3C, check_pair

DEPTH_ONLY = "vace depth only"
METHODS = {"auto": None, "permavid": "permavid", "vace": "vace", DEPTH_ONLY: "vace"}


def _own(tooltip: str, usual: float) -> dict[str, Any]:
    return {"default": 0, "min": 0, "tooltip": f"{tooltip} 0 follows the model: {usual:g} for stock VACE."}


class GeneratorNode(io.ComfyNode):
    """Makes frames with Wan's VACE: PermaVid's weights, stock Wan 2.1, or the two experts of Wan 2.2 VACE-Fun."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        sampler = comfy.samplers.KSampler
        inputs = [
            io.Model.Input(
                "model", tooltip="Wan2.1-VACE, or Wan 2.2's high-noise expert, with any adapter, LoRAs and patches."
            ),
            io.Vae.Input("vae", tooltip="Wan 2.1's VAE."),
            io.Combo.Input(
                "method",
                list(METHODS),
                tooltip="permavid gives memory as references, and needs a camera adapter. vace warps memory into a "
                "control video; depth only keeps no colour. auto goes by the model.",
            ),
            io.Int.Input("steps", **_own("Sampler steps for each chunk.", STOCK.steps), max=NOISE_LEVELS),
            io.Float.Input("cfg", **_own("Guidance. 1 halves the work of a step.", STOCK.cfg), max=100, step=0.1),
            io.Float.Input("shift", **_own("The shift of the noise schedule.", STOCK.shift), max=100, step=0.1),
            io.Combo.Input(
                "sampler_name",
                ["auto", *sampler.SAMPLERS],
                tooltip="auto follows the model: uni_pc for stock Wan 2.1 VACE, and euler for the others.",
            ),
            io.Combo.Input("scheduler", sampler.SCHEDULERS, default="simple", tooltip="The authors' is simple."),
            io.String.Input(
                "negative_prompt",
                multiline=True,
                default=NEGATIVE_PROMPT,
                tooltip="What to avoid. The default is Wan's own list.",
            ),
            io.Clip.Input("clip", optional=True, tooltip="umt5_xxl. Only a model trained without text needs none."),
            retrieval_in(),
            overlap_in(OVERLAP),
            io.Model.Input(
                "low_noise_model",
                optional=True,
                tooltip="Wan 2.2's second expert, with its own LoRAs. It takes the steps below a noise level of 0.875.",
            ),
        ]
        outputs = [GENERATOR.Output(display_name="generator", tooltip="For Run Script, Move or Condition.")]
        hidden = [io.Hidden.dynprompt, io.Hidden.unique_id]
        return schema(cls, "PermaVidGenerator", "Wan Generator", "models", inputs, outputs, hidden=hidden)

    @classmethod
    def execute(
        cls,
        model: Any,
        vae: Any,
        method: str,
        steps: int,
        cfg: float,
        shift: float,
        sampler_name: str,
        scheduler: str,
        negative_prompt: str,
        clip: Any = None,
        retrieval: memory.Retrieval | None = None,
        overlap: int = OVERLAP,
        low_noise_model: Any = None,
    ) -> io.NodeOutput:
        models = [one for one in (model, low_noise_model) if one is not None]
        for one in models:
            check_vace(one)
        graph, node_id = cls.hidden.dynprompt, cls.hidden.unique_id
        check_experts(models, [model_file(graph, node_id, name) for name in ("model", "low_noise_model")])
        if models[1:] and any(map(has_camera, models)):
            raise InputError("A camera adapter is trained with one Wan 2.1 model. Disconnect 'low_noise_model'.")
        usual = usual_sampling(settings_of(model), has_camera(model), len(models))
        # ComfyUI's uni_pc returns its noise after a single step.
        own_sampler = "euler" if steps == 1 else usual.sampler
        name = own_sampler if sampler_name == "auto" else sampler_name
        sampler = Sampler(steps or usual.steps, cfg or usual.cfg, name, scheduler, negative_prompt)
        backbone = ComfyBackbone([prepared(one, shift, usual.shift) for one in models], clip, vae, sampler)
        return io.NodeOutput(
            make_generator(
                backbone, METHODS[method], retrieval=retrieval, depth_only=method == DEPTH_ONLY, overlap=overlap
            )
        )


class Uni3CGeneratorNode(io.ComfyNode):
    """Makes frames with Wan 2.1's image-to-video model and Uni3C, a ControlNet trained to follow warped views."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        sampler = comfy.samplers.KSampler
        inputs = [
            io.Model.Input("model", tooltip="Wan2.1-I2V-14B, with any LoRAs and patches."),
            io.ModelPatch.Input("model_patch", tooltip="Uni3C, from Load Model Patch."),
            io.Clip.Input("clip", tooltip="umt5_xxl."),
            io.ClipVision.Input("clip_vision", tooltip="clip_vision_h, through which the model reads the first frame."),
            io.Vae.Input("vae", tooltip="Wan 2.1's VAE."),
            io.Float.Input("strength", default=1, min=0, max=10, step=0.05, tooltip="How closely it follows the warp."),
            io.Int.Input("steps", default=20, min=1, max=NOISE_LEVELS, tooltip="For each chunk: 4 with a speed LoRA."),
            io.Float.Input("cfg", default=5, min=0, max=100, step=0.1, tooltip="Guidance: 1 with a speed LoRA."),
            io.Float.Input(
                "shift",
                default=0,
                min=0,
                max=100,
                step=0.1,
                tooltip="The shift of the noise schedule. 0 keeps one that an earlier node set, or else takes 5.",
            ),
            io.Combo.Input("sampler_name", sampler.SAMPLERS, default="uni_pc", tooltip="Uni3C's authors use uni_pc."),
            io.Combo.Input("scheduler", sampler.SCHEDULERS, default="simple", tooltip="Wan's own is simple."),
            io.String.Input("negative_prompt", multiline=True, default="", tooltip="Uni3C's authors leave it empty."),
        ]
        outputs = [GENERATOR.Output(display_name="generator", tooltip="For Run Script, Move or Replay.")]
        return schema(cls, "PermaVidUni3CGenerator", "Uni3C Generator", "models", inputs, outputs)

    @classmethod
    def execute(
        cls,
        model: Any,
        model_patch: Any,
        clip: Any,
        clip_vision: Any,
        vae: Any,
        strength: float,
        steps: int,
        cfg: float,
        shift: float,
        sampler_name: str,
        scheduler: str,
        negative_prompt: str,
    ) -> io.NodeOutput:
        check_pair(model, model_patch)
        model = prepared(model, shift, Sampling().shift)
        sampler = Sampler(steps, cfg, sampler_name, scheduler, negative_prompt)
        return io.NodeOutput(Uni3C(model, model_patch, clip, clip_vision, vae, strength, sampler))


class PreviewGeneratorNode(io.ComfyNode):
    """Makes frames in seconds and with no model, by warping memory. What memory never saw comes out as a blur."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        outputs = [GENERATOR.Output(display_name="generator", tooltip="For Run Script or Move.")]
        return schema(cls, "PermaVidPreviewGenerator", "Preview Generator", "models", [], outputs)

    @classmethod
    def execute(cls) -> io.NodeOutput:
        return io.NodeOutput(Preview())


class RetrievalNode(io.ComfyNode):
    """Sets how the permavid method picks its references from memory."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        default = memory.Retrieval()
        inputs = [
            io.Int.Input(
                "references",
                default=default.budget,
                min=0,
                max=MAX_REFERENCES,
                tooltip="The most references for a chunk. Each costs as much time and VRAM as four frames.",
            ),
            io.Boolean.Input(
                "fill",
                default=default.fill,
                tooltip="Uses that many even if fewer cover the chunk, as the released weights mostly saw it.",
            ),
            io.Combo.Input(
                "memory",
                list(get_args(MemoryMode)),
                tooltip="The paper's ablation. entangled gives only colour and ignores edits; none gives nothing.",
            ),
        ]
        outputs = [RETRIEVAL.Output(display_name="retrieval", tooltip="For Wan Generator, Inspect or Retrieve.")]
        return schema(cls, "PermaVidRetrieval", "Retrieval Settings", "models", inputs, outputs)

    @classmethod
    def execute(cls, references: int, fill: bool, **settings: Any) -> io.NodeOutput:
        return io.NodeOutput(memory.Retrieval(budget=references, fill=fill, **settings))

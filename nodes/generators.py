"""Nodes that choose what makes the frames."""

from typing import Any, get_args

from comfy.samplers import KSampler
from comfy_api.latest import io

from ..permavid.errors import InputError
from ..permavid.generation.preview import Preview
from ..permavid.generation.sampling import NEGATIVE_PROMPT, NOISE_LEVELS, STOCK, Sampling, usual_sampling
from ..permavid.generation.wan import make_generator
from ..permavid.limits import MAX_REFERENCES, OVERLAP
from ..permavid.memory import Retrieval
from ..permavid.memory.retrieval import MemoryMode
from .host.backbone import ComfyBackbone, settings_of
from .host.camera_patch import check_vace, has_camera
from .host.declaring import choice, integer, node, number, output, socket, switch, text
from .host.lineage import model_file
from .host.sampler import Sampler, check_experts, prepared, text_encoder
from .host.sockets import GENERATOR, RETRIEVAL, RETRIEVAL_IN, overlap_in
from .host.uni3c import Uni3C, check_pair

DEPTH_ONLY = "vace depth only"
METHODS = {"auto": None, "permavid": "permavid", "vace": "vace", DEPTH_ONLY: "vace"}
_VAE = socket(io.Vae, "Wan 2.1's VAE.")
_OR_OWN = "0 follows the model: {:g} for stock VACE.".format


@node("PermaVidGenerator", "Wan Generator", "models")
@output(GENERATOR, "generator", "For Run Script, Move or Condition.")
def wan_generator(
    model: Any = socket(io.Model, "Wan2.1-VACE, or Wan 2.2's high-noise expert, with any adapter, LoRAs and patches."),
    vae: Any = _VAE,
    method: str = choice(
        METHODS,
        "permavid gives memory as references, and needs a camera adapter. vace warps memory into a control video; "
        "depth only keeps no colour. auto goes by the model.",
    ),
    steps: int = integer(0, (0, NOISE_LEVELS), f"Sampler steps for each chunk. {_OR_OWN(STOCK.steps)}"),
    cfg: float = number(0, (0, 100), f"Guidance. 1 halves the work of a step. {_OR_OWN(STOCK.cfg)}", step=0.1),
    shift: float = number(0, (0, 100), f"The shift of the noise schedule. {_OR_OWN(STOCK.shift)}", step=0.1),
    sampler_name: str = choice(
        lambda: ["auto", *KSampler.SAMPLERS],
        "auto follows the model: uni_pc for stock Wan 2.1 VACE, and euler for the others.",
    ),
    scheduler: str = choice(lambda: KSampler.SCHEDULERS, "The authors' is simple.", default="simple"),
    negative_prompt: str = text(NEGATIVE_PROMPT, "What to avoid. The default is Wan's own list.", multiline=True),
    *,
    clip: Any = socket(io.Clip, "umt5_xxl. Only a model trained without text needs none."),
    retrieval: Retrieval | None = RETRIEVAL_IN,
    overlap: int = overlap_in(OVERLAP),
    low_noise_model: Any = socket(
        io.Model, "Wan 2.2's second expert, with its own LoRAs. It takes the steps below a noise level of 0.875."
    ),
) -> io.NodeOutput:
    """Makes frames with Wan's VACE: PermaVid's weights, stock Wan 2.1, or the two experts of Wan 2.2 VACE-Fun."""
    models = [one for one in (model, low_noise_model) if one is not None]
    for one in models:
        check_vace(one)
    check_experts(models, [model_file("model"), model_file("low_noise_model")])
    if models[1:] and any(map(has_camera, models)):
        raise InputError("A camera adapter is trained with one Wan 2.1 model. Disconnect 'low_noise_model'.")
    usual = usual_sampling(settings_of(model), has_camera(model), len(models))
    if sampler_name == "auto":  # ComfyUI's uni_pc returns its noise after a single step.
        sampler_name = "euler" if steps == 1 else usual.sampler
    sampler = Sampler(steps or usual.steps, cfg or usual.cfg, sampler_name, scheduler, negative_prompt)
    backbone = ComfyBackbone([prepared(one, shift, usual.shift) for one in models], clip, vae, sampler)
    return io.NodeOutput(
        make_generator(backbone, METHODS[method], retrieval=retrieval, depth_only=method == DEPTH_ONLY, overlap=overlap)
    )


@node("PermaVidUni3CGenerator", "Uni3C Generator", "models")
@output(GENERATOR, "generator", "For Run Script, Move or Replay.")
def uni3c_generator(
    model: Any = socket(io.Model, "Wan2.1-I2V-14B, with any LoRAs and patches."),
    model_patch: Any = socket(io.ModelPatch, "Uni3C, from Load Model Patch."),
    clip: Any = socket(io.Clip, "umt5_xxl."),
    clip_vision: Any = socket(io.ClipVision, "clip_vision_h, through which the model reads the first frame."),
    vae: Any = _VAE,
    strength: float = number(1, (0, 10), "How closely it follows the warp.", step=0.05),
    steps: int = integer(20, (1, NOISE_LEVELS), "For each chunk: 4 with a speed LoRA."),
    cfg: float = number(5, (0, 100), "Guidance: 1 with a speed LoRA.", step=0.1),
    shift: float = number(
        0, (0, 100), "The shift of the noise schedule. 0 keeps one that an earlier node set, or else takes 5.", step=0.1
    ),
    sampler_name: str = choice(lambda: KSampler.SAMPLERS, "Uni3C's authors use uni_pc.", default="uni_pc"),
    scheduler: str = choice(lambda: KSampler.SCHEDULERS, "Wan's own is simple.", default="simple"),
    negative_prompt: str = text("", "Uni3C's authors leave it empty.", multiline=True),
) -> io.NodeOutput:
    """Makes frames with Wan 2.1's image-to-video model and Uni3C, a ControlNet trained to follow warped views."""
    check_pair(model, model_patch)
    model = prepared(model, shift, Sampling().shift)
    sampler = Sampler(steps, cfg, sampler_name, scheduler, negative_prompt)
    return io.NodeOutput(Uni3C(model, model_patch, text_encoder(clip, model), clip_vision, vae, strength, sampler))


@node("PermaVidPreviewGenerator", "Preview Generator", "models")
@output(GENERATOR, "generator", "For Run Script or Move.")
def preview_generator() -> io.NodeOutput:
    """Makes frames in seconds and with no model, by warping memory. What memory never saw comes out as a blur."""
    return io.NodeOutput(Preview())


@node("PermaVidRetrieval", "Retrieval Settings", "models")
@output(RETRIEVAL, "retrieval", "For Wan Generator, Inspect or Retrieve.")
def retrieval_settings(
    references: int = integer(
        Retrieval().budget,
        (0, MAX_REFERENCES),
        "The most references for a chunk. Each costs as much time and VRAM as four frames.",
    ),
    fill: bool = switch(
        Retrieval().fill, "Uses that many even if fewer cover the chunk, as the released weights mostly saw it."
    ),
    memory: MemoryMode = choice(
        get_args(MemoryMode), "The paper's ablation. entangled gives only colour and ignores edits; none gives nothing."
    ),
) -> io.NodeOutput:
    """Sets how the permavid method picks its references from memory."""
    return io.NodeOutput(Retrieval(budget=references, fill=fill, memory=memory))

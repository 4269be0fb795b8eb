"""Runs the golden cases through a Wan Generator's backbone. The test gives each case's inputs as a file."""

import sys

import comfy.sample
import comfy.samplers
import node_helpers
import torch
from comfy.latent_formats import Wan21
from safetensors.torch import load_file
from torch.nn import functional

from .stand_ins import GOLDEN


class Vae:
    """The golden data's stand-in, in ComfyUI's terms: pixels from 0 to 1 in, raw latents out."""

    latent_channels, latent_dim = 16, 3

    def spacial_compression_encode(self):
        return 8

    def encode(self, pixels):
        clip, channel = pixels.movedim(-1, 0)[None] * 2 - 1, torch.arange(16).view(16, 1, 1, 1)
        cells = functional.avg_pool3d(torch.cat([clip[:, :, :1]] * 3 + [clip], dim=2), (4, 8, 8))
        return Wan21().process_out(cells[:, channel.flatten() % 3] * (1 + channel / 16) + (channel + 1) / 32)


class Text:
    """Knows the prompts "positive" and "negative"."""

    def tokenize(self, text):
        file, name = ("model_io", "context") if text == "positive" else ("sampling", "negative_context")
        return load_file(GOLDEN / f"{file}.safetensors")[name].float()

    def encode_from_tokens_scheduled(self, tokens):
        return [[functional.pad(tokens, (0, 0, 0, 512 - tokens.shape[1])), {}]]


class Parts:
    CATEGORY, FUNCTION, RETURN_TYPES = "tests", "make", ("VAE", "CLIP")

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {}}

    def make(self):
        return Vae(), Text()


class Case:
    CATEGORY, FUNCTION = "tests", "start"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"generator": ("PERMAVID_GENERATOR",), "file": ("STRING",)}}

    def start(self, generator, file):
        """ComfyUI imports the pack under a name of its own, so the library is found through the generator."""
        library = sys.modules[f"{type(generator).__module__.rpartition('.')[0]}.conditioning"]
        case = load_file(file)
        path = library.CameraPath(case["poses"].numpy(), case["lenses"].numpy()) if "poses" in case else None
        return self.run(generator.backbone, library, case, path)


class Pass(Case):
    """The model's velocity, from one Euler step of the stock sampler all the way to zero."""

    RETURN_TYPES = ("*",)

    def run(self, backbone, library, case, path):
        conditioning = library.Conditioning(case["vace_context"], int(case["references"]), path)
        positive, negative, empty = backbone.stock_inputs(conditioning, "positive")
        positive = node_helpers.conditioning_set_values(positive, {"vace_strength": [float(case["strength"])]})
        sigma, euler = float(case["timestep"]) / 1000, comfy.samplers.sampler_object("euler")
        clean = comfy.sample.sample_custom(
            backbone.model, case["latents"] / sigma, 1, euler, torch.tensor([sigma, 0]), positive, negative, empty
        )
        return ((case["latents"] - Wan21().process_in(clean)) / sigma,)


class Run(Case):
    """The VACE context, and the sampled latents without their references."""

    RETURN_TYPES = ("*", "*")

    def run(self, backbone, library, case, path):
        pictures = case["first_frame"].numpy(), case["references"].numpy()
        conditioning = library.Conditioner(backbone.encode).from_references(*pictures, path)
        latents = backbone.denoise(conditioning, "positive", int(case["seed"]), lambda done, steps: None)
        return conditioning.context, latents[:, :, conditioning.references :]

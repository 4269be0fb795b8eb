"""A test editor and captioner behind ComfyUI's own Qwen nodes, which can only build full-size networks.

The stock loaders return these for any file with "qwen" in its name. The stock text encoding, sampling and decoding
nodes then run as they are. A prompt with "add" in it paints a red box on the picture; any other turns it dark blue.
"""

import comfy.model_base
import comfy.model_patcher
import comfy.sd
import comfy.supported_models
import torch
from torch.nn import functional

import nodes

from .stand_ins import replace_loader


class Text:
    def tokenize(self, text, **pictures):
        return {"text": text, **pictures}

    def encode_from_tokens_scheduled(self, tokens):
        return [[torch.full((1, 1, 1), float("add" in tokens["text"])), {}]]

    def generate(self, tokens, **settings):
        return tokens["image"].mean()

    def decode(self, brightness):
        return f"A picture of brightness {brightness:.2f}."


class Vae:
    """Keeps 2x2 colour samples of each 8x8 cell in the first 12 channels."""

    def encode(self, pixels):
        cells = functional.pixel_unshuffle(functional.avg_pool2d(pixels.movedim(-1, 1), 4), 2)
        return functional.pad(cells, (0, 0, 0, 0, 0, 4)).unsqueeze(2)

    def decode(self, latents):
        pixels = functional.pixel_shuffle(latents[:, :12, 0], 2)
        return functional.interpolate(pixels, scale_factor=4, mode="bilinear").movedim(1, -1).clamp(0, 1)


class Painter(torch.nn.Module):
    """The flow that ends exactly at the edited reference picture."""

    dtype = torch.float32

    def __init__(self, latent_format):
        super().__init__()
        self.latent_format = latent_format

    def forward(self, x, sigma, context, ref_latents, **_):
        picture = functional.interpolate(self.latent_format.process_out(ref_latents[0]), x.shape[2:], mode="trilinear")
        height, width = x.shape[-2:]
        if context.max() > 0:
            box = picture[..., height * 5 // 8 : height * 6 // 8, width * 3 // 8 : width * 4 // 8]
            box[:, :4], box[:, 4:] = 0.9, 0.05
        else:
            picture[:, :8] *= 0.3
        return (x - self.latent_format.process_in(picture)) / sigma.view(-1, 1, 1, 1, 1)


def editor():
    config = comfy.supported_models.QwenImage({"image_model": "qwen_image", "disable_unet_model_creation": True})
    model = comfy.model_base.QwenImage(config)
    model.diffusion_model = Painter(model.latent_format)
    return comfy.model_patcher.ModelPatcher(model, torch.device("cpu"), torch.device("cpu"))


def install():
    replace_loader(comfy.sd, "load_diffusion_model", "qwen", lambda name: editor())
    replace_loader(comfy.sd, "load_clip", "qwen", lambda name: Text())
    replace_loader(nodes.VAELoader, "load_vae", "qwen", lambda name: (Vae(),))

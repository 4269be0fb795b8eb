"""Tiny Wan I2V, Uni3C, CLIP vision and LTX-Video from ComfyUI's own classes, and another pack's generator."""

import json
import runpy
import sys
from pathlib import Path

import comfy.clip_vision
import comfy.ops
import torch
from comfy.ldm.lightricks.model import LTXVModel
from comfy.ldm.lightricks.vae.causal_video_autoencoder import VideoVAE
from comfy.ldm.wan.model import WanModel
from comfy.ldm.wan.uni3c import WanUni3CControlnet

from .stand_ins import filled, replace_loader, save, with_storage

WIDTH = 128
LAYERS = {"operations": comfy.ops.disable_weight_init, "dtype": torch.float32}


@with_storage
def install():
    image_to_video = WanModel("i2v", in_dim=36, dim=WIDTH, ffn_dim=8, num_heads=1, num_layers=1, **LAYERS)
    save("diffusion_models", ["wan2.1_i2v_720p_14B_fp8_scaled.safetensors"], filled(image_to_video).state_dict())
    widths = dict.fromkeys(("conv_out_dim", "time_embed_dim", "out_proj_dim"), WIDTH)
    uni3c = WanUni3CControlnet(dim=192, ffn_dim=8, num_layers=1, mid_channels=8, **widths, **LAYERS)
    save("model_patches", ["Wan21_Uni3C_controlnet_fp16.safetensors"], filled(uni3c).state_dict())
    blind = {name: tensor * ("mask_zero_proj" not in name) for name, tensor in uni3c.state_dict().items()}
    save("model_patches", ["uni3c_blind_to_mask_and_rays.safetensors"], blind)
    save("clip_vision", ["clip_vision_h.safetensors"], {})
    replace_loader(comfy.clip_vision, "load", "clip_vision_h", lambda name: clip_vision())
    install_ltx()


def clip_vision():
    """The stock loader only builds the full size."""
    config = json.loads(Path(comfy.clip_vision.__file__).with_name("clip_vision_config_h.json").read_bytes())
    small = {"num_hidden_layers": 2, "intermediate_size": 8, "image_size": 28, "projection_dim": 8}
    vision = comfy.clip_vision.ClipVisionModel(config | small)
    filled(vision.model)
    return vision


def install_ltx():
    sizes = {"attention_head_dim": 8, "num_attention_heads": 2, "cross_attention_dim": 16, "num_layers": 1}
    model = filled(LTXVModel(**sizes, **LAYERS)).state_dict()
    save("diffusion_models", ["ltx.safetensors"], model, {"config": json.dumps({"transformer": sizes})})
    config = VideoVAE.get_default_config(None, 0) | {"encoder_base_channels": 2, "decoder_base_channels": 2}
    config["blocks"] = [*[["compress_all", 1]] * 3, ["res_x", 1]]
    vae = filled(VideoVAE(config=config)).state_dict()
    vae |= {name: torch.full_like(one, "std" in name) for name, one in vae.items() if "statistics" in name}
    save("vae", ["ltx_vae.safetensors"], vae, {"config": json.dumps({"vae": config})})


class LtxText:
    CATEGORY, FUNCTION, RETURN_TYPES = "tests", "make", ("CONDITIONING",)

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {}}

    def make(self):
        return ([[torch.zeros(1, 2, 4096), {"attention_mask": torch.ones(1, 2)}]],)


class GreenGenerator:
    """Makes `Green` from the library as ComfyUI imported it, which is under a name of its own."""

    CATEGORY, FUNCTION, RETURN_TYPES = "tests", "make", ("PERMAVID_GENERATOR",)

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {}}

    def make(self):
        wan = next(module for name, module in list(sys.modules.items()) if name.endswith(".permavid.generation.wan"))
        return (runpy.run_path(str(Path(__file__).resolve().parents[1] / "green_model.py"))["Green"](wan),)

"""ComfyUI's own Depth Anything 3 and MoGe classes with narrow layers, and small pictures for every depth model."""

import sys

import comfy.model_management
import comfy.model_patcher
import comfy.sd
import comfy.supported_models
import torch
from comfy.ldm.depth_anything_3 import model as da3
from comfy.ldm.depth_anything_3 import preprocess
from comfy.ldm.moge import model as moge
from server import PromptServer

from .stand_ins import filled, replace_loader, with_storage

WIDTH, SIDE = 64, 56
CPU = torch.device("cpu")


def install():
    replace_loader(comfy.sd, "load_diffusion_model", "depth_anything_3", depth_anything)
    resize = preprocess.preprocess_image
    preprocess.preprocess_image = lambda image, process_res, method: resize(image, SIDE, method)
    moge.build_from_state_dict = lambda *args, **kwargs: moge_network()
    comfy.model_management.text_encoder_dtype = lambda device=None: torch.float32  # MoGe's; fp16 fails on a CPU.
    PromptServer.instance.add_on_prompt_handler(shrink_video_depth)


def depth_anything(name):
    """The small model sees several views together; the mono one finds the sky."""
    da3._BACKBONE_PRESETS["tiny"] = da3._BACKBONE_PRESETS["vits"] | {"hidden_size": WIDTH, "num_attention_heads": 1}
    sizes = {"backbone_name": "tiny", "out_layers": [5, 7, 9, 11], "head_features": 8, "head_out_channels": [8] * 4}
    views = {"alt_start": 4, "qknorm_start": 4, "rope_start": 4, "cat_token": True, "has_cam_dec": True}
    views |= {"head_type": "dualdpt", "head_dim_in": 2 * WIDTH, "head_output_dim": 2}
    config = {"image_model": "DepthAnything3", **sizes, **(views if "small" in name else {"head_dim_in": WIDTH})}
    model = comfy.supported_models.DepthAnything3(config).get_model({})
    filled(model.diffusion_model)
    return comfy.model_patcher.ModelPatcher(model, comfy.model_management.get_torch_device(), CPU)


@with_storage
def moge_network():
    def stack(inputs, output):
        sizes = {"dim_res_blocks": [4] * 5, "resamplers": ["bilinear"] * 4, "num_res_blocks": [0] * 5}
        return {"dim_in": inputs, "dim_out": [None] * 4 + [output], **sizes}

    backbone = {"hidden_size": WIDTH, "num_attention_heads": 1, "num_hidden_layers": 1}
    backbone |= {"layer_norm_eps": 1e-6, "use_swiglu_ffn": False}
    encoder = {"backbone": backbone, "intermediate_layers": [0], "dim_out": 4}
    heads = stack([6, 2, 2, 2, 2], 4), stack([4] * 5, 3), stack([4] * 5, 1)
    network = filled(moge.MoGeModelV2(encoder, *heads, {"dims": [WIDTH, 1]}))
    network.mask_head.output_blocks[-1].bias.data += 100
    network.num_tokens_range = (16, 16)
    return network


def shrink_video_depth(prompt):
    """The pack may load after this one, so this waits for a prompt."""
    for name, module in list(sys.modules.items()):
        if name.endswith(".permavid.depth.video_depth") and not hasattr(module, "full_network_size"):
            module.full_network_size = module.network_size
            module.network_size = lambda size, _, full=module.network_size: full(size, SIDE)
    return prompt

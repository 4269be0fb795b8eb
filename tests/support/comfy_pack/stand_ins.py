"""Tiny models with random weights, saved under the names of the real files so that workflows load them as they are."""

import io
from pathlib import Path
from unittest.mock import patch

import comfy.sd
import comfy.supported_models_base
import comfy.text_encoders.wan
import folder_paths
import sentencepiece
import torch
from comfy.ldm.wan.vae import WanVAE
from comfy_extras.frame_interpolation_models.ifnet import IFNet
from safetensors.torch import load_file, save_file

GOLDEN = Path(__file__).resolve().parents[2] / "golden"

STOCK_VACE = ["wan2.1_vace_1.3B_fp16.safetensors", "wan2.1_vace_14B_fp16.safetensors"]
EXPERTS = [f"wan2.2_fun_vace_{noise}_noise_14B_fp8_scaled.safetensors" for noise in ("high", "low")]
LORAS = [
    *(f"wan2.2_t2v_lightx2v_4steps_lora_v1.1_{noise}_noise.safetensors" for noise in ("high", "low")),
    "Wan21_CausVid_14B_T2V_lora_rank32.safetensors",
    "Wan21_CausVid_bidirect2_T2V_1_3B_lora_rank32.safetensors",
    "lightx2v_I2V_14B_480p_cfg_step_distill_rank64_bf16.safetensors",
]
BUILT_ON_LOADING = {
    "diffusion_models": ["qwen_image_edit_2509_fp8_e4m3fn.safetensors", "qwen_image_edit_2511_fp8mixed.safetensors"],
    "geometry_estimation": [
        "depth_anything_3_mono_large.safetensors",
        "depth_anything_3_small.safetensors",
        "moge_2_vitl_normal_fp16.safetensors",
    ],
    "loras": ["Qwen-Image-Edit-2511-Lightning-4steps-V1.0-bf16.safetensors"],
    "text_encoders": [
        "qwen_2.5_vl_7b_fp8_scaled.safetensors",
        "qwen3vl_8b_int8_convrot.safetensors",
        "umt5_xxl_fp8_e4m3fn_scaled.safetensors",
    ],
    "vae": ["qwen_image_vae.safetensors"],
}


def with_storage(build):
    """On a GPU, ComfyUI's layers would have no weights until a file is loaded into them."""
    return patch("comfy.memory_management.aimdo_enabled", False)(build)


@with_storage
def install():
    released = load_file(GOLDEN / "tiny_permavid.safetensors")
    stock = {key: value for key, value in released.items() if not key.startswith("control_adapter.")}
    save("diffusion_models", ["mixref_14b_step-5800.safetensors"], released)
    save("diffusion_models", STOCK_VACE, stock | load_file(GOLDEN / "tiny_vace_branch.safetensors"))
    for gain, name in zip((1.0, 0.5), EXPERTS, strict=True):
        head = {"head.head.weight": gain * stock["head.head.weight"]}
        save("diffusion_models", [name], stock | head | load_file(GOLDEN / "tiny_vace_branch.safetensors"))
    save("loras", LORAS, lora(len(stock["patch_embedding.bias"])))
    vae = WanVAE(dim=2, z_dim=16, temperal_downsample=[False, True, True])
    save("vae", ["wan_2.1_vae.safetensors"], filled(vae).state_dict())
    rife = filled(IFNet(channels=(4,) * 5))  # The loader tells RIFE from FILM by the keys, and FILM has only one size.
    save("frame_interpolation", ["film_net_fp16.safetensors"], rife.state_dict())
    for folder, names in BUILT_ON_LOADING.items():
        save(folder, names, {})
    comfy.sd.load_clip = lambda *args, **kwargs: text_encoder()


def replace_loader(owner, function, word, stand_in):
    """Have a stock loader call `stand_in(name)` for any file whose name has this word."""
    load = getattr(owner, function)

    def patched(*args, **kwargs):
        names = [name for value in (*args, *kwargs.values()) if word in (name := Path(str(value)).name)]
        return with_storage(stand_in)(names[0]) if names else load(*args, **kwargs)

    setattr(owner, function, patched)


def save(folder, names, tensors, metadata=None):
    for name in names:
        file = Path(folder_paths.models_dir, folder, name)
        file.parent.mkdir(parents=True, exist_ok=True)
        if not file.exists():  # A restarted server must find its models unchanged.
            save_file(tensors, file, metadata)


def filled(network):
    """ComfyUI's layers start uninitialised."""
    random = torch.Generator().manual_seed(0)
    for name, weight in network.named_parameters():
        noise = torch.randn(weight.shape, generator=random)
        if name.endswith("bias"):
            weight.data = 0.02 * noise
        elif name.endswith("gamma") or weight.ndim < 2:
            weight.data = 1 + 0.1 * noise
        else:
            weight.data = noise / weight[0].numel() ** 0.5
    return network


def lora(width):
    up, down = 0.3 * torch.randn(2, width, 2, generator=torch.Generator().manual_seed(0))
    layer = "diffusion_model.blocks.0.self_attn.v"
    return {f"{layer}.lora_up.weight": up.clone(), f"{layer}.lora_down.weight": down.T.contiguous()}


@with_storage
def text_encoder():
    """ComfyUI's own tokenizer and umT5 classes, with one narrow layer. The stock loader only builds the full size."""
    vocabulary = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["the quick brown fox jumps over a lazy dog, 0123456789."]),
        model_writer=vocabulary,
        model_type="char",
        **{"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "minloglevel": 2},
    )
    target = comfy.supported_models_base.ClipTarget(
        comfy.text_encoders.wan.WanT5Tokenizer, comfy.text_encoders.wan.te()
    )
    config = {"num_layers": 1, "num_heads": 1, "d_kv": 8, "d_ff": 8, "vocab_size": 64}
    clip = comfy.sd.CLIP(
        target,
        tokenizer_data={"spiece_model": vocabulary.getvalue()},
        model_options={"umt5xxl_model_config": config, "dtype": torch.float32},
    )
    filled(clip.cond_stage_model)
    return clip

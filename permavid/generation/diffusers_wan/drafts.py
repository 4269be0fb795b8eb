"""The few-step LoRA that goes with each stock model, and the settings that it was made for."""

from dataclasses import dataclass, replace

from ...errors import InputError
from ..architecture import WAN_1_3B, WAN_14B
from ..sampling import Sampling

_KIJAI = "Kijai/WanVideo_comfy"
_SELF_FORCING = f"{_KIJAI}/LoRAs/Wan2_1_self_forcing_1_3B/Wan2_1_self_forcing_dmd_1_3B_lora_rank_32_fp16.safetensors"
_LIGHTX2V = f"{_KIJAI}/Lightx2v/lightx2v_T2V_14B_cfg_step_distill_v2_lora_rank64_bf16.safetensors"
_LIGHTNING = "Comfy-Org/Wan_2.2_ComfyUI_Repackaged/split_files/loras/wan2.2_t2v_lightx2v_4steps_lora_v1.1"


@dataclass(frozen=True)
class Draft:
    """A recipe for sampling in a few steps. Each LoRA is distilled from weights under Apache 2.0."""

    loras: tuple[str, ...]
    """The Hugging Face name of a LoRA for each of the model's experts."""
    sampling: Sampling


_FOUR_STEPS = Sampling(steps=4, cfg=1.0, shift=5.0)
"""Guidance is off, since it is distilled into the LoRAs."""
DRAFTS = {
    (WAN_1_3B.width, 1): Draft((_SELF_FORCING,), replace(_FOUR_STEPS, shift=8.0, sampler="lcm")),
    (WAN_14B.width, 1): Draft((_LIGHTX2V,), _FOUR_STEPS),
    (WAN_14B.width, 2): Draft(tuple(f"{_LIGHTNING}_{one}_noise.safetensors" for one in ("high", "low")), _FOUR_STEPS),
}
"""The recipe for each stock model, by its width and its number of experts."""


def draft_for(width: int, experts: int) -> Draft:
    if (width, experts) not in DRAFTS:
        raise InputError(
            f"--fast knows few-step LoRAs for Wan 2.1 1.3B and 14B and for Wan 2.2, and this model has width {width}. "
            "Leave it out, and give fewer --steps or a --lora of your own."
        )
    return DRAFTS[width, experts]

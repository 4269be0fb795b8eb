"""diffusers' Wan-VACE transformer: building it, loading it and calling it with a camera."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Literal

import torch
from accelerate import init_empty_weights
from diffusers import FirstBlockCacheConfig, WanVACETransformer3DModel
from torch import Tensor, nn

from ...errors import is_out_of_memory
from ..adapter import camera_added
from ..architecture import HEAD_SIZE, LARGE_LAYERS, Architecture, to_diffusers
from ..checkpoint import Weights
from ..headers import load_tensors
from ..placement import CPU

logger = logging.getLogger(__name__)

Quantization = Literal["int8", "fp8"]
"""`int8` stores the blocks' matrices in 8 bits and multiplies in 16. `fp8` also multiplies in 8, with a scale a row."""
_BLOCK_COPIES = 11
"""How many copies of its tokens a block holds at once, traced in both stock sizes. A float32 copy counts twice."""


def new_transformer(architecture: Architecture) -> WanVACETransformer3DModel:
    """Build a transformer of this architecture with random weights."""
    return WanVACETransformer3DModel(
        num_attention_heads=architecture.heads,
        attention_head_dim=HEAD_SIZE,
        text_dim=architecture.text_width,
        freq_dim=architecture.time_features,
        ffn_dim=architecture.feed_forward,
        num_layers=architecture.blocks,
        vace_layers=architecture.vace_layers,
    )


def load_transformer(weights: Weights, dtype: torch.dtype = torch.float32) -> WanVACETransformer3DModel:
    """Load a transformer onto the CPU with weights of its own, which may be trained."""
    return transformer_of(weights.architecture, load_tensors(weights.model), dtype)


def transformer_of(
    architecture: Architecture,
    tensors: Iterable[tuple[str, Tensor]],
    dtype: torch.dtype,
    quantize: Quantization | None = None,
    device: torch.device = CPU,
) -> WanVACETransformer3DModel:
    """Build a transformer on the CPU from tensors under their released names.

    The few layers that diffusers keeps in float32 stay so. Each matrix is quantized on `device` as it arrives, so the
    model is never whole in 16 bits.
    """
    with init_empty_weights():
        transformer = new_transformer(architecture)
    quantizer, state = quantize and _quantizer(quantize), dict[str, Tensor]()
    for released, tensor in tensors:
        name = to_diffusers(released)
        precise = not set(name.split(".")).isdisjoint(transformer._keep_in_fp32_modules)
        tensor = tensor.to(torch.float32 if precise else dtype)
        if quantizer and LARGE_LAYERS.search(released):
            quantizer.create_quantized_param(transformer, tensor, name, device, state, [])
            tensor = transformer.get_parameter(name).detach()
            transformer.get_submodule(name.removesuffix(".weight")).to("meta")  # It would stay on the card.
        state[name] = tensor.to(CPU)
    transformer.load_state_dict(state, assign=True)
    return transformer.eval()


def _quantizer(quantize: Quantization) -> Any:
    from diffusers import TorchAoConfig
    from diffusers.quantizers import DiffusersAutoQuantizer
    from torchao.quantization import Float8DynamicActivationFloat8WeightConfig, Int8WeightOnlyConfig, PerRow

    config = Float8DynamicActivationFloat8WeightConfig if quantize == "fp8" else Int8WeightOnlyConfig
    settings = config(granularity=PerRow(), set_inductor_config=False)
    return DiffusersAutoQuantizer.from_config(TorchAoConfig(settings), pre_quantized=False)


def compile_blocks(transformer: WanVACETransformer3DModel) -> None:
    """Compile the blocks, which fuses their float32 norms, gates and rotations. Later hooks stay outside.

    Kernels are built during the first step. If that fails, the step goes on with the plain blocks, and so do all later
    ones. Each branch's first block is never compiled, since `first_attention_shared` changes it at every step.
    """
    failed = False

    def forward(compiled: Callable[..., Any], plain: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        nonlocal failed
        if not failed:
            try:
                return compiled(*args, **kwargs)
            except Exception as error:  # A missing compiler, a long path and a full disk each raise another kind.
                if is_out_of_memory(error):
                    raise
                failed, reason = True, str(error).strip().partition("\n")[0]
                logger.warning("Compiling failed, so steps take about a fifth longer: %s", reason)
        return plain(*args, **kwargs)

    for block in (*transformer.blocks[1:], *transformer.vace_blocks[1:]):
        block.forward = partial(forward, torch.compile(block.forward), block.forward)


def velocity(
    transformer: WanVACETransformer3DModel,
    latents: Tensor,
    timestep: Tensor,
    text: Tensor,
    context: Tensor,
    camera: Tensor | None = None,
    hint_scale: float = 1.0,
) -> Tensor:
    """Run the transformer once, and return the velocity that it predicts for the noisy latents.

    `timestep` is (B,) on the scale 0...1000, `text` is B×512×4096, and `camera` holds the adapter's features.
    """
    embedding = transformer.patch_embedding
    with camera_added(embedding, camera), embedding.register_forward_hook(_channels_last):
        return transformer(
            hidden_states=latents,
            timestep=timestep,
            encoder_hidden_states=text,
            control_hidden_states=context,
            control_hidden_states_scale=context.new_full((len(transformer.vace_blocks),), hint_scale),
        ).sample


def activation_bytes(transformer: WanVACETransformer3DModel, latent_shape: tuple[int, ...]) -> int:
    """Estimate the memory that one pass in 16 bits needs beside the weights: every hint, and one block's work."""
    tokens = math.prod(latent_shape[2:]) // math.prod(transformer.config.patch_size)
    copies = len(transformer.vace_blocks) + _BLOCK_COPIES
    return 2 * tokens * (copies * transformer.patch_embedding.out_channels + 2 * transformer.config.ffn_dim)


@contextmanager
def first_attention_shared(transformer: WanVACETransformer3DModel) -> Iterator[None]:
    """Run each branch's first self-attention only once for passes that differ in their text, which it never sees."""
    with ExitStack() as restoring:
        for block in (transformer.blocks[0], transformer.vace_blocks[0]):
            restoring.callback(block.attn1.set_processor, block.attn1.processor)
            block.attn1.set_processor(_once(block.attn1.processor))
        yield


@contextmanager
def steps_cached(transformer: WanVACETransformer3DModel, threshold: float) -> Iterator[None]:
    """Use diffusers' first-block cache for one chunk, mended for VACE. A threshold of 0 turns it off.

    On a cached step the first block returns the whole result, hints included, and the others hand on their input.
    The model would add every hint a second time on the way, so the last block goes back to what the first returned.
    """
    if not threshold:
        yield
        return
    first: dict[str, Tensor] = {}

    def keep(block: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        first["output"] = output

    def restore(block: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        return first["output"] if output is inputs[0] else output

    transformer.enable_cache(FirstBlockCacheConfig(threshold))
    try:
        with transformer.blocks[0].register_forward_hook(keep), transformer.blocks[-1].register_forward_hook(restore):
            yield
    finally:
        transformer.disable_cache()


def _channels_last(layer: nn.Module, inputs: tuple[Tensor, ...], tokens: Tensor) -> Tensor:
    """Put the tokens' channels last in memory. Otherwise every norm of every block would begin with a transpose."""
    return tokens.contiguous(memory_format=torch.channels_last_3d)


def _once(processor: Callable[..., Tensor]) -> Callable[..., Tensor]:
    outputs: list[Tensor] = []

    def first_result(*args: Any, **kwargs: Any) -> Tensor:
        if not outputs:
            outputs.append(processor(*args, **kwargs))
        return outputs[0]

    return first_result

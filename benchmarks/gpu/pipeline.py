"""The paper's seven-chunk script with the 14B model, through the authors' pipeline and through PermaVid.

Chunks with as many references cost the same, so each count runs once, for two steps, and the times are summed for 50.
PermaVid's times include measuring each chunk and storing it. Neither side runs a depth model or a text encoder.
"""

import gc
import io
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec

import numpy as np
import torch

from permavid.generation.architecture import to_released
from permavid.generation.diffusers_wan.backbone import DiffusersBackbone
from permavid.generation.diffusers_wan.transformer import Quantization, compile_blocks, transformer_of
from permavid.generation.sampling import Sampling
from permavid.generation.wan import PermaVid
from permavid.scenes import sample_scene

from ..speed.support.authors_pipeline import AuthorsPipeline
from ..speed.support.paper_script import Turn, turns
from ..speed.support.twins import twins
from . import Options, Scale, Seconds, Watch

STEPS = 2


@dataclass(frozen=True)
class Timing:
    references: list[int]
    steps: dict[int, float]
    """Seconds for a step, by the count of references."""
    denoising: float
    rest: float


def measure(options: Options) -> Iterator[dict[str, str]]:
    scale = options.scale
    script = list(turns(sample_scene(), scale.size))
    parts, authors = twins(options.authors, scale.large, scale.vae_width, device=scale.device)
    assert authors
    parts.transformer.cpu()  # A card of 80 GB can't sample with two copies of the model on it.
    with redirect_stdout(io.StringIO()):
        theirs = _script(script, authors.references, partial(_theirs, authors))
    yield _row("The authors'", theirs, theirs)
    del authors
    cases: list[tuple[str, bool, Quantization | None]] = [
        ("PermaVid, `--no-compile`", False, None),
        ("PermaVid", True, None),
    ]
    if find_spec("torchao"):
        quantize: Quantization = "fp8" if scale.device.type == "cuda" else "int8"
        cases.append((f"PermaVid, `--quantize {quantize}`", True, quantize))
    else:
        print("Without the package torchao there is no row for 8-bit products.", file=sys.stderr)
    for name, compiled, quantized in cases:
        yield _row(
            name, _script(script, _retrieved, partial(_ours, _generator(parts, scale, compiled, quantized))), theirs
        )


def _generator(parts: DiffusersBackbone, scale: Scale, compiled: bool, quantize: Quantization | None) -> PermaVid:
    """Build a model anew from the same weights, once the last one has left the card."""
    torch.compiler.reset()
    gc.collect()
    tensors = ((to_released(name), tensor) for name, tensor in parts.transformer.state_dict().items())
    transformer = transformer_of(scale.large, tensors, parts.dtype, quantize, scale.device)
    if compiled and scale.device.type == "cuda":  # Building kernels for a CPU would take minutes.
        compile_blocks(transformer)
    sampling = Sampling(steps=STEPS)
    return PermaVid(
        DiffusersBackbone(transformer, parts.adapter, parts.codec, parts.text, sampling, device=scale.device)
    )


def _script(script: Sequence[Turn], references: Callable[[Turn], Sized], chunk: Callable[[Turn], Seconds]) -> Timing:
    """Kernels are chosen and compiled once for each count."""
    counts = [len(references(turn)) for turn in script]
    times = {count: chunk(script[counts.index(count)]) for count in sorted(set(counts))}
    step, _, rest = np.sum([times[count] for count in counts], axis=0)
    denoising = Sampling.steps * step + sum(one.setup for one in times.values())
    return Timing(counts, {count: one.step for count, one in times.items()}, denoising, rest)


def _retrieved(turn: Turn) -> Sized:
    return turn.world.retrieve(turn.path)


def _theirs(authors: AuthorsPipeline, turn: Turn) -> Seconds:
    watch = Watch()

    def marked(timesteps: Iterable[object]) -> Iterator[object]:
        watch.mark()
        for timestep in timesteps:
            yield timestep
            watch.mark()

    authors.pipe(**authors.inputs(turn, authors.references(turn)), num_inference_steps=STEPS, progress_bar_cmd=marked)
    return watch.read()


def _ours(generator: PermaVid, turn: Turn) -> Seconds:
    watch = Watch()
    generator.generate(replace(turn.world.request(turn.path), on_step=watch.mark))
    turn.world.remember(turn.path, turn.filmed)
    return watch.read()


def _row(name: str, timing: Timing, baseline: Timing) -> dict[str, str]:
    def against(seconds: float, theirs: float) -> str:
        return f"{seconds:,.0f} s" + f" ({theirs / seconds:.2f}×)" * (timing is not baseline)

    return {
        "Pipeline": name,
        "References by chunk": " ".join(map(str, timing.references)),
        "A step, by references": ", ".join(f"{count}: {step:.2f} s" for count, step in timing.steps.items()),
        "Denoising": against(timing.denoising, baseline.denoising),
        "Around it": against(timing.rest, baseline.rest),
        "The script": against(timing.denoising + timing.rest, baseline.denoising + baseline.rest),
    }

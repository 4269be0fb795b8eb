"""The paper's seven-chunk script through the authors' pipeline and through PermaVid, on the same random weights.

The model has the 14B model's 40 + 8 blocks at a fortieth of its width. The text shrinks as much, and 49 frames of
128×64 keep about the ratio of tokens to width. The adapter and the VAE shrink less than the blocks, so denoising is
also judged alone, and the counted arithmetic stands beside the times. Neither side runs a depth model or text encoder.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from unittest.mock import patch

from torch import Tensor

from permavid.generation.conditioning import Conditioner
from permavid.generation.diffusers_wan.backbone import DiffusersBackbone
from permavid.generation.sampling import Sampling
from permavid.generation.wan import PermaVid
from permavid.memory import Reference, Retrieval
from permavid.memory.repair import reference_pictures
from permavid.scenes import sample_scene

from . import Options, Row, timed
from .support.authors_pipeline import AuthorsPipeline
from .support.flops import authors_chunk_flops, chunk_flops
from .support.paper_script import Turn, turns
from .support.sizes import WAN_14B
from .support.twins import twins
from .support.walks import NEEDS_AUTHORS

MODEL = replace(WAN_14B, width=128, feed_forward=344, text_width=104)
TEXT_TOKENS = 13
SIZE, VAE_WIDTH, STEPS = (128, 64), 2, 4
WORK = f"The paper's 7-chunk script, {STEPS} steps, CFG 5"


@dataclass
class Side:
    """One way through the script."""

    owner: object
    denoiser: str
    """The owner's method that runs the model."""
    references: list[int] = field(default_factory=list)
    seconds: float = 0.0
    denoising: float = 0.0

    def add(self, chunk: Callable[[], object], references: int) -> None:
        denoise = getattr(self.owner, self.denoiser)

        def watched(*args: object, **kwargs: object) -> object:
            start, result = time.process_time(), denoise(*args, **kwargs)
            self.denoising += time.process_time() - start
            return result

        with patch.object(self.owner, self.denoiser, watched):
            self.seconds += timed(chunk, 1)
        self.references.append(references)


def measure(options: Options) -> Iterator[Row]:
    backbone, authors = twins(options.authors, MODEL, VAE_WIDTH, TEXT_TOKENS)
    backbone.sampling, script = Sampling(steps=STEPS), list(turns(sample_scene(), SIZE))
    if authors:
        yield from _against_authors(backbone, authors, script)
    else:
        generator = PermaVid(backbone)
        seconds = sum(timed(partial(turn.world.move, turn.path, generator), 1) for turn in script)
        yield Row(work=WORK, seconds=seconds, baseline=NEEDS_AUTHORS)


def _against_authors(backbone: DiffusersBackbone, authors: AuthorsPipeline, script: list[Turn]) -> Iterator[Row]:
    difference = _difference(backbone, authors, script[-1])
    theirs, alike, ours = _sides(backbone, authors, script)
    denoising = theirs.denoising / ours.denoising
    flops = [
        sum(map(authors_chunk_flops, theirs.references)),
        *(sum(map(chunk_flops, side.references)) for side in (alike, ours)),
    ]
    yield Row(
        work=WORK,
        seconds=ours.seconds,
        baseline="the authors' pipeline",
        baseline_seconds=theirs.seconds,
        note=f"{denoising:.2f}× in denoising alone; counted for 14B at 832×480 and 50 steps: "
        f"{flops[2] / 1e15:,.0f} against {flops[0] / 1e15:,.0f} PFLOP, {flops[0] / flops[2]:.2f}×",
    )
    yield Row(
        work="Of that, exact gains: denoising with the authors' references",
        seconds=alike.denoising,
        baseline="the authors' pipeline",
        baseline_seconds=theirs.denoising,
        note=f"the latents differ by at most {difference:.0e}; counted for 14B: {flops[0] / flops[1]:.2f}×",
    )
    yield Row(
        work=f"Of that, fewer references: denoising with {sum(ours.references)} in all",
        seconds=ours.denoising,
        baseline=f"PermaVid with the authors' {sum(alike.references)}",
        baseline_seconds=alike.denoising,
        note=f"counted for 14B: {flops[1] / flops[2]:.2f}×",
    )


def _sides(backbone: DiffusersBackbone, authors: AuthorsPipeline, script: list[Turn]) -> tuple[Side, Side, Side]:
    """The authors, PermaVid with their references, and PermaVid. They take turns, so a busy spell hits all three."""
    theirs, alike, ours = Side(authors.pipe, "model_fn"), Side(backbone, "denoise"), Side(backbone, "denoise")
    generator = PermaVid(backbone)
    for turn in script:
        references = authors.references(turn)
        inputs = authors.inputs(turn, references) | {"num_inference_steps": STEPS}
        theirs.add(partial(authors.pipe, **inputs), len(references))
        alike.add(partial(_latents, backbone, turn, references), len(references))
        ours.add(partial(turn.world.move, turn.path, generator), len(turn.world.retrieve(turn.path)))
    return theirs, alike, ours


def _latents(backbone: DiffusersBackbone, turn: Turn, references: list[Reference]) -> Tensor:
    """PermaVid's chunk with these references and the authors' seed."""
    images = reference_pictures(turn.world.memory, references, Retrieval())
    conditioning = Conditioner(backbone.encode).from_references(turn.world.view, images, turn.path)
    return backbone.denoise(conditioning, turn.world.prompt, 0, lambda done, total: None)


def _difference(backbone: DiffusersBackbone, authors: AuthorsPipeline, turn: Turn) -> float:
    """The largest difference between the two sides' final latents, with the authors' VAE untiled."""
    references = authors.references(turn)[:2]
    with patch.object(authors.pipe.vae, "decode", wraps=authors.pipe.vae.decode) as decode:
        authors.pipe(**authors.inputs(turn, references) | {"num_inference_steps": STEPS, "tiled": False})
    ours = _latents(backbone, turn, references)[:, :, len(references) :]
    return float((ours - decode.call_args.args[0]).abs().max())

"""The paper's seven-chunk script with the 14B model, through the authors' pipeline and through PermaVid.

Chunks with as many references cost the same, so each count runs once, for two steps, and the times are summed for 50.
"""

import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial

import numpy as np

from permavid.generation.sampling import Sampling
from permavid.generation.wan import PermaVid
from permavid.scenes import sample_scene

from ..speed import Options
from ..speed.support.authors_pipeline import AuthorsPipeline
from ..speed.support.paper_script import Turn, turns
from ..speed.support.sizes import VAE_WIDTH, WAN_14B
from ..speed.support.twins import twins
from . import GPU, SIZE, Watch

STEPS = 2


def measure(options: Options) -> Iterator[dict[str, str]]:
    script = list(turns(sample_scene(), SIZE))
    backbone, authors = twins(options.authors, WAN_14B, VAE_WIDTH, device=GPU)
    assert authors
    backbone.sampling = Sampling(steps=STEPS)
    sides = {
        "The authors'": (authors.references, partial(_theirs, authors)),
        "PermaVid": (lambda turn: turn.world.retrieve(turn.path), partial(_ours, PermaVid(backbone))),
    }
    totals = []
    for name, (references, chunk) in sides.items():
        with redirect_stdout(io.StringIO()):
            counts = [len(references(turn)) for turn in script]
            times = _by_count(script, counts, chunk)
        for count, chunks in sorted(Counter(counts).items()):
            yield _row(f"{name}: {chunks} of 7 chunks, with {count} references", times[count], "{:.2f} s")
        totals.append(np.sum([times[count] for count in counts], axis=0))
    for name, total in zip(sides, totals, strict=True):
        yield _row(f"{name}: the script", total, "{:.1f} s")
    yield _row("Ratio", totals[0] / totals[1], "{:.2f}×")


def _by_count(
    script: Sequence[Turn], counts: Sequence[int], chunk: Callable[[Turn], tuple[float, float]]
) -> dict[int, tuple[float, float, float]]:
    """The chunk without references goes first, as in a run, and so pays for warming up."""
    times = {count: chunk(script[counts.index(count)]) for count in sorted(set(counts))}
    return {count: (step, rest, Sampling.steps * step + rest) for count, (step, rest) in times.items()}


def _theirs(authors: AuthorsPipeline, turn: Turn) -> tuple[float, float]:
    watch = Watch()

    def marked(timesteps: Iterable[object]) -> Iterator[object]:
        watch.mark()
        for timestep in timesteps:
            yield timestep
            watch.mark()

    authors.pipe(**authors.inputs(turn, authors.references(turn)), num_inference_steps=STEPS, progress_bar_cmd=marked)
    return watch.read()


def _ours(generator: PermaVid, turn: Turn) -> tuple[float, float]:
    watch = Watch()
    generator.generate(replace(turn.world.request(turn.path), on_step=watch.mark))
    return watch.read()


def _row(work: str, values: Iterable[float], form: str) -> dict[str, str]:
    titles = ("A step", "Around the steps", f"At {Sampling.steps} steps")
    return {"Work": work} | {title: form.format(value) for title, value in zip(titles, values, strict=True)}

"""A whole chunk with the default model and the settings of `--fast`, whose LoRA costs no time once it is merged."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from permavid.generation.diffusers_wan.drafts import DRAFTS

from ..speed.support.sizes import WAN_1_3B
from . import Options
from .chunks import whole_chunk


def measure(options: Options) -> Iterator[dict[str, str]]:
    sampling = asdict(DRAFTS[WAN_1_3B.width, 1].sampling)
    for vae, width in (("Wan's", options.scale.vae_width), ("A quarter as wide", options.scale.vae_width // 4)):
        yield {"VAE": vae} | whole_chunk(replace(options.scale, vae_width=width), **sampling)

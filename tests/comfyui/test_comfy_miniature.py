"""A model that `permavid train --preset miniature` made, with nothing set by hand."""

import shutil

import pytest
from support.comfy_rig import difference, frames_of
from support.comfy_source import ROOT

from permavid.camera.script import parse_script
from permavid.generation.diffusers_wan.backbone import DiffusersBackbone
from permavid.generation.diffusers_wan.sources import ModelSources
from permavid.generation.wan import make_generator
from permavid.story import tell

pytestmark = pytest.mark.comfyui

MINIATURE = ROOT / "models" / "miniature"
SCRIPT = "right-17-4, left-17-4"


def test_the_miniature_makes_the_same_video_in_comfyui_as_in_the_library(rig, server, done):
    for name, folder in [("model", "diffusion_models"), ("vae", "vae")]:
        shutil.copy(MINIATURE / f"{name}.safetensors", server.base / "models" / folder / "miniature.safetensors")
    model = rig.checkpoint(checkpoint="miniature.safetensors", base_model="none")
    generator = rig.add("PermaVidGenerator", model=model, vae=rig.add("VAELoader", vae_name="miniature.safetensors"))
    start = rig.sample(64, 32)
    start, hosted = rig.values(start, rig.script(start, generator, SCRIPT))
    assert (len(hosted), done.chunks) == (33, 2) and server.stats["latent_frames"] > 5

    backbone = DiffusersBackbone.load(ModelSources(checkpoint=MINIATURE / "model.safetensors"), device="cpu")
    *_, expected = tell(start, parse_script(SCRIPT), make_generator(backbone))
    assert difference(frames_of(hosted), frames_of(expected)) < 0.5 < difference(hosted.frame(16), start.view)

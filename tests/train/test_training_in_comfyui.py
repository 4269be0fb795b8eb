"""What a LoRA run saves, in ComfyUI's stock loader."""

import shutil

import pytest
from safetensors.torch import save_file
from support.comfy_rig import Rig, difference, frames_of
from support.comfy_server import shared_server
from support.measures.miniature import WARP
from support.tiny_models import write_stock_file
from support.training_runs import run

from permavid.camera.script import parse_script
from permavid.generation.architecture import to_released
from permavid.generation.diffusers_wan.backbone import DiffusersBackbone
from permavid.generation.diffusers_wan.sources import ModelSources
from permavid.generation.wan import make_generator
from permavid.story import tell

pytestmark = pytest.mark.comfyui


def test_the_stock_loader_applies_a_lora_as_the_library_merges_it(data, base, tmp_path):
    adapter, lora = run(data=data, base_model=base, out=tmp_path, lora_rank=2, learning_rate=0.05, steps=1).files
    merged = DiffusersBackbone.load(ModelSources(base, adapter, loras=((lora, 1.0),)), device="cpu").transformer
    server = shared_server()
    rig, models = Rig(server), server.base / "models" / "diffusion_models"
    write_stock_file(models / "untrained.safetensors")
    save_file({to_released(name): x for name, x in merged.state_dict().items()}, models / "with_lora.safetensors")
    shutil.copy(adapter, models / "trained_adapter.safetensors")
    shutil.copy(lora, models.with_name("loras") / "trained.safetensors")
    plain, world = rig.stock("untrained.safetensors"), rig.sample()
    patched = rig.add("LoraLoaderModelOnly", model=plain, lora_name="trained.safetensors")
    moves = [
        rig.move(world, rig.wan(rig.add("PermaVidCameraAdapter", model=model, adapter="trained_adapter.safetensors")))
        for model in (patched, rig.stock("with_lora.safetensors"), plain)
    ]
    with_lora, expected, without = map(frames_of, rig.values(*moves))
    assert difference(with_lora, expected) < difference(without, expected) / 10


def test_the_recipes_lora_works_on_the_warp_miniature_as_it_does_in_the_library(data, tmp_path):
    settings = {"preset": "warp", "lora_rank": 2, "size": (64, 32), "learning_rate": 0.02, "steps": 3}
    (lora,) = run(data=data, base_model=WARP, out=tmp_path, **settings).files
    server = shared_server()
    rig, models = Rig(server), server.base / "models"
    for file, folder in ((WARP, "diffusion_models"), (WARP.with_name("vae.safetensors"), "vae"), (lora, "loras")):
        shutil.copy(file, models / folder / "warp.safetensors")
    plain, start = rig.checkpoint(checkpoint="warp.safetensors", base_model="none"), rig.sample(64, 32)
    patched = rig.add("LoraLoaderModelOnly", model=plain, lora_name="warp.safetensors")
    vae = rig.add("VAELoader", vae_name="warp.safetensors")
    runs = [
        rig.script(start, rig.add("PermaVidGenerator", model=one, vae=vae), "right-9-4") for one in (patched, plain)
    ]
    start, with_lora, without = rig.values(start, *runs)
    backbone = DiffusersBackbone.load(ModelSources(WARP, loras=((lora, 1.0),)), device="cpu")
    *_, expected = tell(start, parse_script("right-9-4"), make_generator(backbone))
    with_lora, without, expected = map(frames_of, (with_lora, without, expected))
    assert difference(with_lora, expected) < difference(without, expected) / 10

"""Whole runs on a tiny pretrained model."""

import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from filelock import FileLock
from safetensors.torch import load_file
from support.tiny_models import GOLDEN_CHECKPOINT, write_stock_file
from support.training_runs import TINY_RUN, last_state, run, same
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from permavid.errors import InputError
from permavid.generation.checkpoint import read_weights
from permavid.generation.conditioning import Conditioning
from permavid.generation.diffusers_wan.backbone import DiffusersBackbone
from permavid.generation.diffusers_wan.sources import ModelSources
from permavid.generation.diffusers_wan.text import TextEncoder
from permavid.generation.diffusers_wan.transformer import load_transformer, velocity
from permavid.generation.diffusers_wan.vae import WanCodec
from permavid.generation.headers import read_header
from permavid.generation.placement import CPU
from permavid.media.video import count_frames
from permavid.train.clips import find_clips
from permavid.train.config import load_config
from permavid.train.data.batches import Batch
from permavid.train.start import Start


@pytest.fixture(scope="module")
def tiny(data, base):
    return {"data": data, "base_model": base}


@pytest.fixture(scope="module")
def unbroken(tiny, tmp_path_factory):
    run(**tiny, out=(out := tmp_path_factory.mktemp("unbroken")), steps=4, batch_size=2)
    return out


@pytest.fixture(scope="module")
def batch(data):
    path, generator = find_clips(data).clips[0].path[:5], torch.Generator().manual_seed(0)
    latents, context = (torch.randn(1, channels, 3, 2, 4, generator=generator) for channels in (16, 96))
    return Batch(latents, context, [path], None, references=1, serials=[0])


def denoiser_of(**settings):
    config = load_config(settings=TINY_RUN | {"out": "unused"} | settings)
    return Start(config, CPU).denoiser()


@torch.no_grad()
def at_inference(batch, transformer, adapter=None):
    camera = adapter and adapter.features(Conditioning(batch.context, batch.references, batch.paths[0]))
    return velocity(transformer, batch.latents, torch.tensor([700.0]), torch.zeros(1, 512, 4096), batch.context, camera)


@pytest.mark.parametrize("lora_rank", [0, 2])
def test_step_0_is_the_base_model(tiny, base, batch, lora_rank):
    expected = at_inference(batch, load_transformer(read_weights(base / "transformer")))
    found = denoiser_of(**tiny, lora_rank=lora_rank)(batch.latents, torch.tensor([700.0]), batch)
    assert torch.allclose(found, expected, atol=1e-5)


def test_the_branch_stays_frozen_and_all_else_trains(tiny, unbroken):
    torch.manual_seed(0)
    before, after = denoiser_of(**tiny).state_dict(), last_state(unbroken)
    unchanged = {name for name in before if torch.equal(before[name], after[name])}
    branch = {name for name in before if "vace_" in name}
    assert branch and branch <= unchanged
    assert all("attn2" in name and name.endswith("bias") for name in unchanged - branch)  # One text token: no choice.


def test_the_result_has_the_released_keys_and_its_settings(unbroken, base):
    file = unbroken / "model.safetensors"
    assert load_file(file).keys() == load_file(GOLDEN_CHECKPOINT).keys()
    settings = read_header(file).settings
    assert (settings.size, settings.chunk_frames, settings.uses_text) == ((32, 16), 9, False)
    assert settings.training["step"] == 4
    assert str(base) not in settings.model_dump_json()
    assert file.stat().st_mode == (unbroken / "run.json").stat().st_mode
    assert DiffusersBackbone.load(ModelSources(base, file), device="cpu").has_camera


def test_posed_references_are_handed_on_unless_a_run_turns_them_off(tiny, tmp_path):
    (first,) = run(**tiny, out=tmp_path / "first", steps=1, posed_references=True).files
    (second,) = run(**tiny, out=tmp_path / "second", steps=1, checkpoint=first).files
    (third,) = run(**tiny, out=tmp_path / "third", steps=1, checkpoint=first, posed_references=False).files
    assert [read_header(file).settings.posed_references for file in (first, second, third)] == [True, True, False]
    assert not same(load_file(second), load_file(third))


def test_a_run_whose_record_does_not_name_posed_references_resumes(tiny, unbroken, tmp_path):
    file = shutil.copytree(unbroken, tmp_path / "run") / "run.json"
    record = json.loads(file.read_text())
    del record["recipe"]["posed_references"]
    file.write_text(json.dumps(record))
    assert run(**tiny, out=file.parent, steps=5, batch_size=2).resumed_at == 4


def test_a_killed_run_resumes_to_the_same_weights(tiny, unbroken, tmp_path):
    settings = tiny | {"out": tmp_path / "run", "steps": 4, "batch_size": 2, "save_every": 1}
    (file := tmp_path / "run.json").write_text(json.dumps(TINY_RUN | settings, default=str))
    with subprocess.Popen([sys.executable, "-m", "permavid.train", "--config", file]) as process:
        checkpoints = tmp_path / "run" / "checkpoints"
        while process.poll() is None and not (any(checkpoints.glob("step-*")) and (checkpoints / ".partial").exists()):
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    report = run(**settings)
    assert 0 < report.resumed_at < 4 and same(last_state(tmp_path / "run"), last_state(unbroken))
    assert sorted(state.name for state in checkpoints.iterdir()) == ["step-00000003", "step-00000004"]


def test_a_run_goes_on_with_more_steps_and_with_accumulation_for_batch_size(tiny, unbroken, tmp_path):
    run(**tiny, out=tmp_path, steps=3, batch_size=2)
    run(**tiny, out=tmp_path, steps=4, accumulation=2, gradient_checkpointing=False)
    found, expected = last_state(tmp_path), last_state(unbroken)
    assert np.mean([(found[name] - expected[name]).abs().mean() for name in expected]) < 1e-5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"learning_rate": 0.5}, "learning_rate 0.001 .not 0.5."),
        ({"batch_size": 1}, "samples_per_step 2"),
        ({"steps": 3}, "steps 4"),
        ({"validation_clips": 1}, "dataset"),
    ],
)
def test_other_settings_never_mix_into_a_run(tiny, unbroken, change, message):
    with pytest.raises(InputError, match=message):
        run(**tiny | {"out": unbroken, "steps": 4, "batch_size": 2} | change)


def test_a_busy_or_damaged_run_says_so(tiny, unbroken, tmp_path):
    settings = tiny | {"out": shutil.copytree(unbroken, tmp_path / "run"), "steps": 5, "batch_size": 2}
    with FileLock(tmp_path / "run" / ".lock"), pytest.raises(InputError, match="Another run"):
        run(**settings)
    (tmp_path / "run" / "checkpoints" / "step-00000004" / "optimizer.bin").write_bytes(b"cut")
    with pytest.raises(InputError, match="step-00000004 can't be loaded"):
        run(**settings)


def test_a_run_that_diverges_stops_and_saves_nothing_of_it(tiny, tmp_path):
    with pytest.raises(InputError, match="Step 2 gave NaN"):
        run(**tiny, out=tmp_path, learning_rate=1e30, steps=3, save_every=1)
    assert all(tensor.isfinite().all() for tensor in load_file(tmp_path / "model.safetensors").values())


def test_bf16_with_text_logs_validation_and_fills_the_caches(tiny, tmp_path, monkeypatch):
    settings = tiny | {"text_encoder": None, "precision": "bf16", "validation_clips": 1, "steps": 1}
    settings |= {"cache": tmp_path / "cache", "cache_latents": True}
    monkeypatch.setattr("permavid.train.run._VALIDATION_STEPS", 2)
    report = run(**settings, out=tmp_path / "first")
    tags = EventAccumulator(str(tmp_path / "first" / "logs")).Reload().Tags()
    assert {"train/loss", "validation/loss"} <= set(tags["scalars"]) and tags["images"]
    assert count_frames(tmp_path / "first" / "validation" / "step-00000001.mp4") in (5, 9)
    assert last_state(tmp_path / "first")["transformer.blocks.0.ffn.net.2.weight"].dtype == torch.float32
    for encoder, method in ((WanCodec, "encode"), (TextEncoder, "__call__")):
        monkeypatch.setattr(encoder, method, lambda *_: pytest.fail("It encoded again."))
    assert run(**settings, out=tmp_path / "second").loss == report.loss


def test_a_lora_and_its_adapter_give_the_trained_model_and_train_on(tiny, base, batch, tmp_path):
    adapter, lora = run(**tiny, out=tmp_path / "first", lora_rank=2, learning_rate=0.01).files
    trained, state = denoiser_of(**tiny, lora_rank=2), last_state(tmp_path / "first")
    frozen = [name for name, parameter in trained.named_parameters() if not parameter.requires_grad]
    assert all(torch.equal(state[name], trained.get_parameter(name)) for name in frozen)
    untrained = trained(batch.latents, torch.tensor([700.0]), batch)
    trained.load_state_dict(state)
    expected = trained(batch.latents, torch.tensor([700.0]), batch)
    loaded = DiffusersBackbone.load(ModelSources(base, adapter, loras=((lora, 1.0),)), device="cpu")
    continued = denoiser_of(**tiny, checkpoint=adapter, lora_rank=2)(batch.latents, torch.tensor([700.0]), batch)
    for found in (at_inference(batch, loaded.transformer, loaded.adapter), continued):
        assert (found - expected).norm() < 0.02 * (untrained - expected).norm()
    with pytest.raises(InputError, match="--lora-rank 2"):
        denoiser_of(**tiny, checkpoint=adapter)


def test_a_checkpoints_own_branch_is_passed_on(tiny, tmp_path):
    whole = write_stock_file(tmp_path / "whole.safetensors")
    (file,) = run(**tiny, out=tmp_path / "run", checkpoint=whole, steps=1).files
    branches = ({name: x for name, x in load_file(one).items() if "vace" in name} for one in (file, whole))
    assert same(*branches)

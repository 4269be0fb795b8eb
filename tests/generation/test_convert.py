import argparse
import json
import shutil
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file, save_file
from support.tiny_models import GOLDEN_BRANCH, GOLDEN_CHECKPOINT, write_stock_file

from permavid.cli import convert as command
from permavid.errors import InputError
from permavid.generation import convert
from permavid.generation.checkpoint import load_adapter, read_weights


def run(out, *argv, checkpoint=GOLDEN_CHECKPOINT, base=GOLDEN_BRANCH):
    parser = argparse.ArgumentParser()
    command.configure(parser)
    command.run(parser.parse_args(list(map(str, [checkpoint, "--base-model", base, "--out", out, *argv]))))


@pytest.mark.parametrize("diffusers_base", [False, True])
def test_the_two_files_hold_every_tensor(tmp_path, tiny_base, diffusers_base, capsys):
    run(tmp_path / "new/é m.safetensors", "--json", base=tiny_base if diffusers_base else GOLDEN_BRANCH)
    report = json.loads(capsys.readouterr().out)
    model, adapter = load_file(report["model"]["file"]), load_file(report["adapter"]["file"])
    assert all(name.startswith("control_adapter.") == (name in adapter) for name in model | adapter)
    expected = load_file(GOLDEN_CHECKPOINT) | load_file(GOLDEN_BRANCH)
    torch.testing.assert_close(model | adapter, expected, atol=0, rtol=0, check_dtype=False)
    assert load_adapter(tmp_path / "new/é m_camera.safetensors").width == len(expected["patch_embedding.bias"])


def test_fp8_rounds_only_the_large_matrices_and_stays_finite(tmp_path, monkeypatch):
    monkeypatch.setattr(convert, "_SLICE", 5000)
    tensors = load_file(GOLDEN_CHECKPOINT)
    tensors["blocks.0.ffn.0.weight"][0, 0] = 1000
    save_file(tensors, tmp_path / "in.safetensors")
    run(tmp_path / "out.safetensors", "--fp8", checkpoint=tmp_path / "in.safetensors")
    found = read_weights(tmp_path / "out.safetensors").state_dict()
    expected = tensors["blocks.0.ffn.0.weight"].clamp(max=448).to(torch.float8_e4m3fn)
    assert torch.equal(found["blocks.0.ffn.0.weight"].float(), expected.float())
    assert found["vace_blocks.0.after_proj.weight"].dtype == torch.float8_e4m3fn
    for name in ("patch_embedding.weight", "blocks.0.modulation", "blocks.0.ffn.0.bias", "time_projection.1.weight"):
        assert torch.equal(found[name], tensors[name])


@pytest.mark.parametrize("name", ["m.safetensors", "m_camera.safetensors"])
def test_nothing_is_overwritten_unasked(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        run(tmp_path / "m.safetensors")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    run(tmp_path / "m.safetensors", "--overwrite")
    assert load_file(tmp_path / name)


def test_an_input_is_never_replaced(tmp_path):
    checkpoint = shutil.copy(GOLDEN_CHECKPOINT, tmp_path)
    with pytest.raises(InputError, match="inputs"):
        run(checkpoint, "--overwrite", checkpoint=checkpoint)


def test_a_failure_leaves_no_file(tmp_path, monkeypatch):
    cast, calls = convert._cast, iter(range(20, -1, -1))

    def cast_until_full(*args):
        if not next(calls):
            raise OSError("No space left on device")
        return cast(*args)

    monkeypatch.setattr(convert, "_cast", cast_until_full)
    with pytest.raises(OSError, match="No space"):
        run(tmp_path / "m.safetensors")
    assert not list(tmp_path.iterdir())


def test_a_small_disk_is_noticed_first(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=1000))
    with pytest.raises(InputError, match="free"):
        run(tmp_path / "m.safetensors")


def test_a_model_without_a_camera_is_refused(tmp_path):
    with pytest.raises(InputError, match="no camera adapter"):
        run(tmp_path / "m.safetensors", checkpoint=write_stock_file(tmp_path / "stock.safetensors"))

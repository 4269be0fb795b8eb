"""What is known of the published files and of users' machines, without the files or the machines."""

import hashlib
import json
import math
import shutil
from types import SimpleNamespace

import huggingface_hub
import psutil
import pytest
import torch
from accelerate import init_empty_weights
from huggingface_hub.hf_api import RepoFile
from safetensors import safe_open
from support.sparse_files import memory_capped, write_14b
from support.tiny_models import tiny_vae
from test_model_options import parse

from permavid.cli import main, models
from permavid.errors import InputError
from permavid.generation import convert, placement
from permavid.generation.architecture import WAN_1_3B, WAN_14B, to_diffusers
from permavid.generation.checkpoint import read_weights
from permavid.generation.diffusers_wan import layouts, machine
from permavid.generation.diffusers_wan.text import TextEncoder
from permavid.generation.diffusers_wan.transformer import new_transformer, transformer_of
from permavid.generation.diffusers_wan.vae import WanCodec
from permavid.hub import locate

INDEX_SHA256 = "2ed4b491e7a7f3e8185526d5d9a259944871a122a1eec86808bac9194a965d83"
"""Of transformer/diffusion_pytorch_model.safetensors.index.json in Wan-AI/Wan2.1-VACE-1.3B-diffusers at ec4d2cb."""


def layer_of(name):
    return ".".join(name.split(".")[:3])


@pytest.mark.golden
def test_our_names_and_shapes_rebuild_the_published_shard_index():
    """That repository stores the DiT in 32 bits and the VACE branch in 16, and splits them at 5 GB."""
    shapes = {to_diffusers(name): shape for name, shape in WAN_1_3B.shapes().items()}
    sizes = {name: math.prod(shape) * (2 if name.startswith("vace") else 4) for name, shape in shapes.items()}
    with init_empty_weights():
        order = list(new_transformer(WAN_1_3B).state_dict())
    # The diffusers that wrote it listed an attention's norms before its projections.
    layers = list(dict.fromkeys(map(layer_of, order)))
    order.sort(key=lambda name: (layers.index(layer_of(name)), ".norm_" not in name))
    shards, total = {}, 0
    for name in order:
        total += sizes[name]
        shards[name] = f"diffusion_pytorch_model-0000{1 + (total > 5e9)}-of-00002.safetensors"
    index = json.dumps({"metadata": {"total_size": total}, "weight_map": shards}, indent=2, sort_keys=True) + "\n"
    assert len(shapes) == len(shards) == 1264
    assert hashlib.sha256(index.encode()).hexdigest() == INDEX_SHA256


def test_the_14b_files_open_in_a_fraction_of_their_size(tmp_path):
    stock, checkpoint = write_14b(tmp_path)
    assert round(stock.stat().st_size / 1e9, 1) == 34.7 and round(checkpoint.stat().st_size / 1e9, 1) == 29.6
    with memory_capped(2):
        with pytest.raises(RuntimeError, match="unable to mmap"):
            safe_open(checkpoint, framework="pt")
        assert read_weights(stock, checkpoint).architecture == WAN_14B
        transformer = transformer_of(WAN_14B, read_weights(stock).state_dict().items(), torch.float16)
    assert not transformer.blocks[39].attn1.to_q.weight[-1].any()


def test_convert_starts_on_the_14b_files_in_as_little(tmp_path, monkeypatch):
    """It is stopped once the widest tensor of the model has passed, since the rest is 30 GB of the same."""
    stock, checkpoint = write_14b(tmp_path)
    seen = []

    def skim(values, dtype):
        seen.append(len(values))
        if sum(seen) > 8e8:
            raise KeyboardInterrupt
        return values[:1]

    monkeypatch.setattr(convert, "_cast", skim)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1e11))
    with memory_capped(2):
        assert (
            main(["convert", str(checkpoint), "--base-model", str(stock), "--out", f"{tmp_path}/a.safetensors"]) == 130
        )
    assert sum(seen) > 8e8 and sorted(tmp_path.iterdir()) == [checkpoint, stock]


def test_an_untied_text_encoder_reads_its_prompt_with_the_stored_embedding(tiny_base, tmp_path):
    """Wan's umT5 is saved with `tie_word_embeddings` off, and with its one embedding under the name `shared`."""
    folder = shutil.copytree(tiny_base / "text_encoder", tmp_path / "text_encoder")
    shutil.copytree(tiny_base / "tokenizer", tmp_path / "tokenizer")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"tie_word_embeddings": False}))
    with safe_open(folder / "model.safetensors", framework="pt") as stored:
        assert [name for name in list(stored.keys()) if "embed" in name or "shared" in name] == ["shared.weight"]
    assert torch.equal(TextEncoder(tmp_path)(["a room"])[0], TextEncoder(tiny_base)(["a room"])[0])


def test_a_mac_has_its_own_memory_and_its_own_error(monkeypatch):
    for name, value in (("recommended_max_memory", 1000), ("driver_allocated_memory", 400), ("empty_cache", None)):
        monkeypatch.setattr(torch.mps, name, lambda value=value: value)
    layer, mps = torch.nn.Linear(10, 10, bias=False), torch.device("mps")
    assert placement.fits(layer, mps, 200) and not placement.fits(layer, mps, 201)
    vae, message = tiny_vae(), ["MPS backend out of memory (MPS allocated: 17.51 GB)"]

    def fail(module, args):
        if not vae.use_tiling:
            raise RuntimeError(message[0])

    vae.decoder.register_forward_pre_hook(fail)
    assert WanCodec(vae).decode(torch.zeros(1, 16, 1, 2, 2)).shape == (1, 3, 1, 16, 16)
    vae.disable_tiling()
    message[0] = "Some other fault"
    with pytest.raises(RuntimeError, match="other fault"):
        WanCodec(vae).decode(torch.zeros(1, 16, 1, 2, 2))


GIGABYTES = {
    layouts.VACE_1_3B: {
        "transformer/a.safetensors": 7.15,
        "vae/a.safetensors": 0.51,
        "text_encoder/a.safetensors": 11.4,
    },
    layouts.VACE_FUN: {f"{noise}_noise_model/a.safetensors": 34.7 for noise in ("high", "low")} | {"t5.pth": 11},
    "Qwen/Qwen-Image-Edit": {"a.safetensors": 58},
}


@pytest.fixture
def computer(monkeypatch, tmp_path):
    """A machine on which nothing is downloaded yet, whose card, RAM and disk a test may change."""
    state = SimpleNamespace(device="cuda", ram=32e9, disk=500e9)

    def tree(repository, **options):
        return [RepoFile(path=name, size=size * 1e9, oid="0") for name, size in GIGABYTES[repository].items()]

    monkeypatch.setattr(huggingface_hub, "model_info", lambda *_, **__: SimpleNamespace(sha="0"))
    monkeypatch.setattr(huggingface_hub, "list_repo_tree", tree)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(machine, "pick_device", lambda name: torch.device(state.device))
    monkeypatch.setattr(machine, "pick_dtype", lambda device: torch.bfloat16)
    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=state.ram))
    monkeypatch.setattr(psutil, "swap_memory", lambda: SimpleNamespace(total=0))
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=state.disk))
    return state


@pytest.mark.parametrize(
    ("driver", "cuda", "advice"),
    [(None, None, "finds no GPU"), ("there", None, "built without CUDA.*pytorch.org"), ("there", "13.0", "driver")],
)
def test_a_card_that_torch_cannot_see_stops_the_download(computer, monkeypatch, caplog, driver, cuda, advice):
    models.check_models(parse())
    computer.device = "cpu"
    monkeypatch.setattr(shutil, "which", lambda name: driver)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    with pytest.raises(InputError, match=f"{advice}.* 19.1 GB .* --device cpu"):
        models.check_models(parse())
    assert not caplog.text
    models.check_models(parse("--device", "cpu"))
    assert "hours or days" in caplog.text


def test_too_little_ram_stops_the_download(computer, caplog):
    with pytest.raises(InputError, match="81 GB of RAM.* has 32 GB.* 81.3 GB .* --offload block"):
        models.check_models(parse("--base-model", layouts.VACE_FUN))
    models.check_models(parse("--base-model", layouts.VACE_FUN, "--offload", "block"))
    assert "69 GB for the model and 11 GB for the text encoder" in caplog.text
    computer.ram = 128e9
    models.check_models(parse("--base-model", layouts.VACE_FUN))


def test_the_ram_check_counts_the_editor_and_a_containers_limit(computer, tmp_path, caplog):
    with pytest.raises(InputError, match="62 GB of RAM.* 58 GB for the editor.* edits as pictures"):
        models.check_models(parse(), edits_by_prompt=True)
    models.check_models(parse("--generator", "preview"), edits_by_prompt=True)
    assert "58 GB of RAM" in caplog.text
    (tmp_path / "memory.max").write_text("max\n")
    models.check_models(parse())
    (tmp_path / "memory.max").write_text("12000000000\n")
    with pytest.raises(InputError, match="16 GB of RAM.* has 12 GB"):
        models.check_models(parse())


def test_the_disk_must_hold_all_downloads_together(computer, hub, tmp_path, capsys):
    computer.disk = 15e9
    with pytest.raises(InputError, match="takes 19.1 GB.* has 15.0 GB free.*HF_HOME"):
        models.check_models(parse())
    models.check_models(parse("--text-encoder", "none"))
    with pytest.raises(InputError, match="takes 58.0 GB"):
        locate("Qwen/Qwen-Image-Edit")
    assert main(["convert", "--out", str(tmp_path / "new/a.safetensors")]) == 1
    assert "The result takes 35.7 GB" in capsys.readouterr().err
    computer.disk, computer.ram = 60e9, 128e9
    with pytest.raises(InputError, match="takes 77.1 GB"):
        models.check_models(parse(), edits_by_prompt=True)
    assert not hub.fetched

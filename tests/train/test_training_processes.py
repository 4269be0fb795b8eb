"""Two processes against one, and the shipped configs."""

import json
import os
import socket
import subprocess
import sys
from unittest.mock import patch

import pytest
import torch
from accelerate.utils import prepare_deepspeed_cmd_env
from safetensors.torch import load_file
from support import training_process
from support.tiny_models import GOLDEN_CHECKPOINT
from support.training_runs import TINY_RUN, last_state, run, same
from torch.distributed.checkpoint import FileSystemReader


@pytest.fixture(scope="module")
def runs(data, base, tmp_path_factory):
    folder = tmp_path_factory.mktemp("processes")
    settings = TINY_RUN | {"data": data, "base_model": base, "accumulation": 2, "validation_clips": 1, "frames": 5}
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1]), "GLOO_SOCKET_IFNAME": "lo"}
    group |= {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "ACCELERATE_USE_CPU": "true", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, training_process.__file__, json.dumps(settings, default=str), folder]
    processes = [subprocess.Popen(command, env=os.environ | group | {"RANK": n, "LOCAL_RANK": n}) for n in "01"]
    try:
        with patch("permavid.train.run._VALIDATION_STEPS", 1):
            run(**settings | {"out": folder / "one", "batch_size": 2})
            run(**settings | {"out": folder / "one-bf16", "batch_size": 2, "precision": "bf16"})
        assert [process.wait(timeout=900) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    return folder


def first_moments(folder):
    state = torch.load(max((folder / "checkpoints").iterdir()) / "optimizer.bin", weights_only=True)["state"]
    return torch.cat([entry["exp_avg"].flatten() for entry in state.values()])


def test_two_processes_update_as_one_with_twice_the_batch(runs):
    one, two = first_moments(runs / "one"), first_moments(runs / "ddp")
    assert (one - two).norm() < 1e-3 * one.norm()
    one, two = last_state(runs / "one"), last_state(runs / "ddp")
    assert (
        torch.cat([(one[name] - two[name]).flatten() for name in one]).abs().mean() < 1e-3 * TINY_RUN["learning_rate"]
    )


def test_sharded_training_gives_the_same_model(runs):
    one, sharded = (load_file(runs / name / "model.safetensors") for name in ("one", "fsdp"))
    assert one.keys() == sharded.keys()
    assert torch.cat([(one[name] == sharded[name]).flatten() for name in one]).float().mean() > 0.99


def test_sharded_training_in_bf16_moves_the_weights_as_one_process_does(runs):
    start, names = load_file(GOLDEN_CHECKPOINT), [f"blocks.{block}.ffn.0.weight" for block in range(4)]
    results = (load_file(runs / name / "model.safetensors") for name in ("one-bf16", "bf16"))
    changes = [torch.cat([(result[name].float() - start[name]).flatten() for name in names]) for result in results]
    assert torch.cosine_similarity(*changes, dim=0) > 0.98


def test_a_sharded_run_saves_in_shards_and_resumes_exactly(runs):
    shards = runs / "resumed" / "checkpoints" / "step-00000001" / "pytorch_model_fsdp_0"
    pieces = FileSystemReader(shards).read_metadata().state_dict_metadata["model.adapter.conv.weight"].chunks
    assert len(pieces) == 2
    assert same(*(load_file(runs / name / "model.safetensors") for name in ("fsdp", "resumed")))


def test_accelerate_reads_the_deepspeed_config():
    arguments = training_process.launch_arguments("deepspeed")
    arguments.deepspeed_fields_from_accelerate_config = ""  # The launcher adds this note on its way.
    _, environment = prepare_deepspeed_cmd_env(arguments)
    names = ("USE_DEEPSPEED", "DEEPSPEED_ZERO_STAGE", "DEEPSPEED_OFFLOAD_OPTIMIZER_DEVICE", "MIXED_PRECISION")
    assert [environment[f"ACCELERATE_{name}"] for name in names] == ["true", "2", "cpu", "bf16"]

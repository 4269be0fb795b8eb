"""Commands under a launcher, with two CPU processes in place of two GPUs."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from support.tiny_models import TINY, random_tensors, write_base, write_vae_file

from permavid import World


def launched(*arguments):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    command = [*launcher, "--nproc-per-node", "2", "-m", "permavid", "--", *map(str, arguments), "--json"]
    # The launcher would give each process one thread, and sums round differently with another number of threads.
    settings = {"TQDM_DISABLE": "1", "OMP_NUM_THREADS": str(torch.get_num_threads())}
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, env=os.environ | settings)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout)


def test_two_processes_give_the_video_of_one(here, permavid):
    # The chunks have 45 and 75 tokens and more, which don't divide evenly.
    job = ["generate", "start.png", "--depth", "depth.npy", "--size", "80x48", "--script", "left-9-5, right-17-5"]
    save_file(random_tensors(replace(TINY, width=256), adapter=True), "two-heads.safetensors")
    job += ["--base-model", "two-heads.safetensors", "--vae", write_vae_file("vae.safetensors"), "--steps", 2]
    job += ["--text-encoder", write_base("base")]
    job += ["--chunk-frames", 17, "--depth-model", "none", "--device", "cpu"]
    assert launched(*job, "--out", "two")["frames"] == permavid(*job, "--out", "one")["frames"] == 25
    one, two = (np.array(list(World.load(name).frames()), int) for name in ("one", "two"))
    assert one[1:].std() > 3 and np.abs(one - two).max() <= 1


@pytest.mark.skipif(sys.platform != "linux", reason="It reads the names of threads from /proc.")
def test_no_thread_of_a_disbanded_team_is_left_to_meet_the_interpreters_exit():
    code = """
from pathlib import Path
from permavid.generation.team import Team
team = Team(cpu=True)
team.share("done")
team.disband()
print([name.read_text() for name in Path("/proc/self/task").glob("*/comm")])
"""
    alone = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0", "RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1"}
    threads = subprocess.check_output([sys.executable, "-c", code], env=os.environ | alone, text=True)
    assert "python" in threads and "gloo" not in threads


def test_the_protocol_shares_out_its_cases(here):
    Path("images").mkdir()
    for name in ("start.png", "night.png", "patch.png", "depth.npy"):
        Path(name).rename(Path("images", name))
    Path("edits.csv").write_text("image,global,local,depth\nstart.png,night.png,patch.png,depth.npy\n")
    options = ["--edits", "edits.csv", "--generator", "preview", "--device", "cpu", "--metrics", "psnr"]
    options += ["--depth-model", "none", "--editor", "none", "--size", "32x32"]
    summary = launched("protocol", "images", "--out", "out", *options)
    assert summary["global"] and summary["local"] and len(list(Path("out").glob("**/scores.json"))) == 2

"""What a long run holds on to, and what survives a fault."""

import os
import shutil

import numpy as np
import pytest
from safetensors.torch import load, save_file
from support.comfy_rig import Counter, Rig, frames_of
from support.comfy_server import Failed

pytestmark = pytest.mark.comfyui

THREE_CHUNKS = "turn right 90 for 13 frames"


def takes(server):
    return server.base / "user" / "__permavid" / "takes"


def scratch_files(server):
    server.get("/permavid_tests/census")
    return set((server.temp / "permavid").glob("*"))


def run_something_else(server):
    other = Rig(server)
    other.value(other.add("PrimitiveString", value=str(np.random.default_rng().random())))


def test_twenty_chunks_leave_one_copy_of_the_weights_and_constant_patches(rig, server, done):
    script = ", ".join(["turn right 50, turn left 40"] * 10)
    assert len(rig.value(rig.script(rig.sample(32, 16), rig.wan(), script, chunk_frames=5))) == 81
    assert done.chunks == 20 and len(set(server.stats["patches"][-20:])) == 1
    census = server.get("/permavid_tests/census")
    assert (census["VaceWanModel"], census["CameraAdapter"]) == (1, 1) and census["ModelPatcher"] <= 6


def test_temporary_files_last_exactly_as_long_as_their_world(rig, server):
    run_something_else(server)
    before = scratch_files(server)
    run = rig.script(rig.sample(), rig.preview(), "forward 1, back 1, turn left 9", chunk_frames=5)
    rig.add("SaveVideo", video=rig.add("PermaVidVideo", world=run))
    rig.run()
    first = scratch_files(server) - before
    assert len(first) == 1 + 3 + 1
    rig.set(run, script="forward 1, back 1, turn right 9")
    assert len(rig.video(run)) == 13
    second = scratch_files(server) - before
    assert (len(second), len(first & second)) == (3, 1)  # The two chunks that stay are read from the takes.
    run_something_else(server)
    assert scratch_files(server) <= before


def test_a_filling_disk_drops_the_worlds_of_earlier_runs_even_with_ample_ram(rig, server):
    run_something_else(server)
    before, move = scratch_files(server), rig.move(rig.sample(), rig.preview())
    counts = []
    try:
        for seed, full in enumerate([False, False, False, True]):
            server.post("/permavid_tests/pretend", {"ample_ram": True, "full_disk": full})
            rig.set(move, seed=seed)
            assert len(rig.video(move)) == 5
            counts.append(len(scratch_files(server) - before))
    finally:
        server.post("/permavid_tests/pretend", {"ample_ram": False, "full_disk": False})
    assert counts == [2, 3, 4, 2]


def unbroken(rig, run):
    """The video when nothing is left of any earlier run."""
    run_something_else(rig.server)
    shutil.rmtree(takes(rig.server))
    done = Counter(rig.server)
    video = rig.video(run)
    assert done.chunks == 3
    return video


@pytest.mark.parametrize("fault", ["interrupt", "out of memory"])
def test_finished_chunks_survive_a_fault_in_the_sampler(rig, server, done, fault):
    run = rig.move(rig.sample(), rig.wan(), THREE_CHUNKS, chunk_frames=5)
    rig.add("TestProbe", value=run)
    server.post("/permavid_tests/fault", {"fault": fault, "after": 2})
    if fault == "interrupt":
        assert rig.run().interrupted
    else:
        with pytest.raises(Failed, match="out of memory"):
            rig.run()
    assert done.chunks == 2
    resumed = rig.video(run)
    assert done.chunks == 3 and len(set(server.stats["patches"][-3:])) == 1
    assert np.array_equal(resumed, unbroken(rig, run))


def test_a_damaged_chunk_on_disk_is_sampled_again(rig, server, done):
    run = rig.move(rig.sample(), rig.wan())
    video = rig.video(run)
    run_something_else(server)
    newest = max(takes(server).glob("*/chunks/*.safetensors"), key=lambda file: file.stat().st_mtime_ns)
    damaged = newest.read_bytes()[:-100]
    newest.unlink()
    newest.write_bytes(damaged)
    assert np.array_equal(rig.video(run), video) and done.chunks == 2


def test_the_oldest_takes_go_beyond_twenty_gigabytes_but_never_for_a_preview(rig, server):
    older, newer = folders = [takes(server) / name for name in ("older", "newer")]
    for seconds, (folder, size) in enumerate(zip(folders, (20 * 2**30, 1), strict=True)):
        folder.mkdir(parents=True)
        (folder / "sparse").touch()
        os.truncate(folder / "sparse", size)
        os.utime(folder, (seconds, seconds))
    rig.value(rig.move(start := rig.sample(), rig.preview()))
    assert older.exists()
    rig.value(rig.move(start, rig.wan()))
    assert not older.exists() and newer.exists()


def test_other_settings_or_weights_never_reuse_a_chunk(rig, server, done):
    folder = server.base / "models" / "loras"
    shutil.copy(folder / "Wan21_CausVid_14B_T2V_lora_rank32.safetensors", file := folder / "mine.safetensors")
    lora = rig.add("LoraLoaderModelOnly", model=rig.checkpoint(), lora_name=file.name)
    generator = rig.wan(lora)
    run = rig.move(rig.sample(), generator)

    def retrain():
        save_file({name: 2 * tensor for name, tensor in load(file.read_bytes()).items()}, file)

    changes = [lambda: None, lambda: rig.set(generator, steps=2), lambda: rig.set(lora, strength_model=0.5), retrain]
    for count, change in enumerate(changes, 1):
        change()
        run_something_else(server)
        rig.value(run)
        assert done.chunks == count


def test_takes_and_saved_worlds_outlast_a_killed_server(rig, server):
    run = rig.script(start := rig.sample(), rig.wan(), THREE_CHUNKS, chunk_frames=5)
    rig.add("PermaVidSaveWorld", world=run, name="outlasting")
    video = rig.video(run)
    server.restart()
    assert not scratch_files(server)
    scene = {key: rig[key] for key in (rig.scene.id, start.id)}
    server.run(scene | {"view": {"class_type": "PermaVidView", "inputs": {"world": start[0], "frame": -1}}})
    survey = server.post("/permavid/survey", {"graph": rig, "node": run.id, "text": THREE_CHUNKS}).json()
    assert [[take["chosen"] for take in step] for step in survey["takes"]] == [[True]]
    loaded = rig.add("PermaVidLoadWorld", name="permavid/outlasting_00001_ [output]")
    again, continued = map(frames_of, rig.values(run, rig.move(loaded, rig.preview())))
    assert server.stats["chunks"] == 0
    assert np.array_equal(again, video) and np.array_equal(continued[:13], video) and len(continued) == 17

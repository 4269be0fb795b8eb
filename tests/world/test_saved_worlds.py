import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from support.worlds import Counter, begin, box, filmed, fingerprint, night, painted, script

from permavid import InputError, Preview, World
from permavid.media.files import locked
from permavid.media.video import write_video
from permavid.store.storage import Store

FORMAT_1 = Path(__file__).parent / "format-1"
"""Saved once and never again: a lens, frames, a local edit, a grade, preview frames and a global edit."""
FORMAT_2 = Path(__file__).parent / "format-2"
"""Likewise: two takes, with a zoom, a moving mask, a cut, a traced local edit, and a grade that is fading in."""
seeded = settings(max_examples=150, deadline=None, derandomize=True, database=None)


@pytest.fixture
def saved(tmp_path):
    return Path(shutil.copytree(FORMAT_1, tmp_path / "mondé à moi"))


def manifest_of(folder):
    return json.loads((folder / "world.json").read_text(encoding="utf-8"))


def opens_or_says_why(folder):
    try:
        world = World.load(folder)
    except InputError as error:
        assert str(folder) in str(error)
    else:
        assert world.render(script("left-2-5")).rgb.shape[1:3] == world.view.shape[:2]


@pytest.mark.parametrize("folder", [FORMAT_1, FORMAT_2], ids=["format 1", "format 2"])
def test_a_world_of_each_format_opens_whole(folder):
    world = World.load(folder)
    expected = json.loads(folder.with_suffix(".json").read_text(encoding="utf-8"))
    assert (len(world), list(world.size), world.prompt) == (expected["frames"], expected["size"], expected["prompt"])
    assert [[edit.frame, edit.scope, edit.geometry] for edit in world.edits] == expected["edits"]
    assert hashlib.sha256(np.stack(list(world.frames()))[: expected.get("exact")]).hexdigest() == expected["pixels"]
    assert hashlib.sha256(np.stack(list(map(world.memory.depth, range(len(world)))))).hexdigest() == expected["depth"]
    assert np.allclose(world.path.camera_to_world[-1], expected["last_pose"])
    assert np.allclose(world.path.intrinsics, expected["lens"])
    assert len(world.move(script("left-5-5"), Preview())) == len(world) + 4


def test_format_2_keeps_its_takes_cuts_and_fades():
    world = World.load(FORMAT_2)
    assert (world.fps, world.memory.cuts, len(World.load(FORMAT_2, take=1))) == (24, {5}, 6)
    assert world.moving(0).any() and world.memory.invalidations[0].trace.outlined.tolist() == [1]
    assert world.frame(5).mean() > world.frame(6).mean() + 5 > world.frame(7).mean() + 10
    assert len(world.replay(Preview())) == 8


def test_a_loaded_world_is_the_saved_one(tmp_path):
    world = filmed("left-9-6, right-5-6")
    world = world.edit(painted(world, box(world)), box(world)).move(script("w-6-0.1"), Preview())
    world = world.edit(night(world), scope="grade", prompt="夜の部屋")
    world.save(tmp_path)
    loaded = World.load(tmp_path)
    assert fingerprint(loaded) == fingerprint(world)
    assert np.array_equal(*(one.render(script("left-5-9")).rgb for one in (loaded, world)))


def test_only_a_world_that_grew_from_the_saved_one_replaces_it_unasked(saved):
    old = World.load(saved)
    old.move(script("w-5-0.1"), Counter()).save(saved)
    for other in (old, begin()):
        with pytest.raises(InputError, match="another world"):
            other.save(saved)
    begin().save(saved, overwrite=True)
    assert len(World.load(saved)) == 1
    assert len(list(old.frames())) == len(old)


def test_two_processes_cannot_write_one_world(saved):
    code = "import sys, permavid; permavid.World.load(sys.argv[1]).save(sys.argv[1])"
    with locked(saved):
        other = subprocess.run([sys.executable, "-c", code, saved], capture_output=True, text=True)
    assert "Another run is writing" in other.stderr


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda file: file.unlink(), "is missing"),
        (lambda file: file.write_bytes(file.read_bytes()[:-9]), "damaged"),
        (lambda file: file.write_bytes(file.read_bytes()[:-1] + b"\x01"), "has changed|damaged"),
        (lambda file: (file.unlink(), file.symlink_to(FORMAT_1 / "chunks" / file.name)), "outside"),
    ],
    ids=["missing", "cut short", "changed", "linked"],
)
def test_a_damaged_chunk_says_so(saved, damage, message):
    damage(max((saved / "chunks").iterdir(), key=lambda file: file.stat().st_size))
    with pytest.raises(InputError, match=message):
        World.load(saved)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"version": 4, "novelty": 1}, "newer"),
        ({"size": [64, 64]}, "damaged"),
        ({"history": [{"kind": "frames", "files": ["../../elsewhere"], "original": True}]}, "damaged"),
    ],
)
def test_a_bad_manifest_says_so(saved, change, message):
    (saved / "world.json").write_text(json.dumps(manifest_of(saved) | change))
    with pytest.raises(InputError, match=message):
        World.load(saved)


def test_a_manifest_saved_by_windows_opens(saved):
    text = json.dumps(manifest_of(saved), indent=2, ensure_ascii=False)
    (saved / "world.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert fingerprint(World.load(saved)) == fingerprint(World.load(FORMAT_1))


def test_any_manifest_opens_or_says_why(saved):
    original = json.dumps(manifest_of(saved))
    names = [file.stem for file in sorted((saved / "chunks").iterdir())]
    words = st.sampled_from(["frames", "edit", "lens", "local", "grade", "none", "global", *names])
    plain = st.one_of(st.none(), st.booleans(), st.integers(), st.floats(), words)

    @seeded
    @given(st.data())
    def check(data):
        holder = manifest = json.loads(original)
        if data.draw(st.booleans()):
            manifest["history"] = data.draw(st.lists(st.sampled_from(manifest["history"]), max_size=6))
        else:
            holder = data.draw(st.sampled_from([manifest, *manifest["history"]]))
            holder[data.draw(st.sampled_from(sorted(holder)))] = data.draw(plain | st.lists(plain, max_size=4))
        (saved / "world.json").write_text(json.dumps(manifest))
        opens_or_says_why(saved)

    check()


def test_any_chunk_file_opens_or_says_why(saved):
    original = json.dumps(manifest_of(saved))
    changes = [
        lambda array: array[:0],
        lambda array: array[..., :1],
        lambda array: array.astype(np.float32),
        lambda array: np.zeros_like(array),
        lambda array: np.full_like(array, np.nan if array.dtype.kind == "f" else 1),
        lambda array: np.full_like(array, np.inf if array.dtype.kind == "f" else 1),
        lambda array: -array if array.dtype.kind == "f" else array,
    ]

    @seeded
    @given(st.sampled_from(sorted((saved / "chunks").iterdir())), st.sampled_from(changes), st.data())
    def check(file, change, data):
        arrays = safetensors.numpy.load_file(file)
        name = data.draw(st.sampled_from(sorted(arrays)))
        content = safetensors.numpy.save(arrays | {name: np.ascontiguousarray(change(arrays[name]))})
        digest = hashlib.sha256(content).hexdigest()
        file.with_stem(digest).write_bytes(content)
        (saved / "world.json").write_text(original.replace(file.stem, digest))
        opens_or_says_why(saved)

    check()


def test_format_1_has_the_rate_of_its_video_however_it_is_opened(saved):
    write_video(saved / "video.mp4", World.load(saved).frames(), 24)
    store = Store.existing(saved)
    assert store.current.fps == store.take(1).fps == World.load(saved).fps == 24
    World.load(saved).save(saved)
    assert (manifest_of(saved)["fps"], [file.name for file in saved.glob("*.mp4")]) == (24, ["video.mp4"])

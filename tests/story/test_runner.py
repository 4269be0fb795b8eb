"""Which chunks a script becomes, and which of them a rerun makes again."""

import copy
import gc
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.scripts import MOVES, Fickle, chunk_lengths
from support.worlds import begin, box, fingerprint, night, painted, script

from permavid import InputError, Preview, World
from permavid.camera.script import parse_script
from permavid.engine.chunking import Chunking, Plan
from permavid.evaluate import Footage
from permavid.store.timeline import last_picture
from permavid.story import tell

START = begin(size=(32, 16))
seeded = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def last(*arguments, **options):
    return [*tell(*arguments, **options)][-1]


def darken(view, words, seed):
    return view // 3


@pytest.mark.parametrize(
    ("text", "chunks"),
    [
        ("w-17, a-17, w-17", [48]),
        ("w-17, a-17, w-17, a-17", [32, 32]),
        ("w-17, a-49", [32, 32]),
        ("w-49, a-17", [32, 32]),
        ("w-49, a-49, w-25, a-25", [48, 48, 24, 24]),
        ("w-17, edit: snow, a-17", [16, 16]),
        ("w-17, a-17 seed 7, w-17", [16, 16, 16]),
        ("w-100", [36, 32, 31]),
    ],
)
def test_short_moves_share_a_chunk(text, chunks):
    assert list(Plan(parse_script(text), Chunking()).chunks()) == chunks


@given(st.lists(st.integers(2, 130), min_size=1, max_size=12))
@settings(seeded, max_examples=300)
def test_no_chunk_is_shorter_than_the_weights_know_unless_the_script_is(lengths):
    chunks = list(Plan(parse_script(",".join(f"w-{length}" for length in lengths)), Chunking()).chunks())
    assert sum(chunks) == sum(lengths) - len(lengths) and max(chunks) <= 48
    assert len(chunks) == 1 or min(chunks) > 20  # 21 new frames are padded to a clip of 25.


@given(MOVES, st.data())
@seeded
def test_a_rewind_then_a_rerun_equals_an_unbroken_run(moves, data):
    moves.insert(data.draw(st.integers(0, len(moves))), "edit: make it night")
    text, options = ", ".join(moves), {"editor": darken, "chunk_frames": 13, "match_colour": False}
    whole = last(START, text, generator := Fickle(), **options)
    frames = data.draw(st.integers(1, len(whole)))
    joins, generator.sampled = np.cumsum([0, *chunk_lengths(whole)]), []
    again = last(START, text, generator, takes=[whole.rewind(frames)], **options)
    assert fingerprint(again) == fingerprint(whole)
    assert generator.sampled == joins[:-1][joins[1:] >= frames].tolist()


@given(MOVES, st.data())
@seeded
def test_a_changed_step_keeps_every_frame_before_it_and_going_back_samples_nothing(moves, data):
    changed = data.draw(st.integers(0, len(moves) - 1))
    other = [*moves[:changed], "rise 0.1 for 6 frames", *moves[changed + 1 :]]
    first = last(START, ", ".join(moves), generator := Fickle())
    generator.sampled.clear()
    second = last(START, ", ".join(other), generator, takes=[first])
    kept = len(script(", ".join(moves[:changed]))) if changed else 1
    assert generator.sampled[0] == kept - 1 and fingerprint(second.rewind(kept)) == fingerprint(first.rewind(kept))
    generator.sampled.clear()
    for steps, take in ((moves, first), (other, second)):
        assert fingerprint(last(START, ", ".join(steps), generator, takes=[second, first])) == fingerprint(take)
    assert not generator.sampled


def test_another_generator_prompt_or_seed_reuses_nothing():
    first = last(START, "w-5", generator := Fickle())
    last(START, "w-5", other := Fickle(), takes=[first])
    last(START.with_prompt("snow"), "w-5", generator, takes=[first])
    last(START, "w-5", generator, takes=[first], seed=1)
    assert (len(other.sampled), len(generator.sampled)) == (1, 3)


def test_rewinding_and_undoing_restore_edits_and_the_prompt():
    moved = last(START, "w-5-0.01, s-5-0.01", Preview())
    edited = moved.edit(night(moved), prompt="night")
    later = edited.move(script("left-13-1"), Preview(), chunk_frames=5)
    assert fingerprint(later.rewind(9)) == fingerprint(later.undo()) == fingerprint(edited)
    assert fingerprint(edited.undo()) == fingerprint(moved)
    assert (len(moved.undo()), len(moved.undo().undo()), later.rewind(8).prompt) == (5, 1, "a place")
    assert not later.rewind(8).edits and np.array_equal(later.rewind(7).view, moved.frame(6))
    for refused in (START.undo, lambda: later.rewind(0), lambda: later.rewind(22)):
        with pytest.raises(InputError):
            refused()


@pytest.mark.parametrize("frames", [3, 50, 60])
def test_the_picture_before_an_edit_is_the_one_that_the_world_was_rewound_to(frames):
    levels = np.arange(100, 160, dtype=np.uint8)  # Sixty frames lie in two files.
    images, path = np.broadcast_to(levels[:, None, None, None], (60, 16, 32, 3)), script("hold 60")
    world = World.from_footage(images, np.ones((60, 16, 32)) * levels[:, None, None] / 50, path).rewind(frames)
    assert np.array_equal(last_picture(world.memory.records), images[frames - 1])
    (change,) = Footage.from_world(world.edit(night(world), scope="global")).edits
    assert np.array_equal(change.before, images[frames - 1]) and np.array_equal(change.after, night(world))
    assert np.array_equal(change.depths[0], world.memory.depth(-1))


def test_records_say_how_they_were_made_and_survive_a_save(tmp_path):
    world = last(START.with_fps(24), "w-5-0.1, a-5-0.1, edit: make it night seed=3", Preview(), editor=darken, seed=2)
    world.rewind(7).save(tmp_path)
    world.save(tmp_path)
    loaded = World.load(tmp_path)
    _, chunk, edit = (record.recipe for record in loaded.memory.records)
    assert [part.step for part in chunk.parts] == ["w-5-0.1", "a-5-0.1"] and loaded.fps == 24
    assert (chunk.seed, chunk.prompt, chunk.settings["generator"], edit.seed) == (2, "a place", "preview", 3)
    assert chunk.version == edit.version != ""


def test_a_take_is_saved_beside_the_others(tmp_path):
    first, second = (last(START, text, Preview()) for text in ("w-5", "a-9"))
    first.save(tmp_path)
    second.save(tmp_path, as_take=True)
    assert [len(World.load(tmp_path, take=take)) for take in (None, 1, 2)] == [9, 5, 9]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, copy.copy, lambda world: pickle.loads(pickle.dumps(world))])
def test_a_copy_keeps_its_pixels_when_the_original_is_gone(duplicate):
    world = begin(size=(32, 16)).move(script("left-5-3"), Preview())
    world = world.edit(painted(world, box(world)), box(world))
    expected, twin = fingerprint(world), duplicate(world)
    del world
    gc.collect()
    assert fingerprint(twin) == expected

"""Every way of running a script goes through one step, and so gives the same frames."""

import numpy as np
import pytest
from support.scripts import chunk_lengths
from support.worlds import ROOM, Counter, begin, filmed, night, script

from permavid import InputError, Preview
from permavid.camera.script import parse_script
from permavid.generation.generator import Chunk
from permavid.media.images import write_image
from permavid.scenes.generator import SceneGenerator
from permavid.story import tell

START = begin(size=(48, 32))


class Seeded:
    """Films the room, with a mark in one corner that shows the seed and the prompt."""

    def generate(self, request):
        chunk = SceneGenerator(ROOM).generate(request)
        chunk.frames[:, 0, 0] = request.seed % 256, len(request.prompt), len(request.path)
        return Chunk(chunk.frames, chunk.depth)


@pytest.mark.parametrize(
    "text",
    [
        "turn left 9 for 20 frames, forward 0.2 for 40 frames, turn right 9 for 42 frames",
        "left-9-2, cut to frame 3, right-9-2 seed 7, prompt: snow, w-5-0.02",
    ],
)
def test_a_path_and_its_script_give_the_same_frames(text):
    *_, told = tell(START, text, Seeded(), seed=3)
    moved = START.move(script(text), Seeded(), seed=3)
    assert (chunk_lengths(moved), moved.memory.cuts, moved.prompt) == (
        chunk_lengths(told),
        told.memory.cuts,
        told.prompt,
    )
    assert np.array_equal(list(moved.frames()), list(told.frames()))


def test_the_two_halves_give_the_frames_of_a_move():
    path = script("prompt: snow, left-9-2 seed 5")
    halves, moved = START.remember(path, Seeded().generate(START.request(path))), START.move(path, Seeded())
    assert np.array_equal(list(halves.frames()), list(moved.frames())) and halves.prompt == moved.prompt == "snow"
    with pytest.raises(InputError, match="can't hold a cut"):
        START.request(script("left-9-2, cut to frame 3"))


def test_a_paths_cut_counts_from_its_own_start():
    world, path = filmed("left-9-2", size=(48, 32)), script("w-5-0.02, cut to frame 2")
    moved = world.move(path, Preview())
    assert np.allclose(moved.path.camera_to_world[8:], world.anchored(path)[1].camera_to_world)


def test_a_fade_keeps_the_old_prompt_until_the_user_gives_a_new_one():
    fading, generator = START.edit(night(START), fade=30, prompt="night"), Counter()
    list(tell(fading, "hold 5, prompt: fog, hold 5", generator))
    assert [request.prompt for request in generator.requests] == ["a place", "fog"]
    assert fading.request(script("hold 5")).prompt == "a place"


def test_an_edit_is_made_again_with_a_segmenter_and_records_no_folder(tmp_path):
    class Segmenter:
        identity, outline = "one", None

    write_image(tmp_path / "night.png", night(START))
    steps = parse_script(f'edit: image="{tmp_path / "night.png"}"')
    (first,) = tell(START, steps, Preview())
    (second,) = tell(START, steps, Preview(), takes=[first], segmenter=Segmenter())
    assert second.edits[0].recipe.settings["segmenter"] == "one"
    second.save(tmp_path / "world")
    assert tmp_path.name not in (tmp_path / "world" / "world.json").read_text()


@pytest.mark.parametrize("fps", [16, 24, 30])
def test_seconds_are_the_worlds_own(fps):
    world, text = START.with_fps(fps), "turn left 5 for 0.5 seconds, hold 1 s"
    *_, told = tell(world, text, Preview())
    assert len(told) == len(world.move(script(text), Preview())) == 1 + 1.5 * fps


def test_undo_drops_a_new_prompt_and_keeps_the_move_before_it():
    *_, world = tell(START, "left-5-2, prompt: fog, right-5-2, prompt: snow", Preview())
    states = [(len(world := world.undo()), world.prompt) for _ in range(4)]
    assert states == [(9, "fog"), (5, "fog"), (5, "a place"), (1, "a place")]


def test_a_script_cuts_to_a_view_that_was_never_filmed():
    generator = Counter()
    *_, world = tell(START, "cut to reverse angle, hold 5, cut to turn left 90 and rise 0.2", generator)
    assert (len(world), world.memory.cuts, len(generator.requests)) == (7, {1, 6}, 1)
    assert np.allclose(world.path.camera_to_world[1, :3, 2], (0, 0, -1))
    (step,) = parse_script("cut to turn left 90 and rise 0.2")
    assert parse_script(step.text) == (step,)

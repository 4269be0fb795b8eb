"""What must not become memory, and what an edit must not do unasked."""

import cv2
import numpy as np
import pytest
from support.synthetic_edits import make_case
from support.truth import Footage
from support.worlds import ROOM, begin, box, filmed, is_magenta, night, painted, script, truth

from permavid import InputError, Preview, World
from permavid.edits.prompts import renewed_prompt
from permavid.generation.wan import Vace, control_for
from permavid.scenes.generator import SceneGenerator


def test_preview_frames_are_never_references():
    world = begin().move(script("turn left 120 for 13 frames, turn right 120 for 13 frames"), Preview())
    look = script("turn left 120 for 13 frames")
    assert {one.frame for one in world.retrieve(look)} == {0}
    world = world.move(script("turn left 120 for 13 frames, turn right 120 for 13 frames"), SceneGenerator(ROOM))
    assert all(one.frame > 24 for one in world.retrieve(look))


@pytest.mark.parametrize("scope", ["local", "global", "grade"])
def test_an_edit_of_a_preview_frame_does_not_make_its_blur_memory(tmp_path, scope):
    world, still = begin().move(script("turn left 50 for 5 frames"), Preview()), script("hold 5")
    known, mask = world.render(still).known[0], box(world, left=0.7)
    edited = world.edit(painted(world, mask) if scope == "local" else night(world), scope=scope)
    edited.save(tmp_path)
    for one in (edited, World.load(tmp_path), edited.edit(edited.view // 2, scope="global")):
        seen = one.render(still)
        assert 0.3 < known.mean() < 0.7 and (seen.known[0] != known).mean() < 0.02
        assert not one.memory.index.rgb_valid[-1]
    assert scope != "local" or is_magenta(edited.render(still).rgb[0])[mask].all()


def test_a_model_that_follows_a_preview_is_not_told_to_keep_its_blur():
    world = begin().move(script("turn left 50 for 5 frames"), Preview())
    control, known = control_for(world.request(script("hold 5"))), world.render(script("hold 5")).known[0]
    assert control.mask[0][~known].mean() > 0.98 and control.mask[0][known].mean() < 0.1


@pytest.mark.parametrize(
    ("prompt", "instruction", "renewed"),
    [
        ("a snow leopard", None, "a snow leopard, at night"),
        ("a sunlit kitchen", "make it night", "a sunlit kitchen, at night"),
        ("A sunny old street.", "change the time to evening", "A sunny old street, evening"),
        ("a photo of a table", "in the style of Van Gogh", "a photo of a table, in the style of Van Gogh"),
        ("夜の部屋", "make it snow", "夜の部屋, snow"),
        ("", None, "a scene, at night"),
    ],
)
def test_the_prompt_keeps_the_scene_and_changes_the_look(prompt, instruction, renewed):
    world = begin()
    assert renewed_prompt(prompt, instruction, world.view, night(world)) == renewed


def test_only_a_light_that_an_edit_added_to_the_prompt_is_ever_taken_out():
    words = "an anime street at night in the rain"
    world = begin().with_prompt(words)
    assert world.edit((world.view * 0.92).astype(np.uint8), scope="grade").prompt == words
    for gain, light in ((0.3, "at night"), (3.2, "in daylight"), (0.7, "in dim light")):
        world = world.edit((world.view * gain).clip(max=255).astype(np.uint8), scope="global")
        assert world.prompt == f"{words}, {light}"


def test_a_picture_of_another_view_is_refused_by_its_frame_unless_it_is_called_global():
    world = filmed("left-9-6")
    stale = (world.frame(2) * 0.3).astype(np.uint8)
    for options in ({}, {"scope": "local"}, {"scope": "grade"}, {"mask": box(world)}):
        with pytest.raises(InputError, match="shows frame 2, but the current view is frame 8"):
            world.edit(stale, **options)
    with pytest.raises(InputError, match="neither the current view nor any other"):
        world.edit(truth(world, script("left-2-150"))[0][1])
    assert world.edit(stale, scope="global").edits[-1].scope == "global"


def test_on_real_footage_other_frames_are_refused_and_real_edits_pass(real_data):
    lounge = Footage.recorded(real_data / "rgbd" / "lounge")
    world, rng = World.from_footage(lounge.images[:40], lounge.depths[:40], lounge.path[:40]), np.random.default_rng(0)
    for frame in (3, 17, 30, 38):
        with pytest.raises(InputError, match=f"shows frame {frame},"):
            world.edit(cv2.resize(lounge.images[frame] // 2, (640, 480)))
    with pytest.raises(InputError, match="neither"):
        world.edit(lounge.images[60])
    dark = [(world.view * gain + rng.normal(0, 1, world.view.shape)).clip(0, 255) for gain in (0.04, 0.01, 0)]
    for picture in (*dark, 255 - world.view, cv2.stylization(world.view), cv2.pencilSketch(world.view)[1]):
        assert world.edit(picture.astype(np.uint8)).edits[-1].scope == "global"


@pytest.mark.parametrize("seed", range(900, 914))
def test_no_kind_of_edit_is_taken_for_another_view(seed):
    case = make_case(seed, sizes=[(128, 96)])
    assert len(World.from_image(case.before, case.depth).edit(case.edited, scope="auto").edits) == 1


@pytest.mark.parametrize("quality", [None, 85])
def test_a_mask_with_no_changed_pixel_is_no_edit(quality):
    world = filmed("left-5-3")
    saved = quality and cv2.imdecode(cv2.imencode(".jpg", world.view, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 1)
    for mask in (box(world), *[np.ones_like(box(world))] * (not quality)):
        with pytest.warns(UserWarning, match="no change"):
            assert world.edit(saved if quality else world.view, mask).memory.index.rgb_valid.all()


def test_vace_refuses_travel_without_depth_before_it_samples():
    class Unused:
        encode, chunk_frames = None, None

    with pytest.raises(InputError, match="depth of the current view"):
        World.from_image(begin().view).move(script("forward 1"), Vace(Unused()))
    with pytest.raises(InputError, match="Add a depth model"):
        begin().move(script("turn left 30, forward 1"), Vace(Unused()))

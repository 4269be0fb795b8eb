"""A model with another frame rule, size step and hole colour than Wan's."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.comfy_rig import difference, frames_of
from support.green_model import GREEN, Green, inpaint
from support.worlds import begin, box, filmed, is_magenta, painted, script, truth

from permavid import InputError, World
from permavid.engine.chunking import Chunking
from permavid.engine.step import pad
from permavid.generation import wan
from permavid.generation.control import parse_colour
from permavid.generation.generator import Chunk
from permavid.generation.uni3c import mask_and_rays
from permavid.generation.wan import control_for
from permavid.story import tell
from permavid.strides import Strides

LTX = Strides.of("8n+1", 32)


def test_it_runs_a_script_with_edits():
    def editor(view, words, seed):
        return painted(start, box(start)) if "box" in words else view // 3

    start = begin(size=(112, 80))
    text = """edit: add a box
        turn left 12 for 14 frames
        turn right 12 for 20 frames
        edit: make it night scope=global
        turn right 3 for 6 frames"""
    world = [*tell(start, text, Green(wan), editor=editor)][-1]
    assert (len(world), world.size) == (38, (112, 80))
    assert [(edit.frame, edit.scope) for edit in world.edits] == [(0, "local"), (32, "global")]
    assert is_magenta(world.frame(31))[box(start, 0.46, 0.46, 0.08)].mean() > 0.9
    assert world.view.mean() < world.frame(31).mean() / 2
    assert np.abs(frames_of(world).astype(int) - GREEN).max(axis=-1).min() > 30


@pytest.mark.parametrize("overlap", [1, 9])
def test_remember_tells_its_padding_from_its_overlap(overlap):
    world, path = filmed("turn right 20 for 17 frames"), script("turn left 18 for 13 frames")
    control = control_for(world.request(path, strides=LTX), overlap=overlap, hole=GREEN)
    assert control.video.shape == (16 + overlap, 96, 128, 3) and control.depth.shape == control.mask.shape
    later = world.remember(path, Chunk(inpaint(control.colour)), strides=LTX)
    expected = truth(world, path)[0]
    errors = [difference(later.frame(len(world) + 5), image) for image in expected]
    assert len(later) == len(world) + 12 and np.argmin(errors) == 6


def test_colour_depth_and_mask_come_apart():
    world = filmed("turn right 20 for 9 frames")
    request = world.request(script("turn left 50 and strafe right 0.2 for 9 frames"))
    gray, green = control_for(request), control_for(request, hole=GREEN)
    assert np.array_equal(gray.mask, green.mask) and 0.1 < green.mask[-1].mean() < 0.9
    assert np.array_equal((green.colour == GREEN).all(axis=-1), green.mask)
    assert np.array_equal(green.colour[~green.mask], gray.video[~gray.mask])
    for frame, depth in ((0, world.memory.depth(-5)), (8, world.memory.render(request.path).depth[4])):
        known = depth > 0
        assert np.corrcoef(green.depth[frame][known], 1 / depth[known])[0, 1] > 0.95


def test_uni3c_gets_its_holes_and_rays_about_the_cameras_mean_position():
    path, holes = script("strafe right 0.3 for 5 frames"), np.ones((5, 9, 15), bool)
    mask, direction, moment = mask_and_rays(holes, path)[0].float().split([1, 3, 3])
    assert not mask[0, 0].any() and mask[0, 1:].all() and np.allclose(direction.norm(dim=0), 1, atol=1e-3)
    assert direction[:, 0, 4, 7].tolist() == [0, 0, 1] and (direction[:2, 0, -1, -1] > 0).all()
    assert np.allclose(moment[:, :, 4, 7].T, [[0, -x, 0] for x in (-2, -1, 0, 1, 2)], atol=1e-3)


def test_a_point_cloud_render_leaves_the_gap_behind_a_soft_edge_empty():
    """A wall at 1 m covers the left half of one at 4 m. Half a metre to the right, a gap of known width has opened."""
    image, inverse_depth = np.full((128, 384, 3), 200, np.uint8), np.full((128, 384), 0.25, np.float32)
    inverse_depth[:, :192] = 1
    world = World.from_image(image, 1 / cv2.GaussianBlur(inverse_depth, (0, 0), 2), intrinsics=(0.5, 1.5, 0.5, 0.5))
    request = world.request(script("strafe right 0.5 for 5 frames"))
    render = control_for(request, sure_only=False)
    near_edge, far_edge = 192 - 96, 192 - 24
    assert (render.colour[-1, :, near_edge + 6 : far_edge - 6] == 127).all()
    assert not render.mask[-1, :, : near_edge - 8].any() and not render.mask[-1, :, far_edge + 8 : 356].any()
    assert np.array_equal(render.colour[0], image)


@given(st.sampled_from(["4n+1", "8n+1", "17k+5", "n", "8n", "2n+9"]), st.integers(22, 90), st.integers(2, 200))
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
def test_every_chunk_of_any_rule_fits_it(rule, longest, poses):
    strides = Strides.of(rule)
    parts = Chunking(longest, strides).split(script(f"forward 1 for {poses} frames"))
    assert len(pad(parts[0][0], strides)) == strides.first
    assert sum(len(part) - 1 for part in parts) == poses - 1
    for length in (len(pad(part, strides)) for part in parts):
        assert strides.first <= length <= longest and (length - strides.first) % strides.frames == 0


def test_rules_and_colours_are_read_as_people_type_them():
    assert {Strides.of(text).rule for text in ("8n+1", " 8N + 1 ", "8*n+1", "8k+1")} == {"8n+1"}
    assert {parse_colour(text) for text in ("#66FF00", "66ff00", "102,255,0", "(102, 255, 0)", "102 255 0")} == {GREEN}
    assert parse_colour("Magenta") == (255, 0, 255)
    for text in ("", "8", "0n+1", "8n-1", "9999n+1"):
        with pytest.raises(InputError, match="frame rule is written like"):
            Strides.of(text)
    for text in ("", "300, 0, 0", "0.4, 1, 0", "1, 2", "greenish", "127"):
        with pytest.raises(InputError, match="colour is written like"):
            parse_colour(text)
    with pytest.raises(InputError, match="overlap is 1, 9, 17, 25"):
        control_for(begin().request(script("hold"), strides=LTX), overlap=5)

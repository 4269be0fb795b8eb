from functools import partial

import cv2
import numpy as np
import pytest
from support.measures import local_edits
from support.truth import Footage
from support.worlds import ROOM, begin, box, filmed, is_magenta, night, painted, script, truth

from permavid import InputError, Preview, World
from permavid.scenes.generator import SceneGenerator

THERE, BACK, AWAY = "left-13-6, right-13-6", script("a-9-0.05"), script("left-13-6")


@pytest.fixture(scope="module")
def cases():
    return list(local_edits.scene_cases(range(2, 5)))


@pytest.fixture(scope="module")
def world():
    return filmed(THERE)


def check(cases, errors):
    counts = [local_edits.measure(case, errors, seed) for seed, case in enumerate(cases)]
    stale, references, came_back, area, kept, known = np.sum(counts, axis=0)
    assert stale == 0 < references
    assert came_back <= 0.005 * area and area > 0
    assert kept >= 0.9 * known


@pytest.mark.parametrize("errors", local_edits.CONDITIONS.values(), ids=local_edits.CONDITIONS)
def test_the_old_object_never_comes_back(cases, errors):
    assert {case.action for case in cases} == {"add", "remove", "recolour"}
    check(cases, errors)


@pytest.mark.parametrize("errors", local_edits.CONDITIONS.values(), ids=local_edits.CONDITIONS)
def test_nor_on_the_real_footage(real_data, errors):
    check(list(local_edits.recorded_cases(Footage.recorded(real_data / "rgbd" / "lounge"), range(1))), errors)


@pytest.mark.parametrize("geometry", [False, True])
def test_depth_goes_only_when_geometry_changed(world, geometry):
    index = world.edit(painted(world, box(world)), box(world), geometry=geometry).memory.index
    assert not index.rgb_valid[0] and index.rgb_valid[12] and index.rgb_valid[-1]
    assert index.depth_valid[0] != geometry


def test_a_touched_frame_still_serves_warping(world):
    edited = world.edit(painted(world, box(world)), box(world), geometry=False)
    seen = edited.render(AWAY)
    assert seen.known.mean() > 0.97
    assert is_magenta(seen.rgb[2]).sum() > 0.8 * box(world).sum()


def test_an_added_object_hides_what_was_behind_it(world):
    mask = box(world)
    edited = world.edit(painted(world, mask), mask, depth=np.where(mask, 1.0, world.memory.depth(-1)))
    assert edited.edits[-1].geometry
    seen = edited.render(script("a-5-0.03"))
    assert is_magenta(seen.rgb[-1]).sum() > 0.85 * mask.sum()
    assert np.median(seen.depth[-1][is_magenta(seen.rgb[-1])]) == pytest.approx(1, abs=0.02)


def test_a_second_edit_replaces_the_first_where_they_overlap(world):
    first = world.edit(painted(world, box(world)), box(world), geometry=False)
    first = first.move(script("left-5-2, right-5-2"), Preview())
    larger = box(world, 0.38, 0.38, 0.24)
    second = first.edit(painted(first, larger, (0, 255, 0)), larger, geometry=False)
    assert is_magenta(first.render(BACK).rgb).any()
    assert not is_magenta(second.render(BACK).rgb).any()


def test_a_local_edit_after_a_global_one(world):
    dark = ROOM.relight("night")
    world = world.edit(truth(world, BACK[0], dark)[0][0], scope="global")
    world = world.move(script("right-9-3, left-9-3"), SceneGenerator(dark))
    edited = world.edit(painted(world, box(world)), box(world), geometry=True)
    assert all(reference.modality == "depth" or reference.frame > 24 for reference in edited.retrieve(AWAY))
    assert not edited.memory.index.depth_valid[0]
    seen = edited.render(AWAY)
    assert (seen.depth[-1] > 0).mean() > 0.95 > 0.5 > seen.known[-1].mean()


def test_a_grade_carries_every_frame_into_the_new_light(world):
    graded = world.edit(night(world), scope="grade")
    expected = truth(world, AWAY)[0][-1] * (0.2, 0.25, 0.45)
    seen = graded.render(AWAY)
    assert seen.known[-1].mean() > 0.99 and np.abs(seen.rgb[-1] - expected).mean() < 2.5
    assert {reference.modality for reference in graded.retrieve(AWAY)} == {"rgb"}
    assert np.array_equal(graded.frame(3), world.frame(3))


def test_an_edit_that_changes_nothing_says_so(world):
    with pytest.warns(UserWarning, match="no change"):
        edited = world.edit(world.view)
    assert edited.edits[-1].scope == "none" and edited.memory.index.rgb_valid.all()


def test_a_small_removal_leaves_unrelated_views_of_real_footage_alone(real_data):
    back, area, kept = local_edits.removed_anywhere(Footage.recorded(real_data / "rgbd" / "lounge"), 1)
    assert back <= 0.005 * area and kept.mean() > 0.99 and kept.min() > 0.9


@pytest.mark.parametrize("seed", [4012, 4014])
def test_what_the_frame_cuts_off_goes_too(seed):
    (case,) = local_edits.scene_cases(range(seed, seed + 1))
    stale, _, came_back, area, kept, known = local_edits.measure(case, local_edits.Errors())
    assert stale == 0 and came_back <= 0.01 * area and kept > 0.9 * known


def test_references_are_repaired_and_show_the_edit(world):
    edited = world.edit(painted(world, box(world)), box(world), geometry=False).move(AWAY, Preview())
    back = script("right-13-6")
    shown = dict(zip(edited.retrieve(back, fill=True), edited.reference_pictures(back, fill=True), strict=True))
    repaired = [(ref, picture) for ref, picture in shown.items() if not edited.memory.index.rgb_valid[ref.frame]]
    assert repaired and all(ref.modality == "rgb" for ref in shown)
    assert any(is_magenta(picture).sum() > 0.7 * box(world).sum() for _, picture in repaired)
    assert all((picture != edited.frame(ref.frame)).any(axis=2).mean() < 0.15 for ref, picture in repaired)


def test_masks_of_earlier_frames_take_out_what_geometry_would_leave(world):
    elsewhere = box(world, 0.1, 0.1)
    images = [
        np.where(elsewhere[..., None] & (n == 12), np.uint8([255, 0, 255]), one) for n, one in enumerate(world.frames())
    ]
    world = World.from_footage(images, map(world.memory.depth, range(len(world))), world.path)
    edit = partial(world.edit, painted(world, box(world), (0, 90, 0)), box(world))
    assert is_magenta(edit().cut_to(12).view).any()
    assert not is_magenta(edit(earlier_masks={12: elsewhere}).cut_to(12).view).any()
    with pytest.raises(InputError, match="mask for frame 99"):
        edit(earlier_masks={99: elsewhere})


def test_a_segmenter_outlines_the_backpack_that_the_frame_cuts_off(real_data, segmenter):
    footage = Footage.recorded(real_data / "rgbd" / "lounge")
    world = World.from_footage(footage.images[24:31], footage.depths[24:31], footage.path[24:31]).cut_to(1)
    mask = np.zeros((240, 320), bool)
    mask[160:, 160:270] = world.view[160:, 160:270, 1] < 90
    mask = cv2.dilate(mask.view(np.uint8), np.ones((5, 5))).view(bool)
    edited = world.edit(painted(world, mask, (170, 150, 135)), mask, geometry=True, segmenter=segmenter)
    assert len(edited.memory.invalidations[0].trace.outlined)
    whole, left = (picture[76:176, 98:190, 1] < 50 for picture in (world.frame(3), edited.cut_to(3).view))
    assert left.sum() < 0.03 * whole.sum()


def test_a_global_edit_takes_its_own_depth(world):
    depth = np.where(box(world), 1.0, world.memory.depth(-1))
    edited = world.edit(night(world), scope="global", depth=depth)
    assert np.allclose(edited.memory.depth(-1), depth, rtol=0.01)
    assert np.median(edited.render(BACK).depth[-1][box(world, 0.66, 0.45, 0.05)]) == pytest.approx(1, abs=0.05)


def test_a_local_edit_on_a_preview_leaves_its_invented_depth_out_of_memory():
    preview = begin().move(script("left-5-12"), Preview())
    mask, invented = box(preview, 0.8), preview.memory.invented()
    edited = preview.edit(painted(preview, mask), mask).memory
    assert invented.mean() > 0.3 and edited.depth(-1)[mask].all()
    edited_view = edited.source(len(edited) - 1, edited.size)
    assert not edited_view.inverse_depth[invented & ~mask].any() and edited_view.valid[mask].all()

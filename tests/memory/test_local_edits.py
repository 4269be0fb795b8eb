import numpy as np
import pytest
from support.worlds import ROOM, box, filmed, is_magenta, night, painted, script, truth

from benchmarks import local_edits
from benchmarks.truth import Footage
from permavid import Preview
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
    assert errors.rotation or kept >= 0.9 * known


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


def test_a_barred_frame_still_serves_warping(world):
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
    assert {reference.modality for reference in edited.retrieve(AWAY)} == {"depth"}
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

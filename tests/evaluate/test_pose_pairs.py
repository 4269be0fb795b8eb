import numpy as np
import pytest
from support.posed_clips import OUT, THERE_AND_BACK, turning

from permavid import CameraPath
from permavid.evaluate.poses import Poses, Tolerance


def revisits(yaws, edits=(), **tolerance):
    return Poses(turning(yaws), Tolerance(**tolerance)).revisits(edits)


def test_the_way_back_pairs_with_the_way_out():
    assert revisits(THERE_AND_BACK) == [(20 - n, 20 + n) for n in range(1, 21)]


@pytest.mark.parametrize("yaws", [OUT, np.zeros(30), np.arange(60) * 0.05], ids=["one way", "at rest", "creeping"])
def test_one_visit_has_no_pairs(yaws):
    assert revisits(yaws) == []


def test_a_full_turn_comes_back_and_every_return_meets_the_first_visit():
    assert revisits(np.arange(9) * 90) == [(0, 4), (1, 5), (2, 6), (3, 7), (0, 8)]


def test_the_tolerance_decides_what_is_the_same_pose():
    assert revisits([0, 30, 1]) == [] and revisits([0, 30, 1], degrees=1.5) == [(0, 2)]


def test_another_place_or_lens_is_another_view():
    path = turning([0, 30, 0])
    moved, zoomed = path.camera_to_world.copy(), path.intrinsics.copy()
    moved[2, 0, 3] += 0.05
    zoomed[2, :2] *= 1.1
    for other in (CameraPath(moved, path.intrinsics), CameraPath(path.camera_to_world, zoomed)):
        assert Poses(other, Tolerance()).revisits([]) == []


def test_an_edit_separates_pairs_within_a_look_from_pairs_across_it():
    poses = Poses(turning([0, 30, 60, 30, 0, 30]), Tolerance())
    assert poses.revisits([2]) == [(3, 5)]
    assert poses.across([2]) == [(1, 3), (0, 4), (1, 5)]

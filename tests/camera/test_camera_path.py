import numpy as np
import pytest
from support.camera_files import wandering_path

from permavid import CameraPath, InputError
from permavid.limits import MAX_FRAMES

PATH = wandering_path()
STILL = np.tile(np.eye(4), (3, 1, 1))


def with_pose_1(matrix):
    return np.stack([np.eye(4), matrix])


@pytest.mark.parametrize(
    ("poses", "cause"),
    [
        (np.eye(4), r"shape \(N, 4, 4\), not \(4, 4\)"),
        ("poses.txt", "array of numbers"),
        (np.empty((0, 4, 4)), "has 0"),
        (np.broadcast_to(np.eye(4), (MAX_FRAMES + 1, 4, 4)), "has 100,001"),
        (with_pose_1(np.diag([1, np.nan, 1, 1])), "pose 1 holds NaN"),
        (with_pose_1(np.zeros((4, 4))), "pose 1 is singular"),
        (with_pose_1(np.diag([1, -1, 1, 1])), "pose 1 is mirrored"),
        (with_pose_1(np.diag([1, 2, 1, 1])), "pose 1 is stretched"),
        (with_pose_1(PATH.camera_to_world[0].T), "pose 1 .* transposed"),
    ],
)
def test_bad_poses_are_refused(poses, cause):
    with pytest.raises(InputError, match=cause):
        CameraPath(poses)


@pytest.mark.parametrize(
    ("lens", "cause"),
    [
        ((416, 416, 416, 240), "pixels"),
        ((0, 0.8, 0.5, 0.5), "positive"),
        ((np.inf, 0.8, 0.5, 0.5), "infinity"),
        (np.eye(3), "fx, fy, cx, cy"),
        (np.full((2, 4), 0.5), r"\(3, 4\)"),
    ],
)
def test_bad_lenses_are_refused(lens, cause):
    with pytest.raises(InputError, match=cause):
        CameraPath(STILL, lens)


def test_float32_poses_stay_as_they_are_and_rough_ones_become_rigid():
    rounded = PATH.camera_to_world.astype(np.float32)
    np.testing.assert_array_equal(CameraPath(rounded).camera_to_world, rounded)
    for rough in (PATH.camera_to_world.round(2), PATH.camera_to_world * (0.21, 0.21, 0.21, 1)):
        poses = CameraPath(rough).camera_to_world
        np.testing.assert_allclose(poses, PATH.camera_to_world, atol=0.01)
        np.testing.assert_allclose(np.linalg.det(poses), 1)


def test_a_path_cannot_be_changed_from_outside():
    poses = STILL.copy()
    path = CameraPath(poses)
    poses[0, 0, 3] = 5
    assert path.camera_to_world[0, 0, 3] == 0
    for part in (path, path[1:], path[[0, 2]], CameraPath.concatenate([path, path])):
        assert not part.has_lens
        assert not part.camera_to_world.flags.writeable
        assert not part.intrinsics.flags.writeable


def test_slices_share_memory():
    assert np.shares_memory(PATH[2:9].camera_to_world, PATH.camera_to_world)
    assert [len(PATH[2:9]), len(PATH[-1]), len(PATH[[1, 5]]), len(PATH[[]])] == [7, 1, 2, 0]


def test_resampling_keeps_the_route():
    fine = CameraPath.from_script("w-9-0.5, right-9-20")
    coarse = CameraPath.from_script("w-3-2, right-3-80")
    np.testing.assert_allclose(coarse.resampled(17).camera_to_world, fine.camera_to_world, atol=1e-12)
    np.testing.assert_allclose(fine.resampled(5).camera_to_world, coarse.camera_to_world, atol=1e-12)
    assert not coarse.resampled(17).has_lens


def test_resampling_follows_a_zoom_and_repeats_a_single_pose():
    zoom = CameraPath(STILL[:2], [(0.5, 0.5, 0.5, 0.5), (1.5, 1.5, 0.5, 0.5)])
    np.testing.assert_allclose(zoom.resampled(3).intrinsics[1], (1, 1, 0.5, 0.5))
    np.testing.assert_allclose(PATH[3].resampled(4).camera_to_world, PATH[[3] * 4].camera_to_world)


def test_scaling_keeps_the_start_and_the_turns():
    poses, scaled = PATH.camera_to_world, PATH.scaled(0.1).camera_to_world
    np.testing.assert_array_equal(scaled[0], poses[0])
    np.testing.assert_array_equal(scaled[:, :3, :3], poses[:, :3, :3])
    np.testing.assert_allclose(np.diff(scaled[:, :3, 3], axis=0), np.diff(poses[:, :3, 3], axis=0) / 10)


@pytest.mark.parametrize(
    "operation",
    [
        lambda: PATH.resampled(0),
        lambda: PATH.resampled(10**9),
        lambda: PATH.scaled(-1),
        lambda: PATH.scaled(np.nan),
        lambda: PATH[:0].starting_at(PATH),
    ],
)
def test_impossible_operations_are_refused(operation):
    with pytest.raises(InputError):
        operation()

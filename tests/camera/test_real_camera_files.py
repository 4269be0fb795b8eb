import numpy as np
import pytest

from permavid import CameraPath


@pytest.fixture
def cameras(real_data):
    return real_data / "cameras"


def test_every_file_loads(cameras):
    files = [file for file in cameras.rglob("*") if file.is_file()]
    assert files
    for file in files:
        rotations = CameraPath.load(file).camera_to_world[:, :3, :3]
        np.testing.assert_allclose(np.linalg.det(rotations), 1, atol=1e-4, err_msg=str(file))


@pytest.mark.parametrize(
    ("name", "poses", "lens"),
    [
        ("realestate10k/0bf152ef84195293.txt", 16, (0.4748, 0.8441, 0.5, 0.5)),
        ("realestate10k/Pan_Left.txt", 81, (0.5321, 0.946, 0.5, 0.5)),
        ("recammaster", 81, None),
        ("nerfstudio/camera_path.json", 96, (0.6031, 1.0723, 0.5, 0.5)),
        ("nerfstudio/transforms.json", 360, (1.3858, 1.7343, 0.5113, 0.4641)),
        ("nerfstudio/transforms_train.json", 100, (1.0938, 1.0938, 0.5, 0.5)),
        ("colmap/maupertuis", 4, (0.9628, 1.7123, 0.5, 0.5)),
        ("colmap/t265", 6, (0.3355, 0.3569, 0.5004, 0.4922)),
        ("tum", 3000, None),
        ("npy", 561, (0.5735, 0.9949, 0.5, 0.5)),
    ],
)
def test_every_pose_and_the_lens_are_read(cameras, name, poses, lens):
    path = CameraPath.load(cameras / name)
    assert (len(path), path.has_lens) == (poses, lens is not None)
    if lens:
        np.testing.assert_allclose(path.intrinsics[0], lens, atol=1e-4)


@pytest.mark.parametrize("name", ["camera_path.json", "transforms.json", "transforms_train.json"])
def test_cameras_round_an_object_face_it(cameras, name):
    poses = CameraPath.load(cameras / "nerfstudio" / name).camera_to_world
    to_origin = -poses[:, :3, 3] / np.linalg.norm(poses[:, :3, 3], axis=1, keepdims=True)
    assert ((poses[:, :3, 2] * to_origin).sum(axis=1) > 0.9).all()


@pytest.mark.parametrize(
    ("name", "camera", "column", "axis", "sign"),
    [
        ("recammaster", "cam01", 2, 0, 1),  # pan right
        ("recammaster", "cam03", 2, 1, -1),  # tilt up
        ("recammaster", "cam05", 3, 2, 1),  # move in
        ("recammaster", "cam07", 3, 1, -1),  # rise
        ("recammaster", "cam09", 3, 0, -1),  # arc left
        ("realestate10k/Pan_Left.txt", None, 3, 0, -1),
    ],
)
def test_named_moves_go_the_way_of_their_names(cameras, name, camera, column, axis, sign):
    path = CameraPath.load(cameras / name, camera=camera)
    assert 0.1 < sign * (path.world_to_camera[0] @ path.camera_to_world[-1])[axis, column] < 3

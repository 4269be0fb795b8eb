"""Files that leave something unsaid, and what settles it: a header, a name, an option or the footage."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import camera_files
from support.camera_files import LENS, SIZE, wandering_path
from support.truth import Footage

from permavid import CameraPath, InputError, World
from permavid.camera.footage import pair
from permavid.camera.formats.colmap import write_colmap
from permavid.scenes import make_scene
from permavid.scenes.generator import SceneGenerator

PATH = wandering_path()
OFF_CENTRE = np.array([[330.0, 0, 160], [0, 331, 113], [0, 0, 1]])


def w_first(poses):
    return np.hstack([poses[:, :3, 3], Rotation.from_matrix(poses[:, :3, :3].copy()).as_quat()[:, [3, 0, 1, 2]]])


def written(file, values, header=""):
    if file.suffix == ".npy":
        np.save(file, values)
    elif file.suffix == ".json":
        file.write_text(json.dumps(values, default=np.ndarray.tolist))
    else:
        np.savetxt(file, values, header=header, comments="", delimiter="," if file.suffix == ".csv" else " ")
    return file


C2W, W2C = PATH.camera_to_world, PATH.world_to_camera
TIMED = np.column_stack([np.arange(len(PATH)) / 10, w_first(C2W)])
ROS = ",".join(
    ["%time", *(f"field.pose.position.{a}" for a in "xyz"), *(f"field.pose.orientation.{a}" for a in "wxyz")]
)


@pytest.mark.parametrize(
    ("name", "values", "header", "options"),
    [
        (
            "a.csv",
            TIMED,
            "#timestamp, p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], q_RS_y [], q_RS_z []",
            {},
        ),
        ("a.csv", TIMED, ROS, {}),
        ("a.csv", TIMED[:, [0, 3, 2, 1, 4, 5, 6, 7]], "time,z,y,x,qw,qx,qy,qz\ns,m,m,m,-,-,-,-", {}),
        ("a.csv", TIMED, ",X (m),Y (m),Z (m),q0,q1,q2,q3", {}),
        ("a.txt", TIMED[:, [4, 5, 6, 7, 1, 2, 3]], "# Format: QW QX QY QZ TX TY TZ", {}),
        ("a.txt", TIMED, "# each line is a time, a position and a quaternion in wxyz order", {}),
        ("a.txt", w_first(W2C), "# world-to-camera\n# x y z qw qx qy qz", {}),
        ("traj_wxyz.txt", TIMED, "", {}),
        ("a.txt", TIMED, "", {"order": "wxyz"}),
        ("a.txt", C2W.reshape(-1, 16), "", {}),
        ("a.txt", C2W.reshape(-1, 4), "", {}),
        ("world2cam.txt", W2C[:, :3].reshape(-1, 12), "", {}),
        ("w2c.npy", W2C, "", {}),
        ("extrinsics.npy", W2C[None, :, :3], "", {}),
        ("w2c.npy", C2W, "", {"direction": "c2w"}),
        ("poses.npy", C2W * (1, -1, -1, 1), "", {"axes": "opengl"}),
        ("a.json", C2W, "", {}),
        ("w2c.json", W2C.reshape(-1, 16), "", {}),
        ("a.json", {"frames": [{"world_to_camera": pose} for pose in W2C]}, "", {}),
        ("a.json", {f"{i}.png": {"c2w": pose} for i, pose in enumerate(C2W)}, "", {}),
    ],
)
def test_a_header_a_name_or_an_option_says_what_the_numbers_mean(name, values, header, options, tmp_path):
    path = CameraPath.load(written(tmp_path / name, values, header), **options)
    np.testing.assert_allclose(path.camera_to_world, C2W, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"order": "wxyz"}, "one way only"), ({"direction": "up"}, "c2w, w2c"), ({"sensor": (36, 24)}, "for a .chan")],
)
def test_an_option_that_cannot_apply_is_refused(options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        CameraPath.load(camera_files.kitti(tmp_path, PATH), **options)


def test_eurocs_poses_are_moved_from_the_drone_to_its_camera(tmp_path):
    mount, folders = wandering_path(1, 5).camera_to_world[0], ("state_groundtruth_estimate0", "cam0")
    for name in folders:
        (tmp_path / "mav0" / name).mkdir(parents=True)
    camera_files.euroc(tmp_path / "mav0" / folders[0], CameraPath(C2W @ np.linalg.inv(mount)))
    sensor = f"%YAML:1.0\nT_BS:\n  data: {mount.ravel().tolist()}\nresolution: [640, 480]\n"
    (tmp_path / "mav0/cam0/sensor.yaml").write_text(sensor + "intrinsics: [384, 384, 319.5, 239.5] #fu, fv, cu, cv")
    path = CameraPath.load(tmp_path)
    np.testing.assert_allclose(path.camera_to_world, C2W, atol=1e-9)
    np.testing.assert_allclose(path.intrinsics[0], LENS)


@pytest.mark.parametrize(
    ("fields", "per_frame", "pixels"),
    [
        ({"w": 320, "h": 240}, {"K": OFF_CENTRE}, (330, 331, 160, 113)),
        ({}, {"K": OFF_CENTRE}, (330, 331, 160, 113)),
        ({"fl_x": 660, "fl_y": 662, "cx": 326, "cy": 226}, {}, (330, 331, 163, 113)),
        ({"fl_x": 330, "cx": 90, "cy": 120}, {}, (330, 330, 90, 120)),
        ({"fl_x": 330}, {}, (330, 330, 160, 120)),
        ({"fl_x": 100, "w": 320, "h": 240}, {"fl_x": 330, "w": None}, (330, 330, 160, 120)),
        ({"focal_length": 35, "w": 320, "h": 240, "camera_angle_x": 2 * np.arctan(0.5)}, {}, (320, 320, 160, 120)),
        ({"camera_angle_x": 2 * np.arctan(160 / 330)}, {}, (330, 330, 160, 120)),
    ],
)
def test_the_footage_gives_the_size_that_a_lens_lacks(fields, per_frame, pixels, tmp_path):
    frames = [{"transform_matrix": pose, **per_frame} for pose in C2W]
    path = CameraPath.load(written(tmp_path / "transforms.json", {**fields, "frames": frames}))
    world = World.from_footage(np.zeros((2, 240, 320, 3), np.uint8), None, path[:2].scaled(2), size=(64, 48))
    np.testing.assert_allclose(world.path.intrinsics[0] * (320, 240, 320, 240), pixels)


def test_an_off_centre_principal_point_leaves_the_focal_length_alone(tmp_path):
    np.save(tmp_path / "intrinsics.npy", OFF_CENTRE)
    path = CameraPath.load(written(tmp_path / "w2c.npy", W2C)).for_picture((320, 240))
    np.testing.assert_allclose(path.intrinsics[0] * (320, 240, 320, 240), (330, 331, 160, 113))


def test_frames_are_paired_by_name(tmp_path, caplog):
    path = CameraPath.load(camera_files.colmap(tmp_path, PATH))
    files = [Path("frames", name) for name in ("My Shot 2.PNG", "blurred.png", "my shot 10.png")]
    kept, paired = pair(path, 3, files)
    assert kept == [0, 2] and "blurred.png" in caplog.text
    np.testing.assert_allclose(paired.camera_to_world, C2W[[2, 10]], atol=1e-9)
    with pytest.raises(InputError, match="1 frames, but the camera file has 12 poses. It names .*my shot 0.jpg"):
        pair(path, 1, files[1:2])
    assert pair(path, 12, [Path(f"{i}.png") for i in range(12)])[0] == list(range(12))


def test_a_rigs_frames_are_told_apart_by_their_folder(tmp_path):
    write_colmap(tmp_path, PATH[:4], ["left/1.png", "left/2.png", "right\\1.png", "right\\2.png"], SIZE)
    paired = pair(CameraPath.load(tmp_path), 2, [Path("right/1.png"), Path("right/2.png")])[1]
    np.testing.assert_allclose(paired.camera_to_world, C2W[2:4], atol=1e-9)


def test_frames_that_are_named_by_time_get_the_pose_of_that_time(tmp_path):
    path = CameraPath.load(camera_files.tum(tmp_path, PATH))
    kept, paired = pair(path, 3, [Path(f"{1305031098.5 + seconds:.6f}.png") for seconds in (-3, 2, 4.5)])
    assert kept == [1, 2]
    np.testing.assert_allclose(paired.camera_to_world[:, :3, 3], [C2W[2, :3, 3], C2W[4:6, :3, 3].mean(axis=0)])


MISREAD = {
    "right.txt": lambda path: path.camera_to_world[:, :3].reshape(-1, 12),
    "scalar.txt": lambda path: w_first(path.camera_to_world),
    "inverse.npy": lambda path: path.world_to_camera,
    "blender.json": lambda path: path.camera_to_world * (1, -1, -1, 1),
}


def assert_settled(images, depths, path, file):
    loaded = CameraPath.load(written(file, MISREAD[file.name](path)))
    world = World.from_footage(images, depths, loaded, intrinsics=path.intrinsics[0], camera_scale=1)
    np.testing.assert_allclose(world.path.camera_to_world, path.camera_to_world, atol=1e-5)


@pytest.fixture(scope="module")
def filmed():
    scene = make_scene(1, "room")
    path = SceneGenerator(scene).locate(CameraPath.from_script("forward 0.4 and turn left 20", 5).fitted(1.6))
    return *scene.render(path, (192, 120)), path


@pytest.mark.parametrize("name", MISREAD)
def test_footage_settles_what_a_file_leaves_open(filmed, name, tmp_path):
    assert_settled(*filmed, tmp_path / name)


def test_real_footage_settles_the_order_of_a_quaternion(real_data, tmp_path):
    footage = Footage.recorded(real_data / "rgbd" / "lounge")
    assert_settled(footage.images[:8], footage.depths[:8], footage.path[:8], tmp_path / "scalar.txt")


@pytest.mark.parametrize("kind", ["binary", "text"])
def test_colmap_opens_our_model_and_we_open_its(kind, tmp_path):
    pycolmap = pytest.importorskip("pycolmap")
    path = CameraPath(C2W, np.linspace(LENS, (0.9, 1.2, 0.4, 0.55), len(PATH)))
    write_colmap(
        tmp_path / "ours", path, [f"{i}.png" for i in range(len(path))], SIZE, np.eye(3), np.eye(3, dtype="u1")
    )
    model = pycolmap.Reconstruction()
    getattr(model, f"read_{kind}")(tmp_path / "ours")
    image, point = model.find_image_with_name("5.png"), (C2W[5] @ (0.1, 0.2, 1, 1))[:3]
    fx, fy, cx, cy = path.intrinsics[5]
    np.testing.assert_allclose(image.project_point(point), ((0.1 * fx + cx) * SIZE[0], (0.2 * fy + cy) * SIZE[1]))
    assert (model.points3D[2].xyz.tolist(), model.points3D[2].color.tolist()) == ([0, 1, 0], [0, 1, 0])
    getattr(model, f"write_{kind}")(tmp_path)
    again = CameraPath.load(tmp_path)
    np.testing.assert_allclose(again.camera_to_world, C2W, atol=1e-9)
    np.testing.assert_allclose(again.intrinsics, path.intrinsics)

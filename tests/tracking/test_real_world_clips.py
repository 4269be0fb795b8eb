"""What users' clips bring: depth that disagrees with itself, fixed cameras, zooms, lettering, bars and fades."""

import cv2
import numpy as np
import pytest
from support.corridor import Corridor
from support.flaws import LikeVace, Relative, as_kept_by_vace, as_predicted
from support.measures.geometry import fit_of
from support.truth import pose_errors
from support.worlds import script

from permavid import CameraPath, World
from permavid.camera.lens import lens_for
from permavid.media.depth_kinds import Unscaled
from permavid.media.depth_maps import DepthMaps, read_depth
from permavid.media.video import read_frames
from permavid.scenes.generator import SceneGenerator

SIZE, HALL = (256, 144), Corridor()
LENS = lens_for(60, SIZE)


def filmed(text, zoom=1.0):
    poses = script(text).camera_to_world
    path = CameraPath(poses, LENS * zoom ** np.outer(np.linspace(0, 1, len(poses)), (1, 1, 0, 0)))
    return *HALL.render(path, SIZE), path


@pytest.fixture(scope="module")
def clip():
    return filmed("strafe right 0.7 and forward 0.5 and turn left 14 for 13 frames")


def started(clip):
    return World.from_image(clip[0][0], clip[1][0], intrinsics=LENS)


def worst_degrees(world, true):
    poses = world.path.camera_to_world
    return pose_errors(np.linalg.solve(poses[0], poses), true.camera_to_world)[0].max()


def wrongness(depths, true):
    """The share by which a tenth of the depth is off or more, after one scale for the whole clip."""
    logs = np.log(np.array(depths, np.float32) / true)
    return np.quantile(np.abs(logs - np.median(logs)), 0.9)


def stored_depth(world):
    return [np.asarray(world.memory.depth(frame), np.float32) for frame in range(len(world))]


@pytest.mark.parametrize("posed", [False, True], ids=["measured poses", "given poses"])
def test_predicted_depth_is_brought_nearer_the_truth(clip, posed):
    rng = np.random.default_rng(0)
    predicted = [as_predicted(depth, rng).view(Unscaled) for depth in clip[1]]
    world = World.from_footage(clip[0], predicted, clip[2] if posed else None)
    assert wrongness(stored_depth(world), clip[1]) < 0.6 * wrongness(predicted, clip[1])
    assert np.array_equal(world.path.intrinsics[:, 2:], np.full((13, 2), 0.5))


def test_a_chunks_predicted_depth_is_brought_nearer_the_truth(clip):
    model, start = Relative(SceneGenerator(HALL), degraded=True), started(clip)
    corrected, raw = (start.move(clip[2], model, predictor=model, measure_poses=one) for one in (True, False))
    assert wrongness(stored_depth(corrected), clip[1]) < 0.7 * wrongness(stored_depth(raw), clip[1])


def test_a_real_networks_depth_comes_to_fit_the_parallax(real_data):
    folder = real_data / "predicted" / "tower"
    images = np.stack(list(read_frames(folder / "video.mp4", range(0, 40, 3))))
    world = World.from_footage(images, DepthMaps.open(folder / "depthcrafter.mp4").read(range(0, 40, 3)))
    assert np.median(fit_of(images, stored_depth(world), world.path).pixels) < 1.8  # As it comes, 3.5 pixels.


def test_the_parallax_turns_depth_that_was_taken_inside_out(clip):
    world = World.from_footage(clip[0], [(10 / depth).view(Unscaled) for depth in clip[1]])
    logs = np.log(stored_depth(world) / clip[1])
    assert np.median(np.abs(logs - np.median(logs))) < 0.05


def test_a_fixed_camera_stands_still_behind_robot_arms_which_are_marked(real_data):
    folder, frames = real_data / "predicted" / "robot", range(10, 30)
    images = np.stack(list(read_frames(folder / "video.mp4", frames)))
    world = World.from_footage(images, DepthMaps.open(folder / "depth-anything.mp4").read(frames))
    assert (world.path.camera_to_world == world.path.camera_to_world[0]).all()
    assert world.moving(10)[210:240, 300:350].mean() > 0.75 and not world.moving(10)[:220, :110].any()


def test_a_zoom_is_no_step_forward():
    world = World.from_footage(*filmed("turn left 8 for 13 frames", zoom=1.4)[:2])
    assert world.path.intrinsics[-1, 0] / world.path.intrinsics[0, 0] == pytest.approx(1.4, rel=0.03)
    assert np.abs(world.path.camera_to_world[:, :3, 3]).max() < 0.1


def test_lettering_and_bars_stay_in_the_video_and_out_of_tracking_and_memory(clip):
    images = clip[0].copy()
    images[:, :12] = images[:, -12:] = 0
    for image in images:
        cv2.putText(image, "Words at the foot", (40, 124), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 2)
    world, laid_over = World.from_footage(images, clip[1]), (images[0] != clip[0][0]).any(axis=2)
    assert worst_degrees(world, clip[2]) < 0.5 and np.array_equal(world.frame(2), images[2])
    assert world.moving(2)[laid_over].mean() > 0.97 and not world.moving(2)[20:95].any()


def test_a_black_lead_in_and_a_fade_are_accepted(clip):
    gains = np.array([0, 0, 0, 0.2, 0.4, 0.7, *[1] * 7])[:, None, None, None]
    world = World.from_footage((clip[0] * gains).astype(np.uint8), clip[1])
    found, true = (np.linalg.solve(*path.camera_to_world[[3, -1]]) for path in (world.path, clip[2]))
    assert pose_errors(found, true)[0] < 0.5 and world.moving(1).all()


@pytest.mark.parametrize("unit", [0.02, 4])
def test_a_scene_of_any_size_is_read_and_tracked(clip, unit, tmp_path):
    np.save(tmp_path / "depth.npy", clip[1][0] * unit)
    assert np.allclose(read_depth(tmp_path / "depth.npy"), clip[1][0] * unit)
    assert worst_degrees(World.from_footage(clip[0][::2], clip[1][::2] * unit), clip[2][::2]) < 0.5


def test_a_clips_depth_goes_by_its_shapes_where_one_map_would_be_refused(clip, tmp_path):
    np.save(tmp_path / "maps.npy", 6 / clip[1])
    assert np.corrcoef(DepthMaps.open(tmp_path / "maps.npy")[0].ravel(), clip[1][0].ravel())[0, 1] > 0.9


def test_the_stand_in_for_vace_is_as_flawed_as_the_real_one_and_is_still_followed(clip):
    squares = (as_kept_by_vace(clip[0], np.random.default_rng(0)).astype(float) - clip[0]) ** 2
    assert 29 < 10 * np.log10(255**2 / squares.mean()) < 36
    world = started(clip).move(clip[2], LikeVace(SceneGenerator(HALL)))
    assert worst_degrees(world, clip[2]) < 0.5 and abs(world.view.mean() - clip[0][-1].mean()) < 3

"""Clips, photos and panoramas, with or without their poses, unit and lens."""

import json

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image
from support.corridor import Corridor
from support.truth import Footage, path_error, pose_errors, surface
from support.worlds import ROOM, begin, script

from permavid import CameraPath, InputError, Preview, World
from permavid.camera.lens import field_of_view, lens_for
from permavid.cli import main
from permavid.generation.wan import PermaVid
from permavid.geometry.projection import invert
from permavid.inspector import summary
from permavid.media.images import write_image
from permavid.media.video import write_video
from permavid.story import tell
from permavid.world.panorama import is_panorama

SIZE, HALL = (256, 144), Corridor()
LENS = lens_for(55, SIZE)


def filmed(text, scene=HALL, lens=LENS, skip=0):
    path = CameraPath(script(text).starting_at(scene.start).camera_to_world[skip:], lens)
    return *scene.render(path, SIZE), path


def relative(path):
    return np.linalg.solve(path.camera_to_world[0], path.camera_to_world)


def degrees_wide(world):
    return field_of_view(world.path.intrinsics[-1, 0])


@pytest.fixture(scope="module")
def clip():
    return filmed("forward 1.2 and turn left 35 for 21 frames")


def test_a_clip_gives_its_poses_and_its_lens(clip):
    world = World.from_footage(*clip[:2])
    degrees, metres = pose_errors(relative(world.path), relative(clip[2]))
    assert degrees.max() < 0.5 and metres.max() < 0.03 and degrees_wide(world) == pytest.approx(55, abs=1)
    assert "measured from the clip" in summary(world)["start"]["lens"]


def test_the_real_walk_without_poses_or_lens(real_data):
    footage = Footage.recorded(real_data / "rgbd" / "lounge-walk")
    path = World.from_footage(footage.images, footage.depths).path
    assert path_error(path.camera_to_world[:, :3, 3], footage.path.camera_to_world[:, :3, 3]) < 0.05
    assert path.intrinsics[0, 0] == pytest.approx(footage.path.intrinsics[0, 0], rel=0.03)


class InverseDepth:
    metric = False

    def __init__(self, images, depths):
        self.known = {image.tobytes(): depth for image, depth in zip(images, depths, strict=True)}

    def predict(self, frames):
        return 7 * invert(np.stack([self.known[frame.tobytes()] for frame in frames]))


def test_a_depth_model_serves_in_place_of_a_sensor(clip):
    world = World.from_footage(clip[0], predictor=InverseDepth(*clip[:2]))
    assert pose_errors(relative(world.path), relative(clip[2]))[0].max() < 0.5


def test_a_handful_of_photos_each_overlapping_some_earlier_one():
    images, depths, path = filmed("strafe right 0.5 and turn left 75 for 6 frames")
    order = [1, 2, 3, 0, 4, 5]
    world = World.from_footage(images[order], depths[order])
    degrees, metres = pose_errors(relative(world.path), relative(path[order]))
    assert degrees.max() < 1.5 and metres.max() < 0.08


@pytest.mark.parametrize(("kept", "message"), [(2, "Frame 2 shares too little"), (21, "cut at frame 21")])
def test_a_cut_or_a_stray_photo_is_named(clip, kept, message):
    elsewhere = filmed("turn left 20 for 9 frames", ROOM)
    with pytest.raises(InputError, match=message):
        World.from_footage(*(np.concatenate([clip[part][:kept], elsewhere[part][:kept]]) for part in (0, 1)))


@pytest.mark.parametrize("unit", [0.05, 1, 3.7])
def test_poses_in_another_unit_are_fitted_to_the_depth(clip, unit):
    world = World.from_footage(*clip[:2], clip[2].scaled(unit))
    assert np.abs(world.path.camera_to_world - clip[2].camera_to_world).max() <= (0.02 if unit != 1 else 0)
    assert summary(world)["start"].get("camera_scale", 1) == pytest.approx(1 / unit, rel=0.02)


def test_a_given_scale_is_obeyed_and_relative_depth_follows_the_poses(clip):
    assert np.allclose(
        World.from_footage(*clip, camera_scale=2).path.camera_to_world, clip[2].scaled(2).camera_to_world
    )
    world = World.from_footage(clip[0], None, clip[2], predictor=InverseDepth(*clip[:2]))
    assert np.array_equal(world.path.camera_to_world, clip[2].camera_to_world)
    assert np.median(world.memory.depth(9) / clip[1][9]) == pytest.approx(1, abs=0.03)


def test_poses_without_a_lens_get_the_clips(clip):
    assert degrees_wide(World.from_footage(*clip[:2], CameraPath(clip[2].camera_to_world))) == pytest.approx(55, abs=1)


@pytest.mark.parametrize("given", [False, True], ids=["measured poses", "given poses"])
@pytest.mark.parametrize("motion", ["forward 1", "forward 0.5 and turn left 40"])
def test_moves_are_level_after_footage_that_looks_steeply_down(motion, given):
    images, depths, path = filmed(f"tilt down 60 for 2 frames, {motion} for 17 frames", skip=1)
    world = World.from_footage(images, depths, path if given else None, intrinsics=LENS)
    *_, world = tell(world, "forward 2 for 3 frames, turn left 60 for 3 frames", Preview())
    last, end = path.camera_to_world[0] @ relative(world.path)[[16, -1]]  # In the corridor, whose y axis points down.
    assert abs(end[1, 3] - last[1, 3]) < 0.08 and abs(np.degrees(np.arcsin(end[1, 0]))) < 2


@pytest.mark.parametrize(("orientation", "degrees"), [(1, 38.2), (6, 29.1)])
def test_exif_gives_the_lens(tmp_path, capsys, orientation, degrees):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 50
    Image.fromarray(begin(size=(128, 96)).view).save(tmp_path / "photo.jpg", exif=exif)
    assert degrees_wide(World.from_image(Image.open(tmp_path / "photo.jpg"))) == pytest.approx(degrees, abs=0.1)
    options = ["--depth-model", "none", "--out", str(tmp_path / "world"), "--json"]
    assert main(["start", str(tmp_path / "photo.jpg"), *options]) == 0
    assert json.loads(capsys.readouterr().out)["start"]["lens"] == f"{degrees:.0f}° wide, from the photo's EXIF data"


def test_a_depth_model_may_tell_the_lens():
    start = begin()
    model = InverseDepth([start.view], [start.memory.depth(0)])
    model.field_of_view = lambda image: 50
    assert degrees_wide(World.from_image(start.view, predictor=model)) == pytest.approx(50)


def test_the_permavid_generator_gets_the_lens_that_its_weights_know_and_the_same_shift():
    class Backbone:
        has_camera = True

        def encode(self, clip):
            return clip.new_zeros(1, 16, clip.shape[2] // 4 + 1, clip.shape[3] // 8, clip.shape[4] // 8)

    usual, narrow = begin(), begin(intrinsics=lens_for(38, (128, 80)))
    told = (
        PermaVid(Backbone()).condition(request := narrow.request(script("turn left 4 and forward 1 for 5 frames"))).path
    )
    assert np.allclose(told.intrinsics, usual.path.intrinsics[0], rtol=1e-3)
    shifts = [path.intrinsics[0, 0] * path.camera_to_world[-1, 0, 2] for path in (told, request.path)]
    assert shifts[0] == pytest.approx(shifts[1], rel=0.02) and told.camera_to_world[-1, 2, 3] == pytest.approx(
        1, abs=0.02
    )


@pytest.fixture(scope="module")
def panorama():
    """Made from six views of the corridor, and sharing no code with the way back."""
    longitude, latitude = np.meshgrid(
        np.linspace(-np.pi, np.pi, 1025)[:-1] + np.pi / 1024, (np.arange(512) - 255.5) * np.pi / 512
    )
    rays = np.dstack([np.cos(latitude) * np.sin(longitude), np.sin(latitude), np.cos(latitude) * np.cos(longitude)])
    image, distance = np.zeros((512, 1024, 3), np.uint8), np.zeros((512, 1024), np.float32)
    for turn in ("left-2-0", "left-2-90", "left-2-180", "right-2-90", "up-2-90", "down-2-90"):
        view = CameraPath(script(turn).camera_to_world[1:], (0.45, 0.45, 0.5, 0.5))
        x, y, z = (rays @ view.camera_to_world[0, :3, :3]).transpose(2, 0, 1)
        places = (np.dstack([x, y]) / np.maximum(z, 1e-3)[..., None] * 0.45 * 320 + 159.5).astype(np.float32)
        picture, depth = (cv2.remap(maps[0], places, None, cv2.INTER_LINEAR) for maps in HALL.render(view, (320, 320)))
        face = z >= np.maximum(abs(x), abs(y))
        image[face], distance[face] = picture[face], depth[face] / z[face]
    return image, distance


def test_a_panorama_is_remembered_all_around(panorama):
    world = World.from_image(*panorama, size=SIZE)
    assert np.allclose(world.path.camera_to_world[-1], np.eye(4))
    path = script(
        "turn left 170 and strafe right 0.2 for 3 frames, tilt up 80 for 3 frames, tilt down 160 for 3 frames"
    )
    seen, (images, depths) = world.render(path), HALL.render(path.starting_at(world.path), SIZE)
    assert seen.known.mean() > 0.97 and np.abs(seen.rgb.astype(int) - images)[seen.known].mean() < 9
    assert np.median(np.abs(seen.depth / depths - 1)) < 0.01
    assert len(World.from_image(panorama[0], projection="flat")) == 1


def test_a_panoramas_predicted_views_come_to_one_scale(panorama):
    true = World.from_image(*panorama, size=SIZE)
    model = InverseDepth(
        map(true.frame, frames := range(len(true))), [true.memory.depth(n) * (1 + n % 3) for n in frames]
    )
    world = World.from_image(panorama[0], size=SIZE, predictor=model)
    scales = [np.median(world.memory.depth(frame) / true.memory.depth(frame)) for frame in range(len(true))]
    assert max(scales) / min(scales) < 1.06


def test_a_wide_photo_is_no_panorama(panorama):
    assert is_panorama(panorama[0])
    for scene, turn in ((HALL, "hold"), (HALL, "turn left 70"), (ROOM, "hold")):
        assert not is_panorama(scene.render(script(turn).starting_at(scene.start)[-1], (640, 320))[0][0])


def test_the_main_job_runs_from_a_clip_and_tracks_it_once(clip, tmp_path, capsys, monkeypatch):
    write_video(tmp_path / "clip.mp4", clip[0], 30)
    for number, depth in enumerate(clip[1]):
        write_image(tmp_path / "depth" / f"{number}.png", (depth * 1000).astype(np.uint16))
    command = [
        "generate",
        str(tmp_path / "clip.mp4"),
        "--depth",
        str(tmp_path / "depth"),
        "--size",
        "192x112",
        "--json",
    ]
    command += ["--generator", "preview", "--out", str(tmp_path / "out"), "--script"]
    assert main([*command, "go back to frame 3 for 5 frames"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["frames"], report["size"], report["fps"]) == (25, [192, 112], 30)
    world = World.load(tmp_path / "out")
    assert np.abs(world.view.astype(int) - world.frame(3)).mean() < 4
    assert np.ptp(surface(world.memory.depth(0), world.path[0])[:, 1]) == pytest.approx(3, abs=0.25)
    monkeypatch.setattr("permavid.world.posing.track_footage", None)
    assert main([*command, "go back to frame 5 for 5 frames"]) == 0

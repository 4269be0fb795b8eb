"""Passes and frame rates, against what the scene really shows."""

import av
import numpy as np
import OpenEXR
import pytest
from support.corridor import Corridor
from support.worlds import begin, box, filmed, is_magenta, night, painted, script

from permavid import InputError, Preview, World
from permavid.media.depth_maps import DepthMaps
from permavid.media.images import read_image, read_mask
from permavid.media.video import frame_rate, read_frames, write_video
from permavid.world.delivery import Shot, export_passes
from permavid.world.export import export_points, export_splat_folder
from permavid.world.passes import Passes


def overlap(one, other):
    return (one & other).sum() / (one | other).sum()


@pytest.fixture(scope="module")
def edited():
    """A patch is painted on at frame 4, and the camera goes on."""
    world = filmed("strafe right 0.2 for 5 frames")
    world = world.edit(painted(world, box(world, side=0.25)), box(world, side=0.25), geometry=False)
    return world.move(script("strafe left 0.4 and turn right 15 for 5 frames"), Preview())


def test_what_the_photo_never_showed_is_generated_on_every_visit():
    world = filmed("turn left 45 for 3 frames, turn left 45 for 3 frames, turn right 90 for 5 frames")
    mattes = np.stack(list(Passes(world.memory).generated(range(len(world)))))
    assert not mattes[0].any() and mattes[4].mean() > 0.97 and mattes[8].mean() < 0.02
    for matte in mattes[[2, 6]]:  # A lens of 90° that has turned by 45° has the old edge in its middle.
        assert matte[:, :60].all() and not matte[24:56, 72:].any()
    assert next(Passes(world.edit(night(world), scope="global").memory).generated([8])).all()


def test_the_matte_of_an_edit_follows_it_and_outlasts_a_replay(edited):
    mattes = list(Passes(edited.memory).edits(range(9)))
    assert not np.any(mattes[:4]) and np.array_equal(mattes[4], edited.edits[0].mask)
    assert min(overlap(mattes[frame], is_magenta(edited.frame(frame))) for frame in range(5, 9)) > 0.8
    again = Passes((replayed := edited.replay(Preview())).memory)
    patch = is_magenta(replayed.frame(0))
    for matte in (next(again.edits([0])), next(again.generated([0]))):
        assert patch.any() and matte[patch].all() and matte.mean() < 0.3


def test_passes_hold_the_worlds_own_values(edited, tmp_path):
    for format in ("exr", "png"):
        export_passes(edited, tmp_path / format, format, shot=Shot.of(edited, 3, 5))
        assert sorted(file.stem for file in (tmp_path / format / "rgb").iterdir()) == ["000003", "000004", "000005"]
        depth = edited.memory.depth(4).clip(max=65.535 if format == "png" else None)
        np.testing.assert_allclose(DepthMaps.open(tmp_path / format)[1], depth, atol=1e-3)
    assert np.array_equal(read_image(tmp_path / "png/rgb/000004.png"), edited.frame(4))
    assert np.array_equal(read_mask(tmp_path / "png/edits/000004.png"), edited.edits[0].mask)
    light, matte = (OpenEXR.File(str(tmp_path / "exr" / name / "000004.exr")) for name in ("rgb", "edits"))
    np.testing.assert_allclose(light.channels()["RGB"].pixels, (edited.frame(4) / 255) ** 2.2, atol=0.012)
    assert np.array_equal(matte.channels()["Y"].pixels, edited.edits[0].mask)


def test_the_moving_pass_is_the_worlds_mask():
    mask = box(begin())
    assert np.array_equal(next(Passes(begin(moving=mask).memory).moving([0])), mask)


def test_a_new_frame_rate_makes_the_frames_between():
    path = script("forward 0.5 and turn left 12 for 9 frames")
    world = World.from_footage(*Corridor().render(path, (192, 112)), path, camera_scale=1)
    shot = Shot.of(world, fps=24, keep_duration=True)
    made, true = np.array(list(shot.pictures(world.frame)), int), Corridor().render(path.at(shot.times), world.size)[0]
    held = np.array([world.frame(round(time)) for time in shot.times], int)
    assert len(made) == 14 and np.abs(made - true).mean() < 0.7 * np.abs(held - true).mean()
    cut = world.cut_to(0).move(script("turn left 5 for 5 frames"), Preview())
    assert np.array_equal(list(Shot.of(cut, fps=24, keep_duration=True).pictures(cut.frame))[13], cut.frame(9))
    halved = Shot.of(world, fps=8, keep_duration=True)
    assert np.array_equal(list(halved.pictures(world.frame)), list(world.frames())[:8:2])


def test_prores_keeps_colour_and_an_editors_frame_rate(edited, tmp_path):
    write_video(file := tmp_path / "a.mov", edited.frames(), 23.976, prores=True)
    with av.open(str(file)) as video:
        assert (video.streams.video[0].codec_context.codec_tag, frame_rate(file)) == ("apch", 24000 / 1001)
    assert np.abs(np.stack(list(read_frames(file))).astype(int) - list(edited.frames())).mean() < 2


def test_no_points_are_no_success(tmp_path):
    world = World.from_image(begin().view)
    for export in (export_points, export_splat_folder):
        with pytest.raises(InputError, match="no points"):
            export(world, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_colmap_cloud_has_the_normals_that_splat_trainers_read(tmp_path):
    export_splat_folder(begin(), tmp_path, "colmap")
    header, body = (tmp_path / "sparse/0/points3D.ply").read_bytes().split(b"end_header\n", 1)
    assert b"float nx" in header and f"vertex {len(body) / 27:.0f}\n".encode() in header


def test_a_splat_after_a_preview_and_a_local_edit_shows_the_edit(tmp_path):
    world = begin().move(script("left-5-4"), Preview())
    assert export_splat_folder(world.edit(painted(world, box(world)), box(world)), tmp_path) == 1
    assert is_magenta(read_image(tmp_path / "images" / "000000.png")).mean() > 0.01

"""The user's clip goes in, and comes back with its own size, pixels, times, tags, timecode and sound."""

import gc
import logging
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from support.clips import luma_of, sound_of, times_of, write_master
from support.worlds import ROOM, is_magenta, night, script

from permavid import CameraPath, InputError, Preview, World
from permavid.camera.lens import lens_for
from permavid.media.encoding import later_timecode
from permavid.media.filtergraphs import PixelFormat, to_rgb
from permavid.media.images import resize, write_image
from permavid.media.playback import Player
from permavid.media.video import count_frames, read_frames, read_masks, write_video
from permavid.memory.full_size import full_picture
from permavid.store.layers import Layer, layer_arrays
from permavid.store.segment import Segment
from permavid.world.delivery import Shot
from permavid.world.footage import FootageFiles

FULL, WORKING = (320, 192), (80, 48)
PATH = script("strafe right 0.2 for 9 frames").starting_at(ROOM.start)
PATH = CameraPath(PATH.camera_to_world, lens_for(70, FULL))
BT709 = dict.fromkeys(("colorspace", "color_primaries", "color_trc", "color_range"), 1)
HLG = {"colorspace": 9, "color_primaries": 9, "color_trc": 18, "color_range": 1}


@pytest.fixture(scope="module")
def filmed():
    return ROOM.render(PATH, FULL)


def started(file, filmed, size=WORKING):
    return World.from_footage(file, filmed[1], PATH, size=size, camera_scale=1)


@pytest.fixture(scope="module")
def master(filmed, tmp_path_factory):
    return write_master(tmp_path_factory.mktemp("clip") / "a.mov", filmed[0], timecode="01:00:59:22", **BT709)


@pytest.fixture(scope="module")
def world(master, filmed):
    return started(master, filmed)


def with_poster(world):
    """A world whose every frame has a layer of fine stripes, as a replay leaves it."""
    rgba = np.full((40, 60, 4), 255, np.uint8)
    rgba[:, ::2, :3] = 40
    (record,) = world.memory.records
    segment = record.segments[0].with_arrays(layer_arrays([Layer(100, 50, rgba)] * len(world)), None)
    return world.with_history((replace(record, segments=(segment,)),))


def described(file):
    with av.open(str(file)) as video:
        stream = video.streams.video[0]
        codec = stream.codec_context
        tags = codec.colorspace, codec.color_primaries, codec.color_trc, codec.color_range
        return codec.name, codec.width, codec.height, codec.pix_fmt, tags, stream.metadata.get("timecode")


def test_a_master_comes_back_with_its_poster_and_nothing_else_changed(master, filmed, tmp_path):
    (own := tmp_path / "own.mov").write_bytes(master.read_bytes())
    with_poster(started(own, filmed)).save(tmp_path / "world")
    own.write_bytes(b"The user has since written over the clip.")
    Shot.of(World.load(tmp_path / "world")).write_video(out := tmp_path / "out.mov")
    assert described(out) == described(master) and times_of(out) == times_of(master)
    assert np.array_equal(sound_of(out), sound_of(master))
    levels, untouched = luma_of(out), np.ones(FULL[::-1], bool)
    untouched[48:96, 96:160] = False
    assert np.abs(levels - luma_of(master))[:, untouched].mean() < 0.3  # Through 8 bits it would be 1.
    assert np.abs(levels[:, 50:90, 100:160] - np.tile([201, 940], 30)).mean() < 4


def test_sound_and_timecode_follow_a_range_and_a_longer_ending(world, master, tmp_path):
    longer = world.move(script("turn left 5 for 5 frames"), Preview())
    Shot.of(longer, 3, 11).write_video(out := tmp_path / "out.mov")
    assert described(out) == (*described(master)[:-1], "01:01:00:01") and count_frames(out) == 9
    assert np.array_equal(sound_of(out), [*range(1500, 4500), *[0] * 1500])
    Shot.of(longer, 3, 8, fps=48, keep_duration=True, size=WORKING).write_video(out)
    assert count_frames(out) == 12 and np.array_equal(sound_of(out), range(1500, 4500))


def test_another_speed_has_no_sound_and_says_so(world, tmp_path, caplog):
    Shot.of(world, fps=12, size=WORKING).write_video(tmp_path / "out.mp4")
    assert not Player(tmp_path / "out.mp4").has_sound and "no sound" in caplog.text


@pytest.mark.parametrize("tags", [BT709, HLG])
def test_a_portrait_phone_clip_keeps_each_frames_time(filmed, tmp_path, tags):
    ticks = [0, 20, 40, 60, 97, 134, 171, 208, 245, 282]
    clip = write_master(tmp_path / "a.mov", filmed[0], "libx264", "yuv420p10le", ticks, turn=(90,), **tags)
    upright = CameraPath(PATH.camera_to_world, lens_for(50, FULL[::-1]))
    world = World.from_footage(clip, np.rot90(filmed[1], axes=(1, 2)), upright, size=WORKING[::-1], camera_scale=1)
    Shot.of(with_poster(world)).write_video(out := tmp_path / "out.mp4")
    assert described(out) == ("h264", *FULL[::-1], *described(clip)[3:]) and times_of(out) == times_of(clip)
    assert np.abs(luma_of(out) - np.rot90(luma_of(clip), axes=(1, 2)))[:, 100:].mean() < 3
    shown = next(read_frames(out)).astype(int)
    assert np.abs(shown[52:88, 102:158] - np.tile([[40], [255]], (28, 1))).mean() < 10
    seconds = np.arange(len(sound := sound_of(out))) / 48_000
    assert np.abs(sound * 32768 - 12_000 * seconds)[2000:15000].mean() < 24  # Within 2 ms, after AAC.


@pytest.mark.parametrize("colour", [(200, 40, 40), (90, 140, 250), (232, 232, 232)])
def test_new_pixels_in_hdr_footage_keep_their_colour_in_every_row(colour):
    frame = PixelFormat("yuv420p10le", (64, 64), 9, 1, 18, 9).from_rgb(np.full((64, 64, 3), colour, np.uint8))
    assert np.abs(to_rgb(frame).astype(int) - colour).max() <= 3


@pytest.mark.parametrize("levels", [1, 2], ids=["limited", "full"])
@pytest.mark.parametrize("pixels", ["yuv420p", "yuv422p", "yuv420p10le", "yuv444p10le"])
def test_the_edge_of_a_patch_keeps_the_clips_colour(filmed, pixels, levels):
    """Pixels that a layer only partly covers go through 16-bit RGB and back."""
    form = PixelFormat(pixels, FULL, range=levels)
    frame = form.from_rgb(filmed[0][0])
    error = to_rgb(form.from_rgb(to_rgb(frame, deep=True))).astype(int) - to_rgb(frame)
    assert np.abs(error).mean() < 1.5 and np.abs(error.mean(axis=(0, 1))).max() < 1


def test_a_grade_keeps_ten_bits(world, master, tmp_path):
    arrays = {"grade_matrix": np.eye(3, 4, dtype="f4"), "grade_curves": np.tile(np.arange(256, dtype="u1"), (3, 1)).T}
    grade = Segment.write(None, PATH[0], world.view[None], world.memory.depth(0)[None], **arrays)
    graded = world.with_history((replace(world.memory.records[0], grades=(grade,)),))
    Shot.of(graded, 0, 0).write_video(tmp_path / "out.mov")
    assert np.abs(luma_of(tmp_path / "out.mov")[0] - luma_of(master)[0]).mean() < 0.5


@pytest.mark.parametrize("turn", [(0, True), (90, True), (180,), (-90,)])
def test_a_clip_is_turned_and_mirrored_as_a_player_does(filmed, tmp_path, turn):
    shown = next(read_frames(write_master(tmp_path / "a.mov", filmed[0][:1], turn=turn, **BT709)))
    expected = np.rot90(filmed[0][0], turn[0] // 90)[:, :: -1 if turn[1:] else 1]
    assert np.abs(shown.astype(int) - expected).mean() < 2


def test_wide_pixels_are_shown_square_and_delivered_wide(filmed, tmp_path):
    narrow = [resize(image, (240, 192)) for image in filmed[0]]
    clip = write_master(tmp_path / "a.mov", narrow, "libx264", "yuv420p", sample_aspect_ratio=Fraction(4, 3), **BT709)
    world = started(clip, filmed)
    assert np.abs(full_picture(world.memory, 4).astype(int) - filmed[0][4]).mean() < 5
    Shot.of(with_poster(world)).write_video(out := tmp_path / "out.mp4")
    assert described(out) == described(clip) and Player(out).size == FULL


def test_untagged_hd_is_bt709(tmp_path):
    image = np.full((720, 1280, 3), (200, 40, 40), np.uint8)
    with av.open(str(tmp_path / "a.mp4"), "w") as video:
        stream = video.add_stream("libx264", rate=24, width=1280, height=720)
        frame = av.VideoFrame.from_ndarray(image, format="rgb24").reformat(format="yuv420p", dst_colorspace="ITU709")
        video.mux([*stream.encode(av.VideoFrame.from_ndarray(frame.to_ndarray(), "yuv420p")), *stream.encode()])
    assert described(tmp_path / "a.mp4")[4][0] == 2
    assert np.abs(next(read_frames(tmp_path / "a.mp4")).astype(int) - image).max() <= 3


def test_interlaced_frames_have_no_combs(tmp_path):
    with av.open(str(tmp_path / "a.mts"), "w", format="mpegts") as video:
        stream = video.add_stream("libx264", rate=25, width=96, height=64, options={"x264-params": "tff=1"})
        for left in range(0, 64, 16):
            image = np.zeros((64, 96, 3), np.uint8)
            image[0::2, left : left + 16] = image[1::2, left + 8 : left + 24] = 255
            video.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        video.mux(stream.encode())
    frames = np.array(list(read_frames(tmp_path / "a.mts")), int)
    assert len(frames) == 4 and np.abs(np.diff(frames, axis=1)).mean() < 8  # Combed, it is 42.
    assert np.array_equal(list(read_frames(tmp_path / "a.mts", [2, 0])), frames[[2, 0]])


def test_a_start_of_another_shape_crops_and_keeps_the_lens_true(master, filmed, caplog):
    with caplog.at_level(logging.INFO):
        world = started(master, filmed, (48, 48))
    assert "cropped to the middle 192×192 of 320×192" in caplog.text
    assert np.abs(full_picture(world.memory, 0).astype(int) - filmed[0][0][:, 64:256]).mean() < 2
    photo = World.from_image(filmed[0][0], filmed[1][0], size=(48, 48), intrinsics=PATH.intrinsics[0])
    for one in (world, photo):
        np.testing.assert_allclose(one.path.intrinsics[0], [PATH.intrinsics[0, 1]] * 2 + [0.5, 0.5])
        assert np.median(np.abs(one.memory.depth(0) / filmed[1][0][2::4, 66:256:4] - 1)) < 0.01


def test_large_footage_is_stored_small_and_a_trimmed_start_keeps_its_sound(master, filmed, tmp_path):
    files = FootageFiles.open(master, PATH, range(2, 7))
    world = World.from_footage(files, filmed[1][2:7], files.path, size=(160, 96), camera_scale=1)
    assert world.memory.records[0].segments[0].file.stat().st_size < 5 * 160 * 96 * 5 / 3
    assert np.abs(world.frame(1).astype(int) - resize(filmed[0][3], world.size)).mean() < 3
    np.testing.assert_allclose(world.memory.depth(1), filmed[1][3][1::2, 1::2], rtol=0.003)
    Shot.of(world).write_video(tmp_path / "out.mov")
    assert np.array_equal(sound_of(tmp_path / "out.mov"), range(1000, 3500))


def test_a_start_that_the_disk_cannot_hold_is_refused_first(master, filmed, tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=1000))
    with pytest.raises(InputError, match="trim the footage"):
        World.from_footage(master, filmed[1], PATH, scratch=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_changed_source_is_noticed_and_an_unneeded_one_is_deleted(world, filmed, tmp_path):
    world.save(tmp_path)
    (kept,) = (tmp_path / "sources").iterdir()
    data = kept.read_bytes()
    kept.unlink()
    kept.write_bytes(data[:-1] + b"?")
    with pytest.raises(InputError, match="has changed"):
        World.load(tmp_path)
    gc.collect()
    World.from_image(filmed[0][0]).save(tmp_path, overwrite=True)
    assert not kept.exists()


def test_photos_are_memory_and_an_image_sequence_is_video(filmed, tmp_path):
    around = CameraPath(script("turn left 80 for 5 frames").starting_at(ROOM.start).camera_to_world, PATH.intrinsics[0])
    for name, path, (images, depths) in (("set", around, ROOM.render(around, WORKING)), ("sequence", PATH, filmed)):
        for number, image in enumerate(images):
            write_image(tmp_path / name / f"{number}.png", image)
        shot = Shot.of(World.from_footage(tmp_path / name, depths, path, size=WORKING, camera_scale=1))
        assert list(shot.frames) == ([4] if name == "set" else list(range(9)))
        assert np.array_equal(list(shot.pictures()), images[shot.frames])


@pytest.mark.parametrize("size", [WORKING, FULL])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_sequence_of_sixteen_bits_keeps_them_beside_an_edit(filmed, tmp_path, suffix, size):
    deep = 256 * filmed[0].astype(np.uint16) + np.random.default_rng(0).integers(0, 256, filmed[0].shape, np.uint16)
    for number, image in enumerate(deep):
        write_image(tmp_path / "plate" / f"{number}{suffix}", image)
    world = started(tmp_path / "plate", filmed, size)
    painted = full_picture(world.memory, len(world) - 1)
    painted[60:100, 120:180] = (255, 0, 255)
    shot = Shot.of(world.edit(painted, scope="local").replay(Preview()))
    delivered = np.array(list(shot.deep_pictures()))
    assert np.array_equal(delivered[:, 130:], deep[:, 130:]) and is_magenta(delivered[0] >> 8).mean() > 0.03
    shot.write_video(tmp_path / "out.mov", prores=True)
    shot.write_video(tmp_path / "out.mp4")
    for name in ("out.mov", "out.mp4"):
        assert np.abs(next(read_frames(tmp_path / name)).astype(int) - (delivered[0] >> 8)).mean() < 4


def test_depth_files_are_never_the_footage(master, tmp_path):
    for number in range(3):
        write_image(tmp_path / f"depth_{number}.png", np.full((48, 64), 900, np.uint16))
    with pytest.raises(InputError, match="holds depth"):
        FootageFiles.open(tmp_path)
    (tmp_path / "clip.mov").write_bytes(master.read_bytes())
    assert FootageFiles.open(tmp_path).source == Path(tmp_path, "clip.mov")


def test_a_mask_video_may_have_blank_frames(tmp_path):
    masks = np.random.default_rng(0).integers(0, 6, (3, 32, 48), np.uint8)
    masks[1, 8:16, 8:24] = 255
    write_video(tmp_path / "masks.mp4", masks)
    assert np.array_equal(list(read_masks(tmp_path / "masks.mp4")), masks > 127)


@pytest.mark.parametrize(
    ("start", "frames", "fps", "later"),
    [
        ("00:00:59;29", 1, 29.97, "00:01:00;02"),
        ("00:09:59;29", 1, 29.97, "00:10:00;00"),
        ("01:00:00;00", 107_892, 29.97, "02:00:00;00"),
        ("23:59:59:24", 2, 25, "00:00:00:01"),
    ],
)
def test_timecode_counts_on(start, frames, fps, later):
    assert later_timecode(start, frames, fps) == later


@pytest.fixture(scope="module")
def walked(filmed):
    """A shot from a photo that looks away and back, whose last frame has a patch that the model made up."""

    class Inventive:
        def generate(self, request):
            chunk = Preview().generate(request)
            frames = np.uint8(chunk.frames * 0.95)
            frames[-1, 30:45, 60:90] = (0, 255, 0)
            return replace(chunk, frames=frames, original=True)

    world = World.from_image(filmed[0][0], filmed[1][0], size=(160, 96), intrinsics=PATH.intrinsics[0])
    path = script("turn left 30 for 5 frames, turn right 30 for 5 frames")
    return world.move(path, Inventive(), match_colour=False, measure_poses=False)


def test_back_at_the_photos_view_its_own_detail_is_used_and_what_the_model_added_stays(walked, filmed):
    photo, last = filmed[0][0], Shot.of(walked, size=FULL).picture(8)
    plain, away = resize(walked.view, FULL), np.s_[110:]
    assert cv2.PSNR(last[away], photo[away]) > cv2.PSNR(plain[away], photo[away]) + 6
    assert np.array_equal(last[64:86, 124:176], plain[64:86, 124:176])


def test_the_photos_detail_ends_without_a_step_in_colour(walked):
    enlarged, plain = Shot.of(walked, size=FULL).picture(4).astype(int), resize(walked.frame(4), FULL)
    lift = np.median((enlarged - plain)[..., 1], axis=0)  # The model is 5% darker than the photo.
    edge = np.flatnonzero((enlarged != plain).any(axis=(0, 2)))[0]
    assert edge > 100 and np.abs(lift[edge : edge + 20]).mean() < 1.5 and lift[-40:].mean() > 3


def test_a_later_edit_takes_no_detail_from_earlier_frames(walked):
    relit = walked.edit(night(walked), scope="global")
    assert np.array_equal(Shot.of(relit, size=FULL).picture(7), Shot.of(walked, size=FULL).picture(7))


def test_a_size_of_another_shape_is_exact_and_crops(walked, filmed):
    first, *_, last = Shot.of(walked, size=(192, 192)).pictures()
    assert np.array_equal(first, filmed[0][0][:, 64:256]) and np.abs(last[110:] - first[110:].astype(int)).mean() < 3


def test_a_panorama_opens_on_its_level_view_with_all_its_detail():
    stripes = np.tile(np.repeat(np.uint8([40, 220]), 2), (512, 256))
    world = World.from_image(stripes, np.ones((64, 128)), size=(64, 32), projection="panorama")
    shot = Shot.of(world, size=(320, 160))
    assert len(world) > 8 and list(shot.frames) == [len(world) - 1] and abs(world.path.camera_to_world[-1, 1, 2]) < 1e-6
    assert next(shot.pictures())[:, 140:180].std() > 40 > 2 * world.view[:, 28:36].std()


def test_a_world_of_format_3_opens_whole(tmp_path):
    """It was saved once and never again: a trimmed and cropped clip with three edits, and as take 2 its replay."""
    edited, replayed = (World.load(Path(__file__).parent / "format-3", take=take) for take in (1, 2))
    assert [edit.scope for edit in edited.edits] == ["grade", "local", "removal"] and edited.removed(1).any()
    Shot.of(replayed).write_video(out := tmp_path / "out.mov")
    assert described(out) == ("h264", 96, 96, "yuv420p10le", (1, 1, 1, 1), "01:00:00:01")
    assert np.array_equal(sound_of(out), range(500, 2500))
    for picture in (full_picture(edited.memory, 3), full_picture(replayed.memory, 0)):
        assert is_magenta(picture[34:46, 34:46]).all()
        np.testing.assert_allclose(picture[60:].mean(axis=(0, 1)), (107, 86, 73), atol=1.5)
    assert np.abs(resize(picture, replayed.size).astype(int) - replayed.frame(0)).mean() < 4
    assert 1 < np.median(replayed.memory.depth(0)) < 10

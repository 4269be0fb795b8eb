"""The same moments from another camera."""

import numpy as np
import pytest
from support.measures.removal import psnr, read_clip, shaken
from support.worlds import ROOM, script

from permavid import CameraPath, InputError, Preview, World
from permavid.camera.refilming import stabilised

SIZE = (160, 96)
PATH = script("handheld 6, turn right 20 for 13 frames").starting_at(ROOM.start).fitted(SIZE[0] / SIZE[1])


@pytest.fixture(scope="module")
def clip():
    return World.from_footage(*ROOM.render(PATH, SIZE), PATH, camera_scale=1)


@pytest.mark.parametrize(
    "how",
    [
        {"stabilise": "smooth"},
        {"stabilise": "locked"},
        {"script": "strafe right 0.1"},
        {"script": "cut to zoom out 1.1"},
        {"size": (96, 64)},
    ],
    ids=str,
)
def test_another_camera_shows_what_the_scene_does(clip, how, tmp_path):
    clip.replay(Preview(), **how).save(tmp_path)
    again = World.load(tmp_path)
    assert (len(again), again.size) == (13, how.get("size", SIZE))
    assert not np.allclose(again.memory.index.projections, clip.memory.index.projections, atol=1e-3)
    real = np.array([~again.memory.invented(frame) for frame in range(13)])
    assert (
        real.mean() > 0.8
        and psnr(np.array(list(again.frames()))[real], ROOM.render(again.path, again.size)[0][real]) > 28
    )


def test_a_script_is_added_to_the_measured_camera(clip):
    for text, first in (("strafe right 0.5", 0), ("cut to strafe right 0.5", 0.5)):
        moved = clip.replay(Preview(), script=text).path.camera_to_world
        offsets = np.linalg.solve(PATH.camera_to_world, moved)[:, 0, 3]
        np.testing.assert_allclose(offsets, np.linspace(first, 0.5, 13), atol=0.01)


def test_a_reframe_sees_more_and_crops_nothing(clip):
    tall = clip.replay(Preview(), size=(160, 256))
    assert tall.memory.invented(6)[:60].all()  # No frame saw that far up, so none may claim to.
    assert psnr(tall.frame(6)[84:172, 4:-4], clip.frame(6)[4:-4, 4:-4]) > 38


def test_smoothing_keeps_a_steady_pan_to_its_ends():
    pan = CameraPath(script("right-30-0.5").camera_to_world, (1, 1, 0.5, 0.5))
    np.testing.assert_allclose(stabilised(pan, "smooth", 24).camera_to_world, pan.camera_to_world, atol=2e-3)


def test_a_shaken_real_clip_is_locked_off_with_what_moves_in_it(real_data):
    frames, depths, truth, _ = shaken(*(part[:10] for part in read_clip(real_data / "predicted" / "robot")))
    locked = World.from_footage(frames, depths).replay(Preview(), stabilise="locked")
    assert psnr(list(locked.frames()), truth) > 26 > psnr(frames, truth) + 5


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"path": PATH[:5]}, "5 poses for 13"),
        ({"size": (9000, 80)}, "4096"),
        ({"script": "edit: snow"}, "only moves"),
        ({"stabilise": "yes"}, "smooth or locked"),
    ],
)
def test_a_bad_camera_says_why(clip, how, message):
    with pytest.raises(InputError, match=message):
        clip.replay(Preview(), **how)

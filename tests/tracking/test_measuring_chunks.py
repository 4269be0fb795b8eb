"""Memory stores where frames are, and the next chunk is steered by it."""

import cv2
import numpy as np
import pytest
from support.corridor import Corridor
from support.flaws import Lazy, as_predicted, scaled_motion
from support.measures import tracking
from support.truth import Footage, pose_errors
from support.worlds import ROOM, TOWN, begin, script

from permavid import CameraPath, World
from permavid.evaluate import Footage as Scored
from permavid.evaluate import evaluate
from permavid.generation.generator import Chunk
from permavid.scenes.generator import SceneGenerator
from permavid.story import tell

SIZE, HALL = (256, 144), Corridor()
SENT = script("forward 0.8 and turn left 24 for 13 frames")


def remembered(spoil=lambda images, depths: (images, depths), sent=SENT, share=0.75):
    """The world after one chunk that made only a share of its motion, and its worst degrees and metres."""
    true = scaled_motion(sent, share)
    world = begin(HALL, SIZE).remember(sent, Chunk(*spoil(*HALL.render(true, SIZE))))
    return world, np.max(pose_errors(world.path.camera_to_world, true.camera_to_world), axis=1)


def with_a_passer_by(images, depths):
    patch = HALL.render(script("left-2-90")[1], SIZE)[0][0, 20:130, 60:140]
    for frame in range(1, len(images)):
        images[frame, 30:140, 10 * frame : 10 * frame + 80], depths[frame, 30:140, 10 * frame : 10 * frame + 80] = (
            patch,
            1.2,
        )
    return images, depths


SPOILERS = {
    "clean": lambda images, depths: (images, depths),
    "blurred": lambda images, depths: (np.stack([cv2.blur(image, (7, 3)) for image in images]), depths),
    "darkening": lambda images, depths: ((images * np.linspace(1, 0.4, 13)[:, None, None, None]).astype("u1"), depths),
    "predicted depth": lambda images, depths: (
        images,
        np.stack([as_predicted(depth, np.random.default_rng(seed)) for seed, depth in enumerate(depths)]),
    ),
    "a passer-by": with_a_passer_by,
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_a_chunk_is_stored_where_it_is(spoil):
    world, (degrees, metres) = remembered(spoil)
    assert degrees < 0.5 and metres < 0.06
    assert np.allclose(world.asked_path.camera_to_world, SENT.camera_to_world)
    following = world.following()
    assert (following.turn_made, following.travel_made) == pytest.approx((0.75, 0.75), abs=0.05)
    assert "did not follow" in str(following)


@pytest.mark.parametrize("share", [0, 0.7, 1.3])
def test_a_pure_turn_is_measured_without_any_depth(share):
    sent = script("turn right 30 for 13 frames")
    true = scaled_motion(sent, share)
    images = HALL.render(true, SIZE)[0]
    world = World.from_image(images[0]).remember(sent, Chunk(images))
    assert pose_errors(world.path.camera_to_world, true.camera_to_world)[0].max() < 0.5


@pytest.mark.parametrize("grain", [0, 3])
def test_fog_keeps_the_asked_motion_and_says_so(grain, caplog):
    """Grain that sticks to the screen must not pass for a camera that stands still."""
    stuck = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 4 * grain, (144, 256, 1)), (0, 0), 1)[..., None]

    def foggy(images, depths):
        shapes = np.stack([cv2.GaussianBlur(image, (0, 0), 14) for image in images]) * (0.3 * bool(grain))
        return (120 + shapes + stuck).astype(np.uint8), depths

    world, errors = remembered(foggy, share=1)
    assert errors.max() < 1e-6 and not world.memory.index.measured[1:].any() and "is unknown" in caplog.text


@pytest.mark.parametrize("scene", [ROOM, TOWN, HALL], ids=["room", "town", "corridor"])
def test_an_exact_generator_stays_exact(scene):
    path = script("turn left 40 for 13 frames, forward 0.6 for 13 frames, go back to start for 13 frames")
    world = begin(scene, SIZE).move(path, SceneGenerator(scene), chunk_frames=13)
    assert np.array_equal(world.path.camera_to_world, world.asked_path.camera_to_world) and world.following().faithful


def test_six_lazy_chunks_stay_in_place_and_give_a_true_control_video():
    degrees, decibels = tracking.lazy_run(ROOM, 3, (320, 176))
    assert degrees < 0.5 and decibels > 28


def test_the_next_chunk_starts_where_the_last_ended_and_rejoins_without_a_jerk():
    world = begin(HALL, SIZE).move(script("turn left 40 for 25 frames"), Lazy(HALL, shares=(0.7, 0.7)))
    sent = world.request(path := script("turn left 40 for 25 frames")).path.camera_to_world
    assert np.allclose(sent[0], world.path.camera_to_world[-1])
    assert np.allclose(sent[-1], path.starting_at(world.asked_path).camera_to_world[-1])
    speeds = pose_errors(sent[1:], sent[:-1])[0]
    assert speeds[[0, -1]] == pytest.approx(40 / 24, rel=0.05) and np.abs(np.diff(speeds)).max() < 0.15


def test_misses_do_not_add_up_and_a_saved_world_goes_on_the_same(tmp_path):
    text, lazy = ", ".join(["turn left 20 for 13 frames"] * 5), Lazy(HALL, shares=(0.75, 0.75))
    *worlds, whole = tell(start := begin(HALL, SIZE), text, lazy, chunk_frames=13)
    assert whole.following().degrees_off < 7
    worlds[2].save(tmp_path)
    *_, resumed = tell(start, text, lazy, chunk_frames=13, takes=[World.load(tmp_path)])
    assert np.array_equal(resumed.path.camera_to_world, whole.path.camera_to_world)


def test_go_back_aims_at_what_the_frame_shows_and_revisits_are_scored():
    lazy = Lazy(HALL, shares=(0.7, 0.7))
    *_, world = tell(begin(HALL, SIZE), "turn left 50 for 25 frames", lazy)
    lazy.shares = (1, 1)
    *_, world = tell(world, "go back to frame 8 for 25 frames", lazy)
    assert pose_errors(lazy.poses[-1], lazy.poses[8])[0] < 0.3
    assert evaluate(Scored.from_world(world), ["psnr"]).scores["recall.psnr"].value > 28


def test_the_scale_holds_over_thirty_metres():
    assert tracking.scale_after_30_metres(1, (128, 80)) == pytest.approx(1, abs=0.02)


def test_real_frames_that_fall_short_of_their_path(real_data):
    footage = Footage.recorded(real_data / "rgbd" / "lounge-walk")
    degrees, metres = np.median(tracking.overshoot_errors(footage, footage.depths, range(5, 186, 15)), axis=0)
    assert degrees < 0.8 and metres < 0.035


def test_a_camera_path_in_the_worlds_own_coordinates_is_followed_as_it_is():
    world = begin(HALL, SIZE).move(script("turn left 30 for 13 frames"), Lazy(HALL, shares=(0.7, 0.7)))
    assert isinstance(back := world.path[::-1], CameraPath)
    assert np.allclose(world.request(back).path.camera_to_world, back.camera_to_world)

"""A painted patch in other frames: on a textured wall that a camera slides along, and on real clips."""

import cv2
import numpy as np
import pytest
from support.measures import patches
from support.worlds import is_magenta

from permavid import CameraPath, World
from permavid.edits.analysis import analyse_edit
from permavid.media.depth_maps import DepthMaps
from permavid.media.filters import grow, shrink
from permavid.media.images import read_image, resize
from permavid.media.video import read_frames
from permavid.memory.repair import repair
from permavid.memory.stored_frames import StoredFrames

WIDTH, HEIGHT, FRAMES, STEP = 192, 128, 6, 4
_NOISE = np.random.default_rng(0).uniform(40, 200, (HEIGHT // 4, (WIDTH + FRAMES * STEP) // 4, 3))
WALL = cv2.resize(_NOISE, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC).clip(0, 255).astype(np.uint8)


def wall(change=lambda frame, image: image, depth_scales=(1,) * FRAMES, **options):
    """The camera slides so that the wall, 2 m away, moves left by `STEP` pixels in each frame."""
    poses = np.tile(np.eye(4), (FRAMES, 1, 1))
    poses[:, 0, 3] = np.arange(FRAMES) * STEP * 2 / WIDTH
    images = [change(frame, WALL[:, frame * STEP :][:, :WIDTH].copy()) for frame in range(FRAMES)]
    depths = [np.full((HEIGHT, WIDTH), 2.0 * scale) for scale in depth_scales]
    path = CameraPath(poses, (1, WIDTH / HEIGHT, 0.5, 0.5))
    return World.from_footage(images, depths, path, camera_scale=1, **options)


def place(frame):
    mask = np.zeros((HEIGHT, WIDTH), bool)
    mask[48:80, 96 - frame * STEP : 128 - frame * STEP] = True
    return mask


def with_poster(world, colour=(255, 0, 255)):
    return world.edit(np.where(place(FRAMES - 1)[..., None], np.uint8(colour), world.view))


def test_a_poster_stays_flat_and_whole_however_the_depth_disagrees():
    world = wall(depth_scales=(0.7, 1.3, 0.7, 1, 1.3, 1))
    edited = with_poster(world)
    assert not edited.edits[-1].geometry
    back = edited.memory.render(world.path).rgb
    for frame in range(FRAMES - 1):
        repaired = repair(edited.memory, frame)
        assert (is_magenta(repaired.rgb) != place(frame)).sum() < 4 and not repaired.missing.any()
        assert not repaired.opacity[~grow(place(frame), 3)].any() and not repaired.lost
        assert is_magenta(back[frame])[shrink(place(frame), 2)].all()


def test_a_poster_takes_each_frames_exposure_and_blur_and_a_later_grade():
    def filmed(frame, image):
        return (image * 0.6).astype(np.uint8) if frame == 3 else cv2.blur(image, (9, 1)) if frame == 1 else image

    edited = with_poster(wall(filmed), (250, 20, 250))
    assert np.median(repair(edited.memory, 3).rgb[place(3)], axis=0) == pytest.approx((150, 12, 150), abs=5)
    blurred = repair(edited.memory, 1).opacity
    soft = (blurred > 0.05) & (blurred < 0.95)
    assert soft[64].sum() > 12 and soft[:, 108].sum() <= 6
    graded = edited.edit((edited.view * 0.5).astype(np.uint8), scope="grade")
    assert np.median(repair(graded.memory, 0).rgb[place(0)], axis=0) == pytest.approx((125, 10, 125), abs=5)


def test_what_passes_and_what_the_user_masks_stay_in_front():
    passer, masks = np.zeros((HEIGHT, WIDTH), bool), np.zeros((FRAMES, HEIGHT, WIDTH), bool)
    passer[:, 100:110] = masks[3, :, 90:100] = True
    world = wall(lambda frame, image: image * ~(passer & (frame == 1))[..., None], moving=list(masks))
    edited = with_poster(world)
    for frame, front in ((1, passer), (3, masks[3])):
        rgb = repair(edited.memory, frame).rgb
        assert np.array_equal(rgb[front], world.frame(frame)[front])
        assert is_magenta(rgb)[place(frame) & ~grow(front, 4)].all()


def test_a_square_that_meets_edges_on_three_sides_by_chance_erases_nothing():
    def niche(frame, image):
        image[:] = 150
        image[48:, 96 - frame * STEP : 128 - frame * STEP] = 60
        return image

    edited = with_poster(wall(niche)).memory
    assert not len(edited.invalidations[0].old) and not repair(edited, 0).missing.any()


def test_a_frame_in_which_the_place_is_not_found_is_reported(monkeypatch):
    world = wall(lambda frame, image: 255 - image if frame == 2 else image)
    monkeypatch.setattr(StoredFrames, "marks", lambda *_: np.zeros((HEIGHT, WIDTH), np.uint8))  # Nothing has moved.
    edited = with_poster(world)
    assert [len(repair(edited.memory, frame).lost) for frame in range(FRAMES)] == [0, 0, 1, 0, 0, 0]


def test_artwork_keeps_the_detail_of_the_full_size(tmp_path):
    world, size = wall(), (WIDTH * 5, HEIGHT * 5)
    for frame, image in enumerate(world.frames()):
        cv2.imwrite(str(tmp_path / f"{frame}.png"), resize(image, size)[..., ::-1])
    depths = map(world.memory.depth, range(FRAMES))
    world = World.from_footage(tmp_path, depths, world.path, camera_scale=1, size=world.size)
    artwork = read_image(tmp_path / f"{FRAMES - 1}.png").copy()
    artwork[240:400, 380:540] = (np.arange(160) // 3 % 2 * 255)[:, None]
    world.edit(artwork).save(tmp_path / "world")
    first = read_image(tmp_path / "0.png")
    repaired = repair(World.load(tmp_path / "world").memory, 0, first)
    assert repaired.rgb[250:390, 490:630].std() > 100
    assert not (repaired.rgb != first)[:, :474].any() and not repaired.opacity[:234].any()


def test_recolourings_are_read_alike_at_any_size(real_data):
    for clip, centres in patches.PLACES.items():
        (small,) = read_frames(real_data / "predicted" / clip / "video.mp4", [patches.FRAME])
        (x, y), mask = centres[0], np.zeros(small.shape[:2], np.uint8)
        mask[max(y - 30, 0) : y + 30, x - 30 : x + 30] = 1
        before, mask = (resize(one[max(y - 60, 0) : y + 60, x - 60 : x + 60], (300, 300)) for one in (small, mask))
        after = np.where(mask[..., None], (before * (1, 0.5, 0.6)).astype(np.uint8), before)
        assert not analyse_edit(before, after, mask=mask > 0).geometry


@pytest.mark.parametrize(("clip", "frames"), [("tower", range(2, 40, 3)), ("highway", [0, 1, 2, 3, 4, 8, 12, 16, 20])])
def test_a_patch_holds_on_predicted_depth(real_data, clip, frames):
    folder, frames = real_data / "predicted" / clip, list(frames)
    images = list(read_frames(folder / "video.mp4", frames))
    world = World.from_footage(images, DepthMaps.open(folder / "depthcrafter.mp4", "inverse").read(frames))
    cut, mask = world.cut_to(frames.index(20)), patches.square_at(world, patches.PLACES[clip][0])
    edited = cut.edit(patches.painted(cut.view, mask), mask)
    for frame, image in enumerate(images):
        rgb = repair(edited.memory, frame).rgb
        changed = (rgb != image).any(axis=2)
        assert not changed[~grow(mask, 12)].any()
        if clip == "tower":
            assert patches.is_paint(rgb).sum() > 0.9 * mask.sum() and patches.sliding(image, rgb, changed) < 0.5
        else:
            assert not changed[image.max(axis=2) < 90].any()  # That is the car.


def test_a_hole_in_a_sensors_depth_does_not_break_a_patch(real_data):
    folder = real_data / "rgbd" / "box"
    world = World.from_footage(folder / "color", DepthMaps.open(folder / "depth", "millimetres"))
    cut = world.cut_to(2)
    edited = cut.edit(cv2.circle(cut.view, (300, 175), 15, (255, 0, 255), -1))
    assert (world.memory.depth(2)[edited.edits[-1].mask] == 0).mean() > 0.1
    areas = [patches.is_paint(repair(edited.memory, frame).rgb).sum() for frame in range(len(world))]
    assert min(areas) > 0.8 * areas[2]

import cv2
import numpy as np
import pytest
import torch
from support.measures import warp_quality
from support.measures.moving import Walking, is_walker
from support.truth import Footage, shows, surface
from support.worlds import ROOM, TOWN, begin, filmed, night, script, truth

from permavid import Preview, World
from permavid.generation.generator import Chunk
from permavid.geometry.matching import matching_gains
from permavid.memory import Memory
from permavid.scenes.generator import SceneGenerator

RED, BLUE = (255, 0, 0), (0, 0, 255)


def test_the_current_view_comes_back_unchanged():
    world = begin()
    seen = world.render(script("hold for 2 frames"))
    assert seen.known.all() and np.array_equal(seen.rgb[1], world.view)
    assert np.isclose(seen.depth[1], world.memory.depth(0), rtol=1e-3).mean() > 0.999


def test_a_retraced_path_is_sharp():
    world = filmed("forward 1 and turn left 40 for 9 frames", size=(416, 240))
    back = world.path.at(np.array([8, 6.5, 3.5, 0.5]))
    seen = world.render(back)
    assert seen.known.mean() > 0.9
    assert cv2.PSNR(seen.rgb[seen.known], truth(world, back)[0][seen.known]) > 30


@pytest.mark.parametrize("move", ["forward 4", "forward 5 and tilt down 25", "strafe left 1.5"])
def test_there_are_no_cracks(move):
    world, path = begin(TOWN, (256, 144)), script(f"{move} for 2 frames")
    depth, view = truth(world, path, TOWN)[1][1], world.anchored(path)[1][1]
    with_rims = cv2.erode(world.memory.depth(0), np.ones((3, 3)))  # The pixel beside a near thing goes with it.
    stored = shows(surface(depth, view), with_rims, world.path, 0.1).reshape(depth.shape)
    well_inside = cv2.erode(stored.view(np.uint8), np.ones((7, 7))).view(bool)
    assert world.render(path).known[1][well_inside].mean() > 0.995


def test_nothing_is_smeared_across_a_depth_edge():
    image, depth = np.full((96, 160, 3), BLUE, np.uint8), np.full((96, 160), 8.0)
    image[30:60, 60:90], depth[30:60, 60:90] = RED, 2
    seen = World.from_image(image, depth).render(script("strafe right 0.5 for 2 frames"))
    rgb, depth, known = seen.rgb[1], seen.depth[1], seen.known[1]
    assert not known[35:55, 74:82].any()
    assert np.isin(depth[known].round(1), (2, 8)).all()
    beside = cv2.dilate((known & (depth < 4)).view(np.uint8), np.ones((3, 3))) > 0  # An outline's own pixel is mixed.
    assert (rgb[known & ~beside] == BLUE).all() and (rgb[35:55, 43:67] == RED).all()


def test_wrong_depth_does_not_float_in_space_that_an_older_frame_saw_empty():
    class Floater:
        def generate(self, request):
            frames, depth = np.full((5, 96, 160, 3), BLUE, np.uint8), np.full((5, 96, 160), 8.0)
            frames[:, 40:56, 90:110], depth[:, 40:56, 90:110] = RED, 3
            return Chunk(frames, depth)

    world = World.from_image(np.full((96, 160, 3), BLUE, np.uint8), np.full((96, 160), 8.0))
    world = world.move(script("strafe left 1 for 5 frames"), Floater(), match_colour=False)
    seen = world.render(script("strafe right 0.5 for 2 frames"))
    assert seen.known[1].mean() > 0.99 and not seen.rgb[1, ..., 0].any()


def test_unknown_depth_still_turns_but_does_not_travel():
    world = World.from_image(begin().view)
    assert 0.6 < world.render(script("left-3-5")).known[-1].mean() < 0.95
    assert not world.render(script("strafe left 1 for 2 frames")).depth.any()


def test_the_next_frame_of_the_real_footage(real_data):
    footage = Footage.recorded(real_data / "rgbd" / "lounge")
    world = World.from_footage(footage.images[:60], footage.depths[:60], footage.path[:60])
    seen = world.render(footage.path[59:61])
    known = seen.known[1] & (footage.depths[60] > 0)
    assert known.mean() > 0.4
    assert np.median(np.abs(seen.depth[1][known] / footage.depths[60][known] - 1)) < 0.02


def test_the_preview_fills_holes_and_shades_bare_depth():
    world = filmed("left-17-6")
    world, back = world.edit(night(world), scope="global"), script("right-17-6")
    assert not world.render(back).known[-1].any()
    frame = world.move(back, Preview()).view
    assert frame.min(axis=2).max() > 0 and frame.any(axis=2).all() and frame.mean(axis=2).std() > 4


def test_what_is_sure_of_real_footage_is_right(real_data):
    footage = Footage.recorded(real_data / "rgbd" / "lounge")
    seen, true = warp_quality.held_out(footage, every=2)
    decibels, kept, far_off = warp_quality.scores(seen.rgb, seen.sure, footage.images[true]).mean(axis=0)
    assert decibels > 23 and kept > 0.8 and far_off < 0.07


def test_frames_of_different_exposure_blend_without_a_seam_or_flicker():
    path = script("turn left 60 for 7 frames")
    images, depths = ROOM.render(SceneGenerator(ROOM).locate(path), (256, 144))
    gains = np.array([1, 0.6, 0.9, 0.55, 1, 0.65, 0.85])[:, None, None, None]
    world = World.from_footage((images * gains).astype(np.uint8), depths, path)
    back = script("turn right 55 for 45 frames")
    seen = world.render(back)
    ratios = (seen.rgb.mean(axis=3) + 1) / (truth(world, back)[0].mean(axis=3) + 1)
    for ratio, known in zip(ratios, seen.known, strict=True):
        columns = np.nanmedian(np.where(known, ratio, np.nan)[:, known.mean(axis=0) > 0.5], axis=0)
        assert np.ptp(columns) < 0.12 * columns.mean()
    assert np.abs(np.diff(np.log(np.median(ratios, axis=(1, 2))))).max() < 0.15


def test_a_chunk_continues_the_current_view_and_then_returns_to_the_first_look():
    class Darker:
        def generate(self, request):
            chunk = SceneGenerator(ROOM).generate(request)
            return Chunk((chunk.frames * 0.7).astype(np.uint8), chunk.depth)

    world = begin().move(script("hold for 5 frames"), Darker(), match_colour=False)
    levels = world.render(script("hold for 17 frames")).rgb.mean(axis=(1, 2, 3)) / world.frame(0).mean()
    assert levels[1] < 0.72 and levels[-1] > 0.99 and np.abs(np.diff(levels)).max() < 0.06


def test_a_patch_is_matched_to_its_surroundings_and_not_to_the_whole_picture():
    colours, patch = np.full((2, 3, 40, 60), 120, np.float32), np.zeros((40, 60), np.float32)
    colours[1, :, :20] *= 0.5  # As a camera's own tone mapping may do.
    patch[28:36, 25:35] = 1
    weights = np.array([1 - patch, patch])
    gains = matching_gains(*map(torch.from_numpy, (colours, np.ones_like(weights), weights)))
    assert gains[1] / gains[0] == pytest.approx(1, abs=0.12)  # The pictures' means differ by a third.


def test_a_memory_reads_each_frame_once_however_often_it_is_warped(monkeypatch):
    memory, read, source = filmed("left-5-2").memory, [], Memory.source
    monkeypatch.setattr(Memory, "source", lambda self, frame, size: read.append(frame) or source(self, frame, size))
    for size in (memory.size, (32, 20), memory.size):
        memory.render(memory.index.path, size)
    assert sorted(read) == sorted(set(read)) != []


def test_a_fixed_camera_sees_behind_where_a_moving_thing_first_stood():
    walking = Walking(TOWN)
    start = walking.start((128, 72))
    world = start.move(script("hold for 21 frames"), walking)
    seen = world.memory.render(world.path[-1])
    assert seen.known[0][is_walker(start.view)].mean() > 0.9 and not is_walker(seen.rgb[0]).any()

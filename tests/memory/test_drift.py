import numpy as np
import pytest
from support.measures import drift
from support.worlds import ROOM, SIZE, TOWN, begin, filmed, script, truth

from permavid.generation.generator import Chunk
from permavid.scenes.generator import SceneGenerator


@pytest.mark.parametrize("scene, gain", [(ROOM, 0.97), (TOWN, 1.03)], ids=["loss", "gain"])
def test_a_revisit_after_ten_chunks_keeps_its_colour(scene, gain):
    assert drift.colour_error(scene, SIZE, gain) < 3


@pytest.mark.parametrize("gain, most", [(1, 1), (1.03, 3)])
def test_thirty_metres_past_photos_keep_their_colour(gain, most):
    assert drift.travel_error("forward 3", gain, size=(320, 176)) < most


def test_the_way_back_to_an_older_look_has_no_jump_at_the_join():
    def gain(frame, world):
        return world.frame(frame).mean() / ROOM.render(world.asked_path[frame], SIZE)[0].mean()

    darker = filmed("left-17-1").move(script("right-17-1"), drift.Drifting(ROOM, 0.8), match_colour=False)
    world = darker.move(script("left-17-1"), drift.Drifting(ROOM, 1))
    gains = [gain(frame, world) / gain(0, world) for frame in range(len(darker) - 1, len(world))]
    assert gains[0] < 0.9 and gains[-1] == pytest.approx(1, abs=0.01)
    assert np.abs(np.diff(gains)).max() < 0.03


def test_one_odd_frame_does_not_tint_its_chunk():
    class Flash:
        def generate(self, request):
            chunk = SceneGenerator(ROOM).generate(request)
            chunk.frames[8] = chunk.frames[8] * 0.8
            return chunk

    world, turn = begin(), script("left-17-1")
    assert np.abs(world.move(turn, Flash()).view.astype(int) - truth(world, turn)[0][-1]).mean() < 1


def test_uncorrected_colour_does_drift():
    assert drift.colour_error(ROOM, SIZE, 0.97, match_colour=False) > 6


@pytest.mark.parametrize("scene, metric", [(ROOM, True), (TOWN, False)], ids=["metric", "relative"])
def test_a_closed_loop_keeps_one_scale(scene, metric):
    assert drift.loop_error(scene, SIZE, metric) < 2


def test_night_is_not_pulled_back_to_day():
    world, dark, back = filmed("left-17-4", TOWN), TOWN.relight("night"), script("right-17-4")
    expected = truth(world, back, dark)[0]
    world = world.edit(expected[0], scope="global").move(back, SceneGenerator(dark))
    assert np.abs(world.view.astype(int) - expected[-1]).mean() < 1.5


def test_a_place_that_really_is_darker_stays_so():
    class DarkBehind:
        def generate(self, request):
            chunk = SceneGenerator(ROOM).generate(request)
            columns = (np.arange(SIZE[0]) + 0.5) / SIZE[0] - 0.5
            rays = np.stack([columns / request.path.intrinsics[0, 0], 0 * columns, 0 * columns + 1])
            behind = (request.path.camera_to_world[:, 2, :3] @ rays < 0)[:, None, :, None]
            return Chunk(np.where(behind, chunk.frames // 3, chunk.frames), chunk.depth)

    world, turn = begin(), script("right-37-5")
    expected = truth(world, turn)[0][-1] // 3
    assert np.abs(world.move(turn, DarkBehind(), chunk_frames=13).view.astype(int) - expected).mean() < 2


def test_a_revisit_does_not_replace_older_memory():
    class Inverted:
        def generate(self, request):
            chunk = SceneGenerator(ROOM).generate(request)
            return Chunk(255 - chunk.frames, chunk.depth)

    first = filmed("left-9-4")
    later = first.move(script("right-9-4"), Inverted(), match_colour=False)
    assert np.abs(later.render(script("left-5-4")).rgb[-1].astype(int) - first.frame(4)).mean() < 3

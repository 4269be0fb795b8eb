import numpy as np
import pytest
from support.measures.moving import Walking, is_walker, revisit
from support.truth import Footage
from support.worlds import ROOM, TOWN, begin, box, filmed, painted, script

from permavid import InputError, Preview, World
from permavid.generation.conditioning import GRAY
from permavid.generation.generator import Chunk
from permavid.generation.wan import control_for
from permavid.scenes.generator import SceneGenerator

SIZE = (256, 144)


@pytest.fixture(scope="module")
def watched():
    walking = Walking(TOWN)
    return walking.start(SIZE).move(script("hold for 21 frames"), walking)


def freed(mask):
    return begin(ROOM, SIZE, moving=mask)


def test_a_revisit_shows_the_place_without_the_walker():
    walker, kept = revisit(TOWN, SIZE)
    assert walker < 0.02 and kept > 0.8


def test_the_walker_stays_in_the_video_and_is_found_even_in_the_start_picture(watched, tmp_path):
    watched.save(tmp_path)
    for frame in (0, 10, 20):
        walker, found = is_walker(watched.frame(frame)), World.load(tmp_path).moving(frame)
        assert walker.mean() > 0.02 and found[walker].mean() > 0.98 and found.mean() < 0.25
    assert not watched.rewind(1).moving(0).any()


def test_a_clipped_highlight_does_not_move_when_the_exposure_changes():
    path = script("hold for 9 frames").starting_at(ROOM.start).fitted(SIZE[0] / SIZE[1])
    frames, depths = ROOM.render(path, SIZE)
    frames = (frames * np.linspace(0.6, 1, 9)[:, None, None, None]).astype(np.uint8)
    frames[:, 30:70, 60:120] = 255
    world = World.from_footage(frames, depths, path, camera_scale=1)
    assert not any(world.moving(frame).any() for frame in range(9))


def test_what_it_hid_is_remembered_and_it_gets_room_to_walk_on(watched):
    hold, now = script("hold for 9 frames"), is_walker(watched.view)
    seen = watched.render(hold)
    above_shadow = slice(0, 120)  # The ground below lies in or beside its shadow in every frame, and that moves too.
    assert seen.known[1][above_shadow][now[above_shadow]].mean() > 0.98 and seen.known[1][now].mean() > 0.85
    assert not is_walker(seen.rgb[1]).any()
    assert np.median(seen.depth[1][now]) > 1.3 * np.median(watched.memory.depth(-1)[now])
    control = control_for(watched.request(hold), overlap=1)
    later = is_walker(Walking(TOWN).film(watched.anchored(hold)[1], 20, SIZE)[0][3])
    assert control.mask[3][later].all() and (control.video[3][later] == GRAY).all()
    assert control.mask[-1].mean() < 0.5


def test_a_slow_walker_is_not_lost_in_a_quick_pan():
    assert revisit(ROOM, SIZE, pace=0.02)[0] < 0.02


def test_a_still_scene_has_nothing_that_moves(real_data):
    world = filmed("forward 1 and turn left 30 for 9 frames", TOWN, SIZE)
    assert not any(world.moving(frame).any() for frame in range(9))
    footage = Footage.recorded(real_data / "rgbd" / "lounge-walk")
    world = World.from_footage(footage.images[:40], footage.depths[:40], footage.path[:40])
    assert np.mean([world.moving(frame) for frame in range(40)]) < 0.02


def test_a_users_mask_is_never_kept_and_follows_the_camera():
    mask = box(begin(ROOM, SIZE), side=0.25)
    world = freed(mask)
    assert np.array_equal(world.moving(0), mask)
    held = control_for(world.request(script("hold for 9 frames")))
    assert held.mask[1:, mask].all() and held.mask.mean() < 1.5 * mask.mean()
    world = world.move(script("turn left 15 for 9 frames"), SceneGenerator(ROOM))
    assert np.nonzero(world.moving(-1))[1].mean() > np.nonzero(mask)[1].mean() + 20
    world = world.move(
        script("turn left 90 for 9 frames, turn right 105 for 9 frames"), SceneGenerator(ROOM), chunk_frames=9
    )
    assert (world.moving(-1) == mask).mean() > 0.98
    assert control_for(world.request(script("hold for 5 frames"))).mask[-1][mask].mean() > 0.95


def test_a_preview_leaves_freed_things_standing():
    world = freed(box(begin(ROOM, SIZE)))
    assert np.array_equal(world.move(script("hold for 5 frames"), Preview()).view, world.view)


def test_an_edit_that_the_model_lets_fade_stays_in_memory():
    world = begin(ROOM, SIZE)
    mask = box(world)
    world = world.edit(painted(world, mask), mask).move(script("hold for 9 frames"), SceneGenerator(ROOM))
    assert not world.moving(0)[mask].any()


def test_a_wrong_number_of_masks_is_refused():
    world = filmed("turn left 9 for 5 frames")
    with pytest.raises(InputError, match="2 masks of what moves, for 5 frames"):
        World.from_footage(world.frames(), None, world.path, moving=[box(world)] * 2)


def test_overlap_comes_first_and_never_crosses_an_edit_or_a_preview():
    world, on = filmed("turn left 16 for 9 frames"), script("turn left 8 for 5 frames")
    control = control_for(world.request(on))
    assert np.array_equal(control.video[:5], list(world.frames())[-5:]) and not control.mask[:5].any()
    assert [len(control_for(world.request(on), overlap=overlap).video) for overlap in (1, 5, 9, 13)] == [5, 9, 13, 13]
    for broken in (world.edit(painted(world, box(world))), world.move(on, Preview()), begin()):
        assert len(control_for(broken.request(on)).video) == 5
    with pytest.raises(InputError, match="1, 5, 9"):
        control_for(world.request(on), overlap=4)


def test_a_generator_that_returns_as_many_frames_as_the_control_video_still_works():
    class Copying:
        def generate(self, request):
            return Chunk(control_for(request).video)

    world, on = filmed("turn left 16 for 9 frames"), script("turn right 8 for 5 frames")
    expected, later = control_for(world.request(on)).video[-1], world.move(on, Copying(), match_colour=False)
    assert len(later) == 13 and np.array_equal(later.view, expected)

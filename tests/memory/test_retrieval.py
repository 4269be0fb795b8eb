import numpy as np
import pytest
from support.measures import retrieval_coverage
from support.truth import Footage
from support.worlds import ROOM, SIZE, filmed, night, script

from permavid import CameraPath, InputError, World
from permavid.memory import Retrieval
from permavid.scenes.objects import pose

BACK = script("right-25-5")


@pytest.fixture(scope="module")
def turned():
    return filmed("left-25-5")


def test_references_cover_the_real_footage(real_data):
    footage = Footage.recorded(real_data / "rgbd" / "lounge")
    covered = retrieval_coverage.measure(footage, {"four": Retrieval(budget=4), "ten": Retrieval()}, every=3)
    assert covered["four"].pooled >= 0.85
    assert covered["ten"].pooled >= 0.94


def test_a_few_references_in_time_order_cover_a_return(turned):
    frames = [reference.frame for reference in turned.retrieve(BACK)]
    assert 1 <= len(frames) <= 5 and frames == sorted(set(frames)) and frames[0] <= 2


@pytest.mark.parametrize("budget", [0, 1, 4, 10])
def test_fill_tops_the_set_up_to_the_budget(turned, budget):
    filled = turned.retrieve(BACK, budget, fill=True)
    assert len(set(filled)) == budget
    assert set(turned.retrieve(BACK, budget)) <= set(filled)


@pytest.mark.parametrize("coming", ["hold for 9 frames", "left-9-5"])
def test_what_the_first_frame_shows_is_not_bought_twice(turned, coming):
    assert turned.retrieve(script(coming)) == []


def test_a_global_edit_leaves_depth(turned):
    edited = turned.edit(night(turned), scope="global")
    assert edited.memory.version == 1
    assert {reference.modality for reference in edited.retrieve(BACK)} == {"depth"}
    assert {reference.modality for reference in edited.retrieve(BACK, memory="entangled")} == {"rgb"}
    assert edited.retrieve(BACK, memory="none") == []


def test_without_depth_frustum_overlap_decides():
    path = script("left-25-5").starting_at(ROOM.start)
    world = World.from_footage(ROOM.render(path, SIZE)[0], None, path)
    assert min(reference.frame for reference in world.retrieve(BACK)) <= 4


def test_a_view_from_behind_a_wall_does_not_count():
    """Frame 0 faces a wall at 1 m. Frame 1 stands beyond it and sees what the coming turn will."""
    path = CameraPath([pose(0, -3, 0, 0, 0), pose(0.5, 0, 0, 0, 0), pose(0, 0, 180, 0, 0)])
    depths = np.ones((3, 48, 80)) * np.array([1, 5, 2])[:, None, None]
    world = World.from_footage(np.zeros((3, 48, 80, 3), np.uint8), depths, path)
    turn = CameraPath([pose(0, 0, 180, 0, 0), pose(0, 0, 0, 0, 0)])
    assert [reference.frame for reference in world.retrieve(turn)] == [1]


@pytest.mark.parametrize("settings", [{"budget": 11}, {"budget": -1}, {"memory": "photographic"}])
def test_bad_settings_are_refused(turned, settings):
    with pytest.raises(InputError, match="budget|Memory"):
        turned.retrieve(BACK, **settings)

import numpy as np
import pytest
from support.scene_checks import inside_anything

from permavid import CameraPath
from permavid.errors import InputError
from permavid.scenes import Scene, make_scene
from permavid.scenes.floor import Floor
from permavid.scenes.objects import Material, Part, SceneObject
from permavid.train.synthesis.policies import Agent, Steering, walk
from permavid.train.synthesis.recording import PROXY_SIZE, coverage, revisit_rate, square_lens
from permavid.train.synthesis.routes import Routes

LENS = square_lens((832, 480))


def revisits(scene, poses):
    path = CameraPath(poses, LENS)
    return revisit_rate(path, scene.depths(path, PROXY_SIZE))


@pytest.mark.parametrize(("kind", "seed"), [("room", 11), ("outdoor", 12)])
def test_a_full_clip_avoids_everything_goes_far_and_revisits(kind, seed):
    scene = make_scene(seed, kind)
    routes = Routes(scene.floor)
    poses = walk(routes, "navigate", 1000, np.random.default_rng(seed))
    eyes = poses[:, :3, 3]
    for offset in [(0, 0, 0), (0.2, 0, 0), (-0.2, 0.5, 0), (0, 1, 0.2), (0, 1.3, -0.2)]:
        assert not inside_anything(scene, eyes + offset)
    steps = np.einsum("fij,fi->fj", poses[:-1, :3, :3], np.diff(eyes, axis=0))
    assert np.linalg.norm(steps, axis=1).max() < 0.1 and np.ptp(eyes, axis=0).max() > 5
    assert np.abs(steps[:, 0]).max() > 0.02 and np.ptp(poses[:, 1, 2]) > 0.05
    np.testing.assert_allclose(poses[:, 1, 0], 0, atol=1e-12)
    assert revisits(scene, poses) >= 0.4


def test_a_wall_stops_the_agent_and_routes_go_round_it():
    wall = SceneObject("wall", (Part("box", (6, 3, 0.05), (0, 0, 0), Material((9, 9, 9))),), 0, 2)
    routes = Routes(Scene("A wall", "outdoor", "simple", (6, 6), (wall,)).floor)
    agent = Agent(routes, np.zeros(2), 0)
    for _ in range(60):
        agent.step(Steering(lateral=0.01, forward=0.08))
    assert 1.5 < agent.position[1] < 1.7 and agent.position[0] == pytest.approx(0.6)
    route = routes.between(np.zeros(2), np.array([0, 4]))
    assert np.abs(route[:, 0]).max() > 3.4 and np.allclose(route[-1], (0, 4))


def test_a_start_without_room_is_refused():
    with pytest.raises(InputError, match="open floor"):
        Routes(Floor.empty((0.4, 0.4)))


@pytest.mark.parametrize(
    ("yaws", "low", "high"),
    [(np.zeros(100), 0, 0), (np.arange(60) * 3, 0, 0), (np.arange(180) * 4, 0.5, 0.6)],
    ids=["standing still", "half a turn", "two turns"],
)
def test_a_revisit_is_a_return_to_a_view_that_was_lost(yaws, low, high):
    scene = make_scene(0, "room", "simple")
    assert low <= revisits(scene, [scene.view(0, 0, yaw).camera_to_world[0] for yaw in yaws]) <= high


def test_coverage_is_the_floor_near_the_trail():
    places = np.column_stack([np.linspace(0, 10, 7000), np.zeros(7000)])
    assert coverage(places, places[:2100]) == pytest.approx(0.5, abs=0.01)

"""A camera that walks through a scene. A policy yields one control a frame, and sees the agent move in between."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...scenes.objects import pose
from ...scenes.scene import EYE_HEIGHT
from .routes import BODY_RADIUS, Routes

Random = np.random.Generator

MOVE_FRAMES = 16
"""The length of a scripted move, which is the miniatures' chunk."""
_SWEEP = 90
"""The least turn of a scripted sweep in degrees. It is the lens's width, so the first view is lost."""
_MOST_YAW_RATE = 3.5
"""The fastest that an exploring camera turns, in degrees a frame."""
_LEAD = 0.45
"""How many metres the target of a chase stays ahead of the agent."""
_EASING = 0.25
"""The share by which speed and turn approach their wanted values in each frame, which smooths the path."""
_EXPLORE_FRAMES = 130
"""The most frames spent heading for a new place before circling one, so that every clip has revisits."""


class Steering(NamedTuple):
    lateral: float = 0.0
    """The sideways speed, in metres a frame to the right."""
    forward: float = 0.0
    yaw_rate: float = 0.0
    """The rate of turn, in degrees a frame to the right."""
    pitch: float = 0.0
    """The camera's tilt, in degrees above the horizon."""


class Agent:
    def __init__(self, routes: Routes, position: np.ndarray, yaw: float) -> None:
        self.routes, self.position, self.yaw = routes, position, yaw
        self.control = Steering()
        self.poses = [pose(position[0], position[1], yaw, 0, EYE_HEIGHT)]

    @property
    def axes(self) -> np.ndarray:
        """The agent's right and forward directions in (x, z), as the columns of a 2×2 matrix."""
        return pose(0, 0, self.yaw)[:3:2, :3:2]

    @property
    def trail(self) -> np.ndarray:
        return np.array(self.poses)[:, :3:2, 3]

    def step(self, control: Steering) -> None:
        """Move for one frame. A step into an obstacle slides along it, or stops."""
        travel = self.axes @ (control.lateral, control.forward)
        options = self.position + travel * [(1, 1), (1, 0), (0, 1)]
        self.position = next(iter(options[self.routes.clearance(options) >= BODY_RADIUS]), self.position)
        self.yaw, self.control = self.yaw + control.yaw_rate, control
        self.poses.append(pose(self.position[0], self.position[1], self.yaw, control.pitch, EYE_HEIGHT))


def walk(routes: Routes, motion: str, frames: int, rng: Random) -> np.ndarray:
    """Walk through a scene, and return N×4×4 camera-to-world poses. Scripted motion starts at the origin."""
    scripted = motion == "script"
    agent = Agent(routes, np.zeros(2) if scripted else rng.choice(routes.places), rng.uniform(0, 360))
    for control in itertools.islice((pace if scripted else navigate)(agent, rng), frames - 1):
        agent.step(control)
    return np.array(agent.poses)


def navigate(agent: Agent, rng: Random) -> Iterator[Steering]:
    """Explore new places and circle a nearby one, in turn."""
    while True:
        yield from itertools.islice(explore(agent, rng), _EXPLORE_FRAMES)
        yield from track(agent, rng)


def explore(agent: Agent, rng: Random) -> Iterator[Steering]:
    """Head for one of the places that lie furthest from everywhere the agent has been."""
    remoteness = agent.routes.remoteness(agent.trail[::8])
    goal = rng.choice(agent.routes.places[remoteness >= np.quantile(remoteness, 0.85)])
    yield from _follow(agent, agent.routes.between(agent.position, goal), rng)


def track(agent: Agent, rng: Random) -> Iterator[Steering]:
    """Follow a target two or three times round a nearby loop, looking where it goes or at the loop's middle."""
    routes, radius = agent.routes, rng.uniform(1.0, 1.7)
    room = np.minimum(routes.clearance(routes.places), radius + 1)
    distance = np.linalg.norm(routes.places - agent.position, axis=1)
    centre = routes.places[np.argmax(room - 0.4 * np.abs(distance - radius) + rng.uniform(0, 0.2, len(room)))]
    angles = np.arctan2(*(agent.position - centre)) + rng.choice((-1, 1)) * np.linspace(0, 2 * np.pi, 9)
    corners = centre + radius * np.column_stack([np.sin(angles), np.cos(angles)])
    lap = [routes.between(start, end) for start, end in itertools.pairwise(corners)]
    route = np.concatenate([routes.between(agent.position, corners[0]), *lap * rng.integers(2, 4)])
    yield from _follow(agent, route, rng, centre if rng.random() < 0.35 else None)


def _follow(agent: Agent, route: np.ndarray, rng: Random, watched: np.ndarray | None = None) -> Iterator[Steering]:
    """Chase a target that runs along `route`. The head sways, so that the agent also moves sideways."""
    speed, period, phase = rng.uniform(0.05, 0.08), rng.uniform(90, 160), rng.uniform(0, 2 * np.pi)
    pitch, target = rng.uniform(-9, 5), 0
    for frame in range(int(3 * len(route) * agent.routes.floor.cell / speed) + 60):
        while target < len(route) - 1 and np.linalg.norm(route[target] - agent.position) < _LEAD:
            target += 1
        if frame and target == len(route) - 1:
            return
        heading = (route[target] - agent.position) @ agent.axes
        gaze = (route[min(target + 4, len(route) - 1)] if watched is None else watched) - agent.position
        sway = np.sin(phase + 2 * np.pi * frame / period)
        error = (np.degrees(np.arctan2(*gaze)) + 12 * sway - agent.yaw + 180) % 360 - 180
        lateral, forward = heading * speed / max(np.linalg.norm(heading), _LEAD) / (1 + (error / 90) ** 2)
        wanted = np.array([lateral, forward, np.clip(error / 8, -_MOST_YAW_RATE, _MOST_YAW_RATE), pitch + 3 * sway])
        yield Steering(*(agent.control + (wanted - agent.control) * (_EASING, _EASING, _EASING, 0.04)))


def pace(agent: Agent, rng: Random) -> Iterator[Steering]:
    """Move as a camera script does: in sweeps that are wide enough to lose the view, and in straight steps."""
    direction = rng.choice((-1, 1))
    while True:
        start = agent.yaw
        while abs(agent.yaw - start) < _SWEEP:
            yield from [Steering(yaw_rate=direction * rng.triangular(2, 4, 4))] * MOVE_FRAMES
        direction = -direction
        if rng.random() < 0.7:
            yield from [_straight(agent, rng)] * MOVE_FRAMES


def _straight(agent: Agent, rng: Random) -> Steering:
    """Choose a step forward, back, left or right at random, among those that keep a metre from everything."""
    for lateral, forward in rng.permutation([(0, 1), (0, -1), (1, 0), (-1, 0)]) * rng.uniform(0.04, 0.08):
        way = agent.position + np.arange(1, MOVE_FRAMES + 1)[:, None] * (agent.axes @ (lateral, forward))
        if agent.routes.clearance(way).min() >= 1:
            return Steering(lateral, forward)
    return Steering()

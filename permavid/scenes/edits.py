"""Random edits whose true result is known, for benchmarks and the ablation."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from ..camera import CameraPath
from ..errors import InputError
from .layouts import Random, pick, random_object
from .lights import LIGHTS
from .objects import colours_near
from .scene import Scene, with_article

Action = Literal["add", "remove", "recolour"]

_PROBE = (104, 60)
"""The size of the picture in which objects are measured."""
_LEAST_SHARE = 0.015
"""An edit of an object that fills less of the picture could hardly be scored."""
_MOST_SHARE = 0.35
"""An edit of one that fills more is hardly local."""


@dataclass(frozen=True)
class SceneEdit:
    """A change to a scene, with the words that would ask an image editor for it."""

    before: Scene
    scene: Scene
    """The scene after the edit."""
    action: Action | Literal["relight"]
    prompt: str
    target: str = ""
    """The name of the object that a local edit changed."""

    @property
    def scope(self) -> Literal["global", "local"]:
        return "global" if self.action == "relight" else "local"

    @property
    def geometry(self) -> bool:
        return self.action in ("add", "remove")

    def mask(self, path: CameraPath, size: tuple[int, int]) -> np.ndarray:
        """Where the edited object is or was, without its shadow; bool T×H×W. A global edit covers everything."""
        if self.action == "relight":
            return np.ones((len(path), size[1], size[0]), bool)
        return (self.before if self.action == "remove" else self.scene).mask(self.target, path, size)


def global_edit(scene: Scene, seed: int) -> SceneEdit:
    """Give a scene another time of day or another weather, at random."""
    light = pick(np.random.default_rng(seed), [name for name in LIGHTS if name != scene.light])
    return SceneEdit(scene, scene.relight(light), "relight", LIGHTS[light].prompt)


def local_edit(scene: Scene, view: CameraPath, seed: int, action: Action | None = None) -> SceneEdit:
    """Adds, removes or recolours something that fills 1.5% to 35% of the picture at the last pose of `view`."""
    rng, view = np.random.default_rng(seed), view[-1]
    actions = [action] if action else [get_args(Action)[index] for index in rng.permutation(3)]
    for choice in actions:
        if edit := {"add": _add, "remove": _remove, "recolour": _recolour}[choice](scene, view, rng):
            return edit
    raise InputError(f"this view has nothing of a fair size to {' or '.join(actions)}: choose another pose")


def _noticeable(scene: Scene, view: CameraPath) -> np.ndarray:
    """List the numbers of the objects that are neither tiny nor huge in a view."""
    ids = scene.object_ids(view, _PROBE)
    shares = np.bincount(ids[ids >= 0], minlength=len(scene.objects)) / ids.size
    return np.flatnonzero((shares >= _LEAST_SHARE) & (shares <= _MOST_SHARE))


def _add(scene: Scene, view: CameraPath, rng: Random) -> SceneEdit | None:
    floor, camera = scene.floor, view.camera_to_world[0]
    eye, heading = camera[::2, 3], np.arctan2(camera[0, 2], camera[2, 2])
    spread = 0.6 * np.arctan(0.5 / view.intrinsics[0, 0])
    for _ in range(60):
        bearing, distance = heading + rng.uniform(-spread, spread), rng.uniform(2.2, 7)
        x, z = eye + distance * np.array([np.sin(bearing), np.cos(bearing)])
        item = random_object(rng, scene.kind, scene.style).placed(x, z, np.degrees(bearing) + rng.uniform(-35, 35))
        if floor.fits(item, 0.1, eye, 1.5) and len(scene.objects) in _noticeable(edited := scene.add(item), view):
            return SceneEdit(scene, edited, "add", f"add {with_article(item.label)}", edited.objects[-1].name)
    return None


def _remove(scene: Scene, view: CameraPath, rng: Random) -> SceneEdit | None:
    loose = [scene.objects[index] for index in _noticeable(scene, view) if not scene.objects[index].fixed]
    if not loose:
        return None
    item = pick(rng, loose)
    return SceneEdit(scene, scene.remove(item.name), "remove", f"remove the {item.label}", item.name)


def _recolour(scene: Scene, view: CameraPath, rng: Random) -> SceneEdit | None:
    seen = [scene.objects[index] for index in _noticeable(scene, view)]
    paintable = [item for item in seen if not item.fixed] or [item for item in seen if item.kind == "building"]
    if not paintable:
        return None
    item = pick(rng, paintable)
    colour = pick(rng, colours_near(item.colour)[-5:])
    return SceneEdit(scene, scene.recolour(item.name, colour), "recolour", f"make the {item.label} {colour}", item.name)

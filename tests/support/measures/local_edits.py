"""What comes back after a local edit, and what is kept: python -m benchmarks.local_edits [--recording FOLDER]"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from permavid import CameraPath, InputError, World
from permavid.scenes import make_scene
from permavid.scenes.edits import local_edit
from permavid.train.synthesis.policies import walk
from permavid.train.synthesis.routes import Routes

from ..flaws import as_predicted
from ..truth import Footage, locate, surface

KEY = (255, 0, 255)
SIZE, CHUNK, CHUNKS, STRIDE = (256, 144), 8, 5, 6
"""Every sixth pose of a walk is filmed, so 8 frames span the turns of a chunk of 49."""


@dataclass(frozen=True)
class Case:
    action: str
    footage: Footage
    shown: np.ndarray
    """T×H×W: the old object, or the place of the new one."""
    edited: np.ndarray
    depth: np.ndarray | None = None
    """The edited view's depth, where an object is added: without it, the object has no true place to compare with."""

    @property
    def cut_off(self) -> bool:
        """Whether part of the object lies outside the edited view, where no edit can say how far it goes."""
        return bool(self.shown[-1].sum() > self.shown[-1, 1:-1, 1:-1].sum())


@dataclass(frozen=True)
class Errors:
    rotation: float = 0.0
    """The share of each chunk's turn by which its stored rotations are off. Errors carry on into later chunks."""
    depth: float = 1.0
    steady: bool = True
    """Whether all chunks err the same way, or each in a direction of its own."""


CONDITIONS = {
    "exact": Errors(),
    "15% and ×1.3, every chunk alike": Errors(0.15, 1.3),
    "15% and ×1.3, each chunk its own way": Errors(0.15, 1.3, steady=False),
}


def scene_cases(seeds: range) -> Iterator[Case]:
    for seed in seeds:
        scene, rng = make_scene(seed, "room" if seed % 2 else "outdoor"), np.random.default_rng(seed)
        poses = walk(Routes(scene.floor), "navigate", STRIDE * CHUNK * CHUNKS + 1, rng)[::STRIDE]
        path = CameraPath(poses, (0.5, 0.5 * SIZE[0] / SIZE[1], 0.5, 0.5))
        try:
            edit = local_edit(scene, path, seed, ("add", "remove", "recolour")[seed % 3])
        except InputError:
            continue  # The walk ended with nothing of a fair size in view.
        (images, depths), shown = scene.render(path, SIZE), edit.mask(path, SIZE)
        (edited,), (depth,) = edit.scene.render(path[-1], SIZE)
        if edit.action == "add":
            edited[shown[-1]] = KEY
        else:
            images[shown] = KEY
        yield Case(edit.action, Footage(images, depths, path), shown, edited, depth if edit.action == "add" else None)


def recorded_cases(footage: Footage, seeds: range) -> Iterator[Case]:
    """The surface within 30 cm of a random point is the object. The edit gives it back its true colours."""
    for seed in seeds:
        rng, length = np.random.default_rng(seed), CHUNK * CHUNKS + 1
        frames = slice(start := int(rng.integers(len(footage) - length)), start + length)
        images, depths, path = footage.images[frames].copy(), footage.depths[frames], footage.path[frames]
        centre, shown = rng.choice(surface(depths[-1], path[-1], depths[-1] > 1.5)), depths > 0
        for frame, known in enumerate(shown):
            known[known.copy()] = np.linalg.norm(surface(depths[frame], path[frame]) - centre, axis=1) < 0.3
        edited = images[-1].copy()
        images[shown] = KEY
        yield Case("recolour", Footage(images, depths, path), shown, edited)


def measure(case: Case, errors: Errors, seed: int = 0) -> np.ndarray:
    """Stale references, references, old pixels that came back, the object's pixels, colour kept, colour known."""
    stored = _with_errors(case.footage, errors, np.random.default_rng(seed))
    before = World.from_footage(stored.images, stored.depths, stored.path, camera_scale=1)
    after = before.edit(case.edited, case.shown[-1], depth=case.depth, geometry=case.action != "recolour")
    back = stored.path[::-1]
    stale = total = 0
    for start in range(0, len(back) - 1, CHUNK):
        chunk = CameraPath.concatenate([back[0], back[start + 1 : start + CHUNK + 1]])
        for reference, picture in zip(
            after.retrieve(chunk, fill=True), after.reference_pictures(chunk, fill=True), strict=True
        ):
            total += 1
            stale += case.action != "add" and _keyed(picture).sum() > 0.02 * case.shown[reference.frame].sum()
    old, new = before.render(back[::2]), after.render(back[::2])
    came_back, area = _came_back(case, old.rgb, new.rgb, new.known, errors)
    return np.array([stale, total, came_back, area, (old.known & new.known).sum(), old.known.sum()])


def removed_anywhere(footage: Footage, seed: int, degraded: bool = False) -> tuple[int, int, np.ndarray]:
    """A small thing is removed at a random frame of a recording: the surface within 20 cm of a point.

    Its pixels that come back, those that there were, and the share of colour left in each view that never showed it.
    """
    rng, shown, images = np.random.default_rng(seed), footage.depths > 0, footage.images.copy()
    frame = int(rng.integers(len(footage)))
    centre = rng.choice(surface(footage.depths[frame], footage.path[frame], footage.depths[frame] > 1))
    for number, known in enumerate(shown):
        known[known.copy()] = (
            np.linalg.norm(surface(footage.depths[number], footage.path[number]) - centre, axis=1) < 0.2
        )
    images[shown] = KEY
    depths = [as_predicted(depth, rng) for depth in footage.depths] if degraded else footage.depths
    before = World.from_footage(images, depths, footage.path, camera_scale=1)
    after = before.cut_to(frame).edit(footage.images[frame], shown[frame], geometry=True)
    old, new = (world.memory.render(footage.path[::2]) for world in (before, after))
    kept = (old.known & new.known).sum(axis=(1, 2)) / old.known.sum(axis=(1, 2))
    return _keyed(new.rgb).sum(), _keyed(old.rgb).sum(), kept[~shown[::2].any(axis=(1, 2))]


def whole_frustum_rule(case: Case) -> np.ndarray:
    """The same counts when every frame that overlaps the edited view by over 0.4 is dropped whole, as in the paper."""
    footage, rng = case.footage, np.random.default_rng(0)
    shape = footage.depths.shape[1:]
    inside = surface(8 * rng.random(shape) ** (1 / 3), footage.path[-1], rng.random(shape) < 0.05)
    places = (locate(inside, footage.path[frame], shape) for frame in range(len(footage) - 1))
    overlap = [((z > 0) & (x >= 0) & (x < shape[1]) & (y >= 0) & (y < shape[0])).mean() for x, y, z in places]
    kept = [*np.flatnonzero(np.less_equal(overlap, 0.4)), len(footage) - 1]
    before = World.from_footage(footage.images, footage.depths, footage.path)
    after = World.from_footage([*footage.images[kept[:-1]], case.edited], footage.depths[kept], footage.path[kept])
    old, new = before.render(footage.path[::-2]), after.render(footage.path[::-2])
    came_back, area = _came_back(case, old.rgb, new.rgb, new.known, Errors())
    stale = case.shown[kept[:-1]].any(axis=(1, 2))
    return np.array([stale.sum(), len(stale), came_back, area, (old.known & new.known).sum(), old.known.sum()])


def _came_back(case: Case, old: np.ndarray, new: np.ndarray, known: np.ndarray, errors: Errors) -> tuple[int, int]:
    if case.action != "add":
        return _keyed(new).sum(), _keyed(old).sum()
    if errors != Errors():
        return 0, 0  # With wrong poses, a new object has no true place in the warp to compare with.
    place = np.stack([cv2.erode(mask.view(np.uint8), np.ones((3, 3))) for mask in case.shown[::-2]]).view(bool)
    return (place & known & ~_keyed(new)).sum(), place.sum()


def _keyed(rgb: np.ndarray) -> np.ndarray:
    return (np.abs(rgb.astype(np.int16) - KEY) < 64).all(axis=-1)


def _with_errors(footage: Footage, errors: Errors, rng: np.random.Generator) -> Footage:
    signs = np.repeat(
        rng.choice((-1, 1), (1 if errors.steady else CHUNKS, 2)), CHUNK * (CHUNKS if errors.steady else 1), 0
    )
    true, poses = footage.path.camera_to_world, footage.path.camera_to_world.copy()
    for frame, sign in enumerate(signs[:, 0], 1):
        turn = Rotation.from_matrix(true[frame, :3, :3] @ true[frame - 1, :3, :3].T).as_rotvec()
        stored = Rotation.from_rotvec(turn * (1 + sign * errors.rotation)).as_matrix()
        poses[frame, :3, :3] = stored @ poses[frame - 1, :3, :3]
    scales = errors.depth ** np.r_[signs[0, 1], signs[:, 1]]
    depths = footage.depths * scales[:, None, None].astype(np.float32)
    return replace(footage, depths=depths, path=CameraPath(poses, footage.path.intrinsics))

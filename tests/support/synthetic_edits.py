"""Seeded edits whose truth is known, passed through the distortions measured on real image editors."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from permavid import CameraPath, InputError
from permavid.media.depth_maps import read_depth
from permavid.media.images import read_image, resize
from permavid.scenes import Scene, make_scene
from permavid.scenes.edits import global_edit, local_edit

Random = np.random.Generator
Size = tuple[int, int]

SIZES = ((832, 480), (832, 480), (416, 240), (320, 240), (224, 128), (128, 96))
LOCAL = ("add", "remove", "recolour", "large", "paste", "erase", "stain", "pair")
GLOBAL = ("relight", "grade", "subtle", "evening", "style")
KINDS = (*LOCAL, *GLOBAL, "nothing")
RENDERED = ("add", "remove", "recolour", "large", "relight")
"""The kinds that need a procedural scene. The others are painted on any picture."""


@dataclass(frozen=True)
class Case:
    kind: str
    before: np.ndarray
    depth: np.ndarray
    clean: np.ndarray
    """The edit as it was meant."""
    edited: np.ndarray
    """The edit as an editor returns it."""
    region: np.ndarray
    """The object, and every pixel that moved by more than 8 levels."""
    geometry: bool

    @property
    def scope(self) -> str:
        return "local" if self.kind in LOCAL else "global" if self.kind in GLOBAL else "none"


def make_case(seed: int, footage: Path | None = None, sizes: Sequence[Size] = SIZES, kind: str | None = None) -> Case:
    """`footage` is a folder with color/*.jpg and depth/*.png. It serves two in three of the painted edits."""
    rng = np.random.default_rng(seed)
    kind, size = kind or KINDS[seed % len(KINDS)], sizes[rng.integers(len(sizes))]
    if kind in RENDERED:
        before, depth, clean, shape, geometry = _rendered(rng, kind, size)
    else:
        recording = footage if rng.random() < 2 / 3 else None
        before, depth = _real_view(rng, recording, size) if recording else _film(*_view(rng), size)
        clean, shape = _painted(rng, "paste" if kind == "erase" else kind, before, depth)
        before, clean = (clean, before) if kind == "erase" else (before, clean)
        geometry = kind in ("paste", "erase", "pair")
    region = shape | (cv2.absdiff(before, clean).max(axis=2) > 8)
    return Case(kind, before, depth, clean, distort(rng, clean) if rng.random() < 0.9 else clean, region, geometry)


def distort(rng: Random, image: np.ndarray) -> np.ndarray:
    """Shift and zoom by up to 6 px, sharpen, recolour slightly, add grain, and perhaps resize and save as JPEG."""
    height, width = image.shape[:2]
    moves = rng.uniform(-1, 1, (2, 2))
    shift, growth = moves * rng.uniform(1, 6) / np.abs(moves).sum(axis=0).max()
    zoom = 1 + 2 * growth / (width, height)
    matrix = np.column_stack([np.diag(zoom), shift - growth])
    image = cv2.warpAffine(image, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    image = image + rng.uniform(0, 1) * (image - _blur(image, rng.uniform(0.8, 2)))
    image = recolour(image, rng.uniform(0.96, 1.04, 3), rng.uniform(0.97, 1.03), rng.uniform(0.94, 1.06))
    image = _bytes(image + rng.uniform(-3, 3) + rng.normal(0, rng.uniform(0, 2), image.shape))
    if rng.random() < 0.5:
        scale, aspect = rng.uniform(0.8, 1.7), rng.uniform(0.97, 1.03)
        image = resize(image, (round(width * scale * aspect), round(height * scale)))
    if rng.random() < 0.5:
        quality = cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(75, 96))
        image = cv2.imdecode(cv2.imencode(".jpg", image[..., ::-1], quality)[1], cv2.IMREAD_COLOR)[..., ::-1]
    return np.ascontiguousarray(image)


def recolour(image: np.ndarray, gain: Any = 1.0, gamma: float = 1.0, saturation: float = 1.0) -> np.ndarray:
    colour = 255 * (np.clip(image, 0, 255) / 255) ** gamma * gain
    gray = colour @ (0.299, 0.587, 0.114)
    return _bytes(gray[..., None] + saturation * (colour - gray[..., None]))


def _view(rng: Random) -> tuple[Scene, CameraPath]:
    style = "simple" if rng.random() < 0.15 else "rich"
    scene = make_scene(int(rng.integers(2**31)), str(rng.choice(["room", "outdoor"])), style=style)
    return scene, scene.view(0, 0, rng.uniform(0, 360), rng.uniform(-12, 3))


def _film(scene: Scene, view: CameraPath, size: Size) -> tuple[np.ndarray, np.ndarray]:
    images, depths = scene.render(view, size)
    return images[0], depths[0]


def _real_view(rng: Random, footage: Path, size: Size) -> tuple[np.ndarray, np.ndarray]:
    files = sorted((footage / "color").glob("*.jpg"))
    file = files[rng.integers(len(files))]
    depth = cv2.resize(
        read_depth(footage / "depth" / f"{file.stem}.png", "millimetres"), size, interpolation=cv2.INTER_NEAREST
    )
    return resize(read_image(file), size), depth


def _rendered(rng: Random, kind: str, size: Size) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, bool]:
    """Before, its depth, after, the object's pixels, and whether geometry changed."""
    while True:
        scene, view = _view(rng)
        if kind == "relight":
            relit, depth = _film(global_edit(scene, int(rng.integers(99))).scene, view, size)
            return _film(scene, view, size)[0], depth, relit, np.zeros(depth.shape, bool), False
        if kind == "large":
            try:
                edit = local_edit(scene, view, int(rng.integers(99)))
            except InputError:
                continue
            old, new, shape, geometry = scene, edit.scene, edit.mask(view, size)[0], edit.geometry
        elif name := _small_object(rng, scene, view, size):
            colour = (np.add(scene.find(name).colour, rng.integers(60, 196, 3)) % 256).tolist()
            other = scene.recolour(name, tuple(colour)) if kind == "recolour" else scene.remove(name)
            old, new = (other, scene) if kind == "add" else (scene, other)
            shape, geometry = scene.mask(name, view, size)[0], kind != "recolour"
        else:
            continue
        (before, depth), (after, _) = _film(old, view, size), _film(new, view, size)
        changed = cv2.absdiff(before, after).max(axis=2) > 8
        if 0.002 < changed.mean() < (0.35 if kind == "large" else 0.04):  # A lamp's light can change half the frame.
            return before, depth, after, shape if geometry else changed, geometry


def _small_object(rng: Random, scene: Scene, view: CameraPath, size: Size) -> str | None:
    ids = scene.object_ids(view, (104, round(104 * size[1] / size[0])))
    shares = np.bincount(ids[ids >= 0], minlength=len(scene.objects)) / ids.size
    names = [
        item.name
        for item, share in zip(scene.objects, shares, strict=True)
        if not item.fixed and 0.002 <= share <= 0.02
    ]
    return names[rng.integers(len(names))] if names else None


def _painted(rng: Random, kind: str, image: np.ndarray, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edited picture, and the pixels of the object if there is one."""
    if kind == "pair":
        once, first = _painted(rng, "paste", image, depth)
        twice, second = _painted(rng, "paste", once, depth)
        return twice, first | second
    if kind not in LOCAL:
        return image if kind == "nothing" else _bytes(_look(rng, kind, image, depth)), np.zeros(depth.shape, bool)
    shape = _blob(rng, image.shape[:2])
    if kind == "stain":
        away_from_clipping = np.where(image[shape].mean(axis=0) > 128, -1, 1)
        tint = rng.permutation([rng.uniform(15, 25), rng.uniform(0, 25), rng.uniform(0, 25)]) * away_from_clipping
        return _bytes(image + shape[..., None] * tint), shape
    radius = np.sqrt(shape.sum() / np.pi)
    shadow = cv2.warpAffine(
        shape.astype(np.float32), np.array([[1, 0, 0.6 * radius], [0, 1, 0.6 * radius]]), shape.shape[::-1]
    )
    shaded = image * (1 - rng.uniform(0, 0.4) * _blur(shadow, 0.2 * radius))[..., None]
    colour = (image[shape].mean(axis=0) + rng.uniform(30, 226, 3)) % 256
    pattern = image[::-1, ::-1] - image[::-1, ::-1][shape].mean(axis=0)
    return _bytes(np.where(shape[..., None], colour + rng.uniform(0, 1) * pattern, shaded)), shape


def _blob(rng: Random, shape: tuple[int, ...]) -> np.ndarray:
    """A box or an ellipse that fills 0.2% to 2% of the frame, anywhere up to its border."""
    area, aspect = np.prod(shape) * 0.002 * 10 ** rng.random(), 2 ** rng.uniform(-1.3, 1.3)
    power = rng.choice([2, 20])
    radii = np.sqrt(area / (np.pi if power == 2 else 4) * np.array([aspect, 1 / aspect]))
    offsets = (np.indices(shape).transpose(1, 2, 0) - rng.uniform(radii, shape - radii)) / radii
    return (np.abs(offsets) ** power).sum(axis=2) <= 1


def _look(rng: Random, kind: str, image: np.ndarray, depth: np.ndarray) -> np.ndarray:
    if kind == "evening":
        return recolour(image, rng.uniform(0.05, 0.25) * np.array([0.7, 0.8, 1.2]), rng.uniform(1, 1.8))
    if kind == "subtle":
        looks: list[tuple] = [
            (1.14, 1, 1),
            (0.87, 1, 1),
            ((1.13, 1, 0.85), 1, 1),
            ((0.87, 1, 1.14), 1, 1),
            (1, 1.22, 1),
            (1, 0.82, 1),
        ]
        return recolour(image, *looks[rng.integers(len(looks))])
    if kind == "grade":
        looks = [
            ((1.1, 0.75, 0.5), 1.2, 1),
            (0.55, 1, 1),
            (1, 0.55, 1),
            (1, 1, 0),
            (1, 1, 1.8),
            ((0.6, 0.8, 1.2), 1, 0.6),
        ]
        return recolour(image, *looks[rng.integers(len(looks))])
    return _style(rng, image, depth)


def _style(rng: Random, image: np.ndarray, depth: np.ndarray) -> np.ndarray:
    choice, scale = rng.integers(5), image.shape[1] / 320
    if choice == 0:
        outlines = cv2.Canny(_bytes(_blur(image, 1)), 30, 80)[..., None] > 0
        return np.where(outlines, 0, cv2.medianBlur(image, 5) // 48 * 48 + 24)
    if choice == 1:
        haze = 1 - np.exp(-np.where(depth > 0, depth, 6)[..., None] / 12)
        return image * (1 - haze) + 215 * haze
    if choice == 2:
        return np.roll(image, 1, axis=2)
    if choice == 3:
        light = cv2.resize(rng.uniform(0.5, 1.4, (3, 4)), image.shape[1::-1], interpolation=cv2.INTER_CUBIC)
        return image * light[..., None]
    strokes = _blur(rng.normal(size=image.shape), 1.5 * scale + 0.5)
    return _blur(image, 1.5 * scale) + 10 * strokes / strokes.std()


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma)


def _bytes(image: np.ndarray) -> np.ndarray:
    return np.rint(image).clip(0, 255).astype(np.uint8)

"""A 360° panorama as the footage of a camera that looks all around."""

from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from ..camera import CameraPath
from ..depth.alignment import align
from ..depth.predictor import DepthPredictor
from ..geometry.projection import pixels, project, projections
from ..media.filters import Size, nearest
from ..media.images import SKY, resize, size_of
from ..store.segment import jpeg
from ..store.sources import Source, SourceFile

_LEAST_WIDTH = 512
"""Pixels. A narrower picture would give views too small to use, and is taken as an ordinary one."""
_OVERLAP = 0.75
"""Neighbouring views lie this share of a view apart."""
_DEPTH_MAP = (512, 256)
"""The size of the map in which the views' predicted distances are merged."""
_WIDEST_VIEW = 1920
"""Pixels. The views are kept up to this width for delivery, at about half a megabyte each."""
_WORTH_KEEPING = 1.2
"""Views are kept for delivery if they are this many times as wide as the working size."""
_QUALITY = 95
"""The JPEG quality of those views, which is that of a camera's own files."""


def is_panorama(image: np.ndarray) -> bool:
    """Whether an image is equirectangular: twice as wide as high, with sides that meet and one colour at each pole."""
    width, height = size_of(image)
    if width < _LEAST_WIDTH or abs(width / height - 2) > 0.02:
        return False
    small = resize(image, (256, 128)).astype(np.float32)

    def change(first: np.ndarray, second: np.ndarray) -> float:
        return float(np.abs(first - second).mean())

    neighbours, strangers = change(small[:, 1:], small[:, :-1]), change(small[:, 64:], small[:, :-64])
    sides_meet = change(small[:, 0], small[:, -1]) < min(2.5 * neighbours + 0.5, 0.6 * strangers)
    return sides_meet and all(change(row[64:], row[:-64]) < 0.6 * strangers for row in small[[0, -1]])


def look_around(lens: np.ndarray) -> CameraPath:
    """Return rings of views that cover the sphere. The horizon comes last, and ends on the panorama's middle."""
    across, up = 2 * np.arctan(0.5 / lens[:2])
    rings = int(np.ceil((np.pi / 2 - up / 2) / (_OVERLAP * up)))
    angles = []
    for pitch in sorted(np.linspace(-1, 1, 2 * rings + 1) * (np.pi / 2 - 0.45 * up), key=lambda pitch: -abs(pitch)):
        count = int(np.ceil(2 * np.pi * np.cos(max(abs(pitch) - up / 2, 0)) / (_OVERLAP * across)))
        angles += [(2 * np.pi * (turn + 1) / count, pitch) for turn in range(count)]
    poses = np.tile(np.eye(4), (len(angles), 1, 1))
    poses[:, :3, :3] = Rotation.from_euler("YX", angles).as_matrix().round(12)
    return CameraPath(poses, lens)


def cut_views(
    image: np.ndarray, distance: np.ndarray | None, path: CameraPath, size: Size, predictor: DepthPredictor | None
) -> tuple[list[np.ndarray], list[np.ndarray] | None]:
    """Return each view's picture and depth. A panorama's own depth map holds distances from the camera."""
    sharp_enough = round(2 * np.pi * path.intrinsics[0, 0] * size[0])
    image = resize(image, (sharp_enough, sharp_enough // 2)) if image.shape[1] > sharp_enough else image
    views = [path[number] for number in range(len(path))]
    pictures = [_seen(image, view, size, cv2.INTER_CUBIC) for view in views]
    if distance is None and predictor is not None:
        distance = _predicted_distance(pictures, views, predictor)
    if distance is None:
        return pictures, None
    depths = [_seen(distance, view, size, cv2.INTER_NEAREST) for view in views]
    return pictures, [np.where(depth < SKY, depth / _ray_lengths(views[0], size), SKY) for depth in depths]


def sharp_views(image: np.ndarray, path: CameraPath, size: Size, scratch: Path | None) -> Source | None:
    """Cut the views again with all the detail that the panorama has, if that is more than the working size holds."""
    width = min(round(image.shape[1] / (2 * np.pi * path.intrinsics[0, 0])), _WIDEST_VIEW)
    if width < _WORTH_KEEPING * size[0]:
        return None
    larger = width, round(width * size[1] / size[0])
    files = (jpeg(one, _QUALITY).tobytes() for one in cut_views(image, None, path, larger, None)[0])
    return Source(tuple(SourceFile.of_bytes(scratch, one, ".jpg") for one in files), tuple(range(len(path))), larger)


def _predicted_distance(pictures: list[np.ndarray], views: list[CameraPath], predictor: DepthPredictor) -> np.ndarray:
    """Predict a panorama's distances view by view, each fitted to those before it. The horizon goes first."""
    size, (width, height) = size_of(pictures[0]), _DEPTH_MAP
    longitude, latitude = (pixels(np.zeros((height, width)))[:2] - 0.5) * [[2 * np.pi], [np.pi]]
    ring = np.cos(latitude)
    directions = np.stack([ring * np.sin(longitude), np.sin(latitude), ring * np.cos(longitude), 0 * ring])
    total, weights = np.zeros((2, height, width), np.float32)
    for picture, view in zip(pictures[::-1], views[::-1], strict=True):
        known = _seen(_mean_distance(total, weights), view, size, cv2.INTER_NEAREST) / _ray_lengths(view, size)
        prediction = nearest(np.asarray(predictor.predict(picture[None]))[0], size)
        distance = align(prediction, known, predictor.metric)(prediction) * _ray_lengths(view, size)
        u, v = (
            values.clip(-1, 2).reshape(height, width).astype("f4")
            for values in project(projections(view)[0], directions)[:2]
        )
        there = cv2.remap(distance.astype(np.float32), u * size[0] - 0.5, v * size[1] - 0.5, cv2.INTER_NEAREST)
        weight = (np.minimum(u, 1 - u).clip(0) * np.minimum(v, 1 - v).clip(0)) ** 2 * (there > 0)  # Views fade out.
        total, weights = total + weight / np.maximum(there, 1e-3), weights + weight
    return _mean_distance(total, weights)


def _mean_distance(inverse_depth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.divide(weights, inverse_depth, out=np.zeros_like(weights), where=inverse_depth > 0).clip(max=SKY)


def _rays(view: CameraPath, size: Size) -> np.ndarray:
    """Return each pixel's ray in the world's axes, as 3×(H·W). Each has length 1 along the view's own axis."""
    return np.linalg.inv(projections(view)[0])[:3] @ pixels(np.zeros(size[::-1]))


def _ray_lengths(view: CameraPath, size: Size) -> np.ndarray:
    return np.linalg.norm(_rays(view, size), axis=0).reshape(size[::-1]).astype(np.float32)


def _seen(panorama: np.ndarray, view: CameraPath, size: Size, interpolation: int) -> np.ndarray:
    x, y, z = _rays(view, size).reshape(3, size[1], size[0]).astype(np.float32)
    width, height = size_of(panorama)
    column = (np.arctan2(x, z) / (2 * np.pi) + 0.5) * width - 0.5
    row = ((np.arctan2(y, np.hypot(x, z)) / np.pi + 0.5) * height - 0.5).clip(1, height - 3)
    return cv2.remap(panorama, column, row, interpolation, borderMode=cv2.BORDER_WRAP)

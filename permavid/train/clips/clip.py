"""One posed clip. Pixels stay on disk until they are asked for."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...camera import CameraPath
from ...media.images import resize
from ...media.video import read_frames
from .layout import read_depths


@dataclass(frozen=True, eq=False)
class Clip:
    """Its frames are the video's frames that have a pose. A `size` stretches them, which leaves the intrinsics true."""

    name: str
    caption: str
    path: CameraPath
    size: tuple[int, int]
    video: Path
    video_frames: np.ndarray
    """For each pose, the number of its frame in the video."""
    depth_video: Path | None = None
    metric_depth: Path | None = None

    def __len__(self) -> int:
        return len(self.path)

    def frames(self, indices: Iterable[int], size: tuple[int, int] | None = None) -> np.ndarray:
        """uint8 N×H×W×3, in the order asked for."""
        return self._decode(self.video, indices, size or self.size)

    def depth_pictures(self, indices: Iterable[int], size: tuple[int, int] | None = None) -> np.ndarray | None:
        """The gray depth video as it is, uint8 N×H×W×3, if there is one."""
        return self._decode(self.depth_video, indices, size or self.size) if self.depth_video else None

    def depths(self, indices: Iterable[int]) -> np.ndarray | None:
        """float32 N×H×W in metres, if the dataset has metric depth."""
        if self.metric_depth is None:
            return None
        maps = list(read_depths(self.metric_depth, self.video_frames[list(indices)]))
        return np.array(maps, np.float32).reshape(-1, self.size[1], self.size[0])

    def _decode(self, video: Path, indices: Iterable[int], size: tuple[int, int]) -> np.ndarray:
        """Reads forwards, and each frame once."""
        numbers, order = np.unique(self.video_frames[list(indices)], return_inverse=True)
        images = np.empty((len(order), size[1], size[0], 3), np.uint8)
        for position, image in enumerate(read_frames(video, numbers)):
            images[order == position] = resize(image, size)
        return images

"""One posed clip. Pixels stay on disk until they are asked for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from ...camera import CameraPath
from ...geometry.projection import invert
from ...media.depth_maps import DepthMaps
from ...media.filters import nearest
from ...media.images import resize
from ...media.video import read_frames
from ...memory.pictures import depth_pictures
from .layout import GRAY_SPAN, read_depths, read_moving


@dataclass(frozen=True, eq=False)
class Clip:
    """A clip of a dataset, with a camera pose for each frame.

    Its frames are the video's frames that have a pose. A `size` stretches them, which leaves the intrinsics true.
    """

    name: str
    caption: str
    path: CameraPath
    size: tuple[int, int]
    video: Path
    video_frames: np.ndarray
    """For each pose, the number of its frame in the video."""
    depth_video: Path | None = None
    metric_depth: Path | None = None
    depth_maps: DepthMaps | None = None
    """A sensor's or a model's own depth files, for a clip that has neither a gray video nor a depth archive."""
    first_start: int = 0
    """The first frame at which a sample may start. Earlier frames serve only as memory."""

    def __len__(self) -> int:
        return len(self.path)

    @property
    def has_depth(self) -> bool:
        return self.depth_video is not None or self.depth_maps is not None

    @property
    def has_metres(self) -> bool:
        return self.metric_depth is not None or (self.depth_maps is not None and self.depth_maps.metric)

    def split(self, frame: int) -> tuple["Clip", "Clip"]:
        """Split off the frames before this one.

        The second clip starts its samples after them, and remembers them all.
        """
        head = replace(self, path=self.path[:frame], video_frames=self.video_frames[:frame])
        return head, replace(self, name=f"{self.name}, from frame {frame}", first_start=frame)

    def frames(self, indices: Iterable[int], size: tuple[int, int] | None = None) -> np.ndarray:
        """Decode frames as uint8 N×H×W×3, in the order asked for."""
        return self._decode(self.video, indices, size or self.size)

    def depth_pictures(self, indices: Iterable[int], size: tuple[int, int] | None = None) -> np.ndarray | None:
        """Draw depth as uint8 N×H×W×3 pictures in which near is white, if there is any.

        A gray video is taken as it is.
        """
        size = size or self.size
        if self.depth_maps is None:
            return self._decode(self.depth_video, indices, size) if self.depth_video else None

        @cache
        def inverse_depth_of(span: int) -> np.ndarray:
            frames = range(span * GRAY_SPAN, min((span + 1) * GRAY_SPAN, len(self)), GRAY_SPAN // 4)
            return invert(self._depths(frames, size))

        frames = list(indices)
        shown = zip(frames, self._depths(frames, size), strict=True)
        return np.array([depth_pictures([depth], inverse_depth_of(frame // GRAY_SPAN))[0] for frame, depth in shown])

    def depths(self, indices: Iterable[int], size: tuple[int, int] | None = None) -> np.ndarray | None:
        """Read depth as float32 N×H×W metres, if the dataset has metric depth."""
        return self._depths(indices, size or self.size) if self.has_metres else None

    def moving(self, indices: Sequence[int] | np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """Read the bool N×H×W masks of what is known to move."""
        masks = np.zeros((len(indices), size[1], size[0]), bool)
        if self.metric_depth:
            for position, mask in read_moving(self.metric_depth, self.video_frames[list(indices)]):
                masks[position] = resize(mask, size) > 0
        return masks

    def _depths(self, indices: Iterable[int], size: tuple[int, int]) -> np.ndarray:
        numbers = self.video_frames[list(indices)].tolist()
        if self.depth_maps is None:
            assert self.metric_depth
            maps = read_depths(self.metric_depth, numbers)
        else:
            maps = self.depth_maps.read(numbers)
        return np.array([nearest(depth, size) for depth in maps], np.float32).reshape(-1, size[1], size[0])

    def _decode(self, video: Path, indices: Iterable[int], size: tuple[int, int]) -> np.ndarray:
        """Decode some frames of a video, reading forwards and each frame only once."""
        numbers, order = np.unique(self.video_frames[list(indices)], return_inverse=True)
        images = np.empty((len(order), size[1], size[0], 3), np.uint8)
        for position, image in enumerate(read_frames(video, numbers)):
            images[order == position] = resize(image, size)
        return images

"""Video Depth Anything as a depth predictor."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from ..errors import InputError
from ..hub import fingerprint
from ..limits import MAX_SIDE
from ..media.images import as_image, size_of
from .encoder import PATCH
from .head import stretch
from .models import DEFAULT_MODEL, locate_model
from .network import Network, read_network
from .windows import predict_in_windows

_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
"""ImageNet's statistics of red, green and blue, by which the network's input is normalised."""


@dataclass(frozen=True, eq=False)
class VideoDepthAnything:
    network: Network = field(repr=False)
    metric: bool
    """Whether `predict` gives metres. Otherwise it gives inverse depth of unknown scale and shift."""
    device: torch.device
    dtype: torch.dtype
    """The precision of the arithmetic. The weights stay float32."""
    offload: bool
    """Whether the weights leave the device after each call."""
    identity: str | None = None

    @classmethod
    def load(
        cls,
        file: str | Path = DEFAULT_MODEL,
        *,
        metric: bool | None = None,
        device: str | torch.device | None = None,
        dtype: torch.dtype | None = None,
        offload: bool = False,
    ) -> "VideoDepthAnything":
        """Load a file, or one of `models.MODELS` by its short name.

        Metric and relative files hold the same tensors, so `metric` defaults to whether the file's name has that
        word. CUDA is used if there is one, in half precision.
        """
        path = locate_model(file)
        device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        dtype = dtype or (torch.float16 if device.type == "cuda" else torch.float32)
        metric = "metric" in path.name.lower() if metric is None else metric
        return cls(read_network(path), metric, device, dtype, offload, f"{fingerprint(path)}, metric={metric}")

    def predict(self, frames: Any, input_size: int = 518) -> np.ndarray:
        """Give the network's own T×H×W output for T×H×W×3 frames, which it sees at a short side of `input_size`."""
        if not PATCH <= input_size <= MAX_SIDE:
            raise InputError(f"The depth model's input size must be from {PATCH} to {MAX_SIDE}, not {input_size}.")
        images = [as_image(frame) for frame in frames if np.ndim(frame) == 3]
        if len(images) != len(frames) or len({image.shape for image in images}) != 1:
            raise InputError("The depth model needs T×H×W×3 frames: at least one, and all of one size.")
        width, height = size_of(images[0])
        with self._on_device():
            clip = _Clip(self.network, images, network_size((width, height), input_size), self.device)
            return predict_in_windows(clip.run_window, (len(images), height, width), self.metric)

    @contextmanager
    def _on_device(self) -> Iterator[None]:
        try:
            self.network.to(self.device)
            with torch.no_grad(), torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
                yield
        finally:
            if self.offload:
                self.network.cpu()
                torch.cuda.empty_cache()


def network_size(size: tuple[int, int], input_size: int) -> tuple[int, int]:
    """Give the size at which the network sees a frame: whole patches, and smaller for frames wider than 16:9."""
    aspect = max(size) / min(size)
    if aspect > 1.78:
        input_size = max(round(int(input_size * 1.777 / aspect) / PATCH), 1) * PATCH
    scale, least = input_size / min(size), -(-input_size // PATCH)
    width, height = (max(round(side * scale / PATCH), least) * PATCH for side in size)
    return width, height


class _Clip:
    """Runs windows over a clip. A frame is encoded once, however many slots and windows it fills."""

    def __init__(self, network: Network, images: list[np.ndarray], size: tuple[int, int], device: torch.device) -> None:
        self.network, self.images, self.size, self.device = network, images, size, device
        self.pyramids: dict[int, list[torch.Tensor]] = {}

    def run_window(self, frames: Sequence[int], slots: Sequence[int]) -> np.ndarray:
        self.pyramids = {frame: pyramid for frame, pyramid in self.pyramids.items() if frame in frames}
        self.pyramids |= {frame: self._encode(frame) for frame in set(frames) - self.pyramids.keys()}
        third, fourth = (torch.cat([self.pyramids[frame][level] for frame in frames]) for level in (2, 3))
        mixed = self.network.head.mix(third, fourth)
        return np.stack([self._finish(mixed[slot : slot + 1], frames[slot]) for slot in slots])

    def _encode(self, frame: int) -> list[torch.Tensor]:
        image = torch.tensor(self.images[frame].transpose(2, 0, 1).copy(), device=self.device)[None] / 255
        resized = functional.interpolate(image, self.size[::-1], mode="bicubic")
        mean, deviation = image.new_tensor([_MEAN, _DEVIATION])[..., None, None]
        return self.network.pyramid((resized - mean) / deviation)

    def _finish(self, mixed: torch.Tensor, frame: int) -> np.ndarray:
        first, second, _, _ = self.pyramids[frame]
        output = self.network.head.finish(mixed, first, second, self.size[::-1])
        return stretch(output, self.images[frame].shape[:2])[0, 0].cpu().numpy()

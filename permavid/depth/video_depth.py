"""Video Depth Anything as a depth predictor, which runs the network over a clip in overlapping windows."""

from collections.abc import Callable, Sequence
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
from .models import DEFAULT_MODEL, locate_model
from .network import PATCH, WINDOW, Network, read_network, stretch

_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
"""ImageNet's statistics of red, green and blue, by which the network's input is normalised."""
STRIDE = 22
"""The number of frames from the start of one window to the start of the next."""
CARRIED_SLOTS = (0, 12, *range(24, WINDOW))
"""The slots of a window that open the next one: two anchors for the scale, then eight frames to cross-fade."""
_ANCHORS = 2
_FADE = np.linspace(0, 1, len(CARRIED_SLOTS) - _ANCHORS)

RunWindow = Callable[[Sequence[int], Sequence[int]], np.ndarray]
"""A function that runs one window, given the frame in each slot, and gives the output of the slots asked for."""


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
        clip = _Clip(self.network, images, network_size((width, height), input_size), self.device)
        try:
            self.network.to(self.device)
            with torch.no_grad(), torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
                return predict_in_windows(clip.run_window, (len(images), height, width), self.metric)
        finally:
            if self.offload:
                self.network.cpu()
                clip.pyramids.clear()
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


def predict_in_windows(run: RunWindow, shape: tuple[int, int, int], metric: bool) -> np.ndarray:
    """Compute the official T×H×W result, skipping the windows and outputs that have no part in it."""
    count = shape[0]
    result = np.zeros(shape, np.float32)
    frames: list[int] = []
    anchors: list[np.ndarray] = []
    starts = [0, *range(STRIDE, count - _ANCHORS - 1, STRIDE)]
    for start in starts:
        carried = [frames[slot] for slot in CARRIED_SLOTS] if start else []
        frames = carried + [min(start + slot, count - 1) for slot in range(len(carried), WINDOW)]
        shown = range(_ANCHORS + 1 if start else 0, min(WINDOW, count - start))
        slots = [*range(_ANCHORS if start and not metric else 0), *shown]
        outputs = dict(zip(slots, run(frames, slots), strict=True))
        if not metric and start:
            outputs = _aligned(outputs, anchors)
        if not metric and start != starts[-1]:
            anchors = [anchors[0] if start else outputs[0], outputs[CARRIED_SLOTS[1]]]
        for slot in shown:
            share = _FADE[slot - _ANCHORS] if slot < len(carried) else 1.0
            result[start + slot] += share * (outputs[slot] - result[start + slot])
    return result


def _aligned(outputs: dict[int, np.ndarray], anchors: list[np.ndarray]) -> dict[int, np.ndarray]:
    """Scale and shift relative depth by least squares, so that the anchor frames agree with their earlier output."""
    new, old = np.array([outputs[slot] for slot in range(_ANCHORS)], float), np.array(anchors, float)
    if new.var() == 0:
        return outputs
    scale = float(np.mean((new - new.mean()) * old) / new.var())
    shift = float(old.mean() - scale * new.mean())
    return {slot: np.maximum(output * scale + shift, 0) for slot, output in outputs.items()}

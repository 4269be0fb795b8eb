"""A depth model for the miniature's scenes: it reads the structure of a generated frame.

It plays the part that Video Depth Anything has in the paper. It learns in half a minute, on scenes of its own.
"""

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...camera import CameraPath
from ...geometry.projection import invert
from ...media.images import SKY, resize, size_of
from .stage import PROBE_SEEDS, Staging

STEPS = 900
"""The training steps of the depth probe, which take about half a minute."""
_BATCH, _VIEWS = 16, 8
_MOST_BLUR = 3.5
"""The largest blur of its training pictures in pixels, to cover the softest generated frames."""
_METRES = 3.0
"""The depth at which the network's output is 1."""


class DepthProbe:
    metric = True

    def __init__(self, size: tuple[int, int]) -> None:
        self._size = size
        images, depths = _examples(size, scenes=STEPS // 2)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self._network = _Network()
            _fit(self._network, images, torch.from_numpy(invert(depths) * _METRES))

    @torch.inference_mode()
    def predict(self, frames: np.ndarray) -> np.ndarray:
        inputs = _as_input(np.array([resize(frame, self._size) for frame in frames]))
        return (_METRES / self._network(inputs).clamp(min=_METRES / SKY)).numpy()


class _Network(nn.Module):
    """A U-Net. It is told each pixel's row, since a box is as far away as the ground on which it stands."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([_block(4, 16, 2), _block(16, 24, 2), _block(24, 48, 2)])
        self.up = nn.ModuleList([_block(48 + 24, 32, 1), _block(32 + 16, 16, 1)])
        self.head = nn.Sequential(nn.Conv2d(16, 4, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, images: Tensor) -> Tensor:
        rows = torch.linspace(-1, 1, images.shape[2])[:, None].expand_as(images[:, :1])
        x, skips = torch.cat([images, rows], 1).contiguous(memory_format=torch.channels_last), []
        for block in self.down:
            skips.append(x := block(x))
        for block, skip in zip(self.up, skips[-2::-1], strict=True):
            x = block(torch.cat([functional.interpolate(x, skip.shape[2:]), skip], 1))
        return self.head(x)[:, 0]


def _block(inputs: int, outputs: int, stride: int) -> nn.Module:
    first = [nn.Conv2d(inputs, outputs, 3, stride, 1), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*first, nn.Conv2d(outputs, outputs, 3, 1, 1), nn.BatchNorm2d(outputs), nn.ReLU())


def _examples(size: tuple[int, int], scenes: int) -> tuple[np.ndarray, np.ndarray]:
    shots = []
    for seed in range(PROBE_SEEDS, PROBE_SEEDS + scenes):
        stage, rng = Staging.of(seed, size), np.random.default_rng(seed)
        views = [stage.scene.view(rng.uniform(-1, 1), rng.uniform(-1, 1), rng.uniform(0, 360)) for _ in range(_VIEWS)]
        shots.append(stage.film(stage.with_lens(CameraPath.concatenate(views).camera_to_world)))
    images, depths = map(np.concatenate, zip(*shots, strict=True))
    return images, depths


def _as_input(images: np.ndarray) -> Tensor:
    """Make the network's input, with each picture's mean and contrast taken out so that the light doesn't matter."""
    pixels = torch.from_numpy(images).permute(0, 3, 1, 2).float()
    pixels = pixels - pixels.mean((2, 3), keepdim=True)
    return pixels / (pixels.std((1, 2, 3), keepdim=True) + 4)


def _spoilt(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Blur and blotch a picture at random, as generated frames are."""
    sigma, pixels = rng.uniform(0.3, _MOST_BLUR), image[..., rng.permutation(3)].astype(np.float32)
    blotches = cv2.resize(rng.normal(0, 2 * sigma, (4, 8, 3)).astype(np.float32), size_of(image))
    return cv2.GaussianBlur(pixels, (0, 0), sigma) + blotches


def _fit(network: nn.Module, images: np.ndarray, inverse_depth: Tensor) -> None:
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=STEPS)
    rng = np.random.default_rng(0)
    for _ in range(STEPS):
        batch = rng.integers(len(images), size=_BATCH)
        inputs = _as_input(np.array([_spoilt(image, rng) for image in images[batch]]))
        loss = functional.smooth_l1_loss(network(inputs), inverse_depth[batch], beta=0.1)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    network.eval()

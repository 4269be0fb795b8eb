"""The layout of VACE's context, for every backbone, generator and training run.

The released weights depend on each detail here. K is the number of references, T of frames, n of latent frames.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..camera import CameraPath
from ..strides import WAN

GRAY = 127
"""VACE's value for a missing pixel. As a signal it is -1/255, not 0."""
LATENT_CHANNELS = 16
CACHED_LATENTS = 64
"""How many references are kept encoded. Each takes 1.6 MB at 832×480, with its picture."""


@dataclass(frozen=True)
class Conditioning:
    """All that a chunk is sampled from, but for the prompt and the seed."""

    context: Tensor
    """float32 1×96×(K+n)×H/8×W/8, normalised: 16 inactive channels, 16 reactive ones, 64 of the mask."""
    references: int = 0
    path: CameraPath | None = None
    """The T poses for the camera adapter; None where the adapter takes no part."""
    reference_poses: CameraPath | None = None
    """Where the K references were taken, in the coordinates of `path`. Only an adapter trained on them reads them."""

    @property
    def size(self) -> tuple[int, int]:
        return self.context.shape[4] * WAN.cell, self.context.shape[3] * WAN.cell

    @property
    def latent_shape(self) -> tuple[int, ...]:
        return (1, LATENT_CHANNELS, *self.context.shape[2:])

    @property
    def reference_latents(self) -> Tensor:
        """The references' own latents, 1×16×K×H/8×W/8. In training they go in front of the clip's latents."""
        return self.context[:, :LATENT_CHANNELS, : self.references]

    def noise(self, seed: int) -> Tensor:
        """Draw the starting noise as the authors do: float32 on the CPU, with the last K frames moved to the front."""
        noise = torch.randn(self.latent_shape, generator=torch.Generator().manual_seed(seed))
        return noise.roll(self.references, dims=2)


class Conditioner:
    """Builds conditioning with one VAE, and keeps the latents that later chunks will need again."""

    def __init__(self, encode: Callable[[Tensor], Tensor], device: torch.device | None = None) -> None:
        """A control video goes to `device` as bytes, a quarter of its size as a clip, and is masked there."""
        self._encode, self._device = encode, device
        self._still = lru_cache(CACHED_LATENTS)(partial(_encode_still, encode))
        self._gray = lru_cache(CACHED_LATENTS)(partial(_encode_gray, encode))

    @torch.no_grad()
    def from_references(
        self,
        first_frame: np.ndarray,
        references: Sequence[np.ndarray],
        path: CameraPath,
        reference_poses: CameraPath | None = None,
    ) -> Conditioning:
        """Lay out PermaVid's conditioning: the references in order, one kept frame, and gray for the other poses.

        Every image is uint8 H×W×3, at a size that `WAN.snapped` gives.
        """
        frames, (height, width) = len(path), first_frame.shape[:2]
        inactive = self._encode(_followed_by(to_clip(first_frame[None]), 0.0, frames))
        # The mask is 1 on the kept first frame too: VACE samples the mask in time, and never picks that frame.
        mask = inactive.new_ones(1, WAN.cell * WAN.cell, *inactive.shape[2:])
        video = torch.cat([inactive, self._gray(frames, height, width), mask], dim=1)
        padding = (0, 0, 0, 0, 0, 0, 0, video.shape[1] - LATENT_CHANNELS)
        stills = [functional.pad(self._still(image.tobytes(), image.shape), padding) for image in references]
        return Conditioning(torch.cat([*stills, video], dim=2), len(stills), path, reference_poses)

    @torch.no_grad()
    def from_control(self, video: np.ndarray, mask: np.ndarray) -> Conditioning:
        """Lay out stock VACE's conditioning from uint8 T×H×W×3 frames and a mask that is true where to generate."""
        generate = torch.tensor(mask, device=self._device)
        inactive = self._encode(to_clip(video, self._device).masked_fill_(generate, 0))
        reactive = self._encode(to_clip(video, self._device).masked_fill_(~generate, 0))
        count = WAN.latent_frames(len(video))
        sampled = generate[(2 * torch.arange(count) + 1) * len(video) // (2 * count)]
        return Conditioning(torch.cat([inactive, reactive, _fold(sampled.cpu().float())], dim=1))


def _encode_still(encode: Callable[[Tensor], Tensor], pixels: bytes, shape: tuple[int, ...]) -> Tensor:
    return encode(to_clip(np.frombuffer(pixels, np.uint8).reshape(1, *shape)))


def _encode_gray(encode: Callable[[Tensor], Tensor], frames: int, height: int, width: int) -> Tensor:
    """Encode the clip for VACE's reactive channels when there is no control: a frame of zeros, then gray."""
    return encode(_followed_by(torch.zeros(1, 3, 1, height, width), GRAY * 2 / 255 - 1, frames))


def to_clip(frames: np.ndarray, device: torch.device | None = None) -> Tensor:
    """Turn uint8 T×H×W×3 frames into a float32 1×3×T×H×W clip in -1...1."""
    pixels = torch.from_numpy(np.require(frames, requirements=["C", "W"])).to(device).permute(3, 0, 1, 2)
    return pixels.to(torch.float32, copy=True, memory_format=torch.contiguous_format)[None].mul_(2 / 255).sub_(1)


def to_frames(clip: Tensor) -> np.ndarray:
    """Turn a clip back into uint8 frames. It rounds, since truncating would darken each chunk by half a level."""
    pixels = clip[0].add(1).mul_(255 / 2).round_().clamp_(0, 255).byte()
    return pixels.permute(1, 2, 3, 0).contiguous().cpu().numpy()


def _followed_by(frame: Tensor, value: float, frames: int) -> Tensor:
    return functional.pad(frame, (0, 0, 0, 0, 0, frames - 1), value=value)


def _fold(mask: Tensor) -> Tensor:
    """Fold an n×H×W mask into 1×64×n×H/8×W/8, so that each pixel of a latent cell becomes a channel."""
    return functional.pixel_unshuffle(mask[:, None], WAN.cell).transpose(0, 1)[None]

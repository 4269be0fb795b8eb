"""What a generator needs from a host's Wan: ComfyUI's in the nodes, diffusers' everywhere else."""

from collections.abc import Callable
from typing import Protocol

from torch import Tensor

from .conditioning import Conditioning


class Backbone(Protocol):
    """A Wan model with its VAE, its text encoder and its sampler settings.

    Clips are 1×3×T×H×W in -1...1, with T = 4n-3. Latents are 1×16×n×H/8×W/8, normalised by channel. All are float32.
    Latents are on the CPU. A decoded clip may stay on the GPU, where making bytes of it is quicker.

    It may also state `device`, to be given its clips there; `uses_text`, false if it reads no prompt; `focal_lengths`,
    the range that it was trained on; and `mixes_tasks`, false if it can't inpaint and follow depth in one chunk.
    """

    @property
    def has_camera(self) -> bool:
        """Whether the model has a camera adapter, through which it can be told the poses."""

    @property
    def chunk_frames(self) -> int | None:
        """The chunk length that the checkpoint was trained for, if it names one."""

    def encode(self, clip: Tensor) -> Tensor:
        """Encode a clip as the mean of the VAE's posterior."""

    def denoise(
        self, conditioning: Conditioning, prompt: str, seed: int, on_step: Callable[[int, int], None]
    ) -> Tensor:
        """Sample from `conditioning.noise(seed)`. The result still starts with the reference frames."""

    def decode(self, latents: Tensor) -> Tensor: ...

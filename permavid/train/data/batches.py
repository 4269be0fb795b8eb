"""Samples as the model takes them, laid out by the code that inference uses, and the caches that speed this up."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from ...camera import CameraPath
from ...generation.conditioning import Conditioner, to_clip
from ...generation.sampling import TEXT_TOKENS
from ...hub import fingerprint
from ..folder import write_tensors
from .samples import Sample

_PROMPTS_AT_ONCE = 1000
"""How many captions are embedded for each load of the text encoder, which bounds the RAM that they take."""


class TensorCache:
    """A folder of tensors, each under a digest of what it was made from.

    Runs may share the folder, since entries are kept apart by the `model` that made them.
    """

    def __init__(self, folder: Path, model: Path) -> None:
        self._folder = folder / fingerprint(model)

    def file(self, source: bytes | memoryview, note: object = "") -> Path:
        digest = hashlib.sha256(source)
        digest.update(str(note).encode())
        return self._folder / digest.hexdigest()[:2] / f"{digest.hexdigest()[2:40]}.safetensors"

    def of(self, encode: Callable[[Tensor], Tensor], dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
        """Wrap a VAE's encoder, which computes in `dtype`, so that it encodes each clip only once."""

        def cached(clip: Tensor) -> Tensor:
            if not (file := self.file(clip.contiguous().numpy().data, (clip.shape, dtype))).is_file():
                write_tensors(file, {"value": encode(clip)})
            return load_file(file)["value"]

        return cached


class Texts:
    """The text embeddings of a run's captions, on disk.

    Captions are embedded before training, so that the text encoder never shares the GPU with the model.
    """

    def __init__(self, folder: Path, cache: Path) -> None:
        self._folder, self._cache = folder, TensorCache(cache, folder / "text_encoder")

    def prepare(self, captions: Iterable[str], device: torch.device) -> None:
        from ...generation.diffusers_wan.text import TextEncoder  # Slow, and needless for a model without text.

        missing = [caption for caption in captions if not self._cache.file(caption.encode()).is_file()]
        for start in range(0, len(missing), _PROMPTS_AT_ONCE):
            some = missing[start : start + _PROMPTS_AT_ONCE]
            for caption, embedding in zip(some, TextEncoder(self._folder, device)(some), strict=True):
                write_tensors(self._cache.file(caption.encode()), {"value": embedding.bfloat16()})

    def __getitem__(self, caption: str) -> Tensor:
        """Read a caption's embedding, padded with zeros to the model's count of tokens."""
        text = load_file(self._cache.file(caption.encode()))["value"].float()
        return functional.pad(text, (0, 0, 0, TEXT_TOKENS - len(text)))


@dataclass(frozen=True)
class Batch:
    latents: Tensor
    """The clean latents, B×16×(K+n)×h×w: the references, then the clip."""
    context: Tensor
    paths: list[CameraPath]
    text: Tensor | None
    """The captions' embeddings, B×512×4096, or None for a model that reads no text."""
    references: int
    serials: list[int]
    reference_poses: Sequence[CameraPath] = ()


class Batcher:
    def __init__(self, encode: Callable[[Tensor], Tensor], texts: Texts | None, device: torch.device) -> None:
        self._encode, self._conditioner, self._texts, self._device = encode, Conditioner(encode), texts, device

    @torch.no_grad()
    def __call__(self, samples: Sequence[Sample]) -> Batch:
        latents, contexts = [], []
        for sample in samples:
            if sample.control:
                conditioning = self._conditioner.from_control(sample.control.video, sample.control.mask)
            else:
                conditioning = self._conditioner.from_references(sample.frames[0], list(sample.references), sample.path)
            latents.append(torch.cat([conditioning.reference_latents, self._encode(to_clip(sample.frames))], dim=2))
            contexts.append(conditioning.context)
        return Batch(
            latents=torch.cat(latents).to(self._device),
            context=torch.cat(contexts).to(self._device),
            paths=[sample.path for sample in samples],
            text=torch.stack([self._texts[one.caption] for one in samples]).to(self._device) if self._texts else None,
            references=len(samples[0].references),
            serials=[sample.serial for sample in samples],
            reference_poses=[sample.reference_poses for sample in samples],
        )

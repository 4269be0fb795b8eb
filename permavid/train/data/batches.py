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
from ...generation.conditioning import Conditioner, Conditioning, to_clip
from ...generation.sampling import TEXT_TOKENS
from ...hub import fingerprint
from ..results import write_tensors
from .samples import Sample

_PROMPTS_AT_ONCE = 1000
"""How many captions are embedded for each load of the text encoder, which bounds the RAM that they take."""


class TensorCache:
    def __init__(self, folder: Path, model: Path) -> None:
        """Runs may share the folder: entries are kept apart by the `model` that made them."""
        self._folder = folder / fingerprint(model)

    def file(self, source: bytes | memoryview, note: object = "") -> Path:
        digest = hashlib.sha256(source)
        digest.update(str(note).encode())
        return self._folder / digest.hexdigest()[:2] / f"{digest.hexdigest()[2:40]}.safetensors"


def cached_encoder(encode: Callable[[Tensor], Tensor], cache: TensorCache, dtype: torch.dtype) -> Callable:
    def cached(clip: Tensor) -> Tensor:
        file = cache.file(clip.contiguous().numpy().data, (clip.shape, dtype))
        if not file.is_file():
            _write(file, encode(clip))
        return _read(file)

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
                _write(self._cache.file(caption.encode()), embedding.bfloat16())

    def __getitem__(self, caption: str) -> Tensor:
        return _read(self._cache.file(caption.encode())).float()


def _write(file: Path, tensor: Tensor) -> None:
    write_tensors(file, {"value": tensor})


def _read(file: Path) -> Tensor:
    return load_file(file)["value"]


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
            conditioning = self._conditioning(sample)
            latents.append(torch.cat([conditioning.reference_latents, self._encode(to_clip(sample.frames))], dim=2))
            contexts.append(conditioning.context)
        return Batch(
            latents=torch.cat(latents).to(self._device),
            context=torch.cat(contexts).to(self._device),
            paths=[sample.path for sample in samples],
            text=self._text(samples),
            references=len(samples[0].references),
            serials=[sample.serial for sample in samples],
            reference_poses=[sample.reference_poses for sample in samples],
        )

    def _conditioning(self, sample: Sample) -> Conditioning:
        if sample.control:
            return self._conditioner.from_control(sample.control.video, sample.control.mask)
        return self._conditioner.from_references(sample.frames[0], list(sample.references), sample.path)

    def _text(self, samples: Sequence[Sample]) -> Tensor | None:
        if self._texts is None:
            return None
        texts = (self._texts[sample.caption] for sample in samples)
        return torch.stack([functional.pad(text, (0, 0, 0, TEXT_TOKENS - len(text))) for text in texts]).to(
            self._device
        )

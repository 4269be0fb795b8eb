"""ComfyUI's IMAGE and MASK tensors, to and from the library's arrays."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import psutil
import torch
from torch import Tensor

from ...permavid.errors import InputError
from ...permavid.media.depth_maps import DepthMaps
from ...permavid.media.images import as_image


def pictures(batch: Tensor) -> Iterator[np.ndarray]:
    return (as_image(image.float().cpu().numpy()) for image in batch)


def picture(batch: Tensor) -> np.ndarray:
    return as_image(only(batch, "image"))


def only(batch: Tensor | np.ndarray, name: str) -> np.ndarray:
    if len(batch) != 1:
        raise InputError(f"'{name}' is a batch of {len(batch)}, and this node takes one. Use Image From Batch.")
    return array(batch)[0]


def array(batch: Tensor | np.ndarray) -> np.ndarray:
    return batch.float().cpu().numpy() if isinstance(batch, Tensor) else batch


def depth_maps(depth: Tensor | np.ndarray, kind: str = "auto") -> DepthMaps | np.ndarray:
    """Return depth maps in metres. The `kind` says what an IMAGE holds; an array is in metres already."""
    return DepthMaps.of_pictures(array(depth), kind) if isinstance(depth, Tensor) else depth


def some_maps(maps: DepthMaps | np.ndarray, frames: Sequence[int]) -> Iterator[np.ndarray]:
    return maps.read(frames) if isinstance(maps, DepthMaps) else map(maps.__getitem__, frames)


def depth_map(depth: Tensor | np.ndarray | None, kind: str = "auto") -> np.ndarray | None:
    if depth is None:
        return None
    only(depth, "depth")
    return depth_maps(depth, kind)[0]


def painted(mask: Tensor | None) -> np.ndarray | None:
    """Return the one mask of a batch, or None for the blank one that Load Image gives when nothing was painted."""
    return only(mask.reshape(-1, *mask.shape[-2:]), "mask") if mask is not None and mask.any() else None


def masks(batch: Tensor | None) -> list[np.ndarray] | None:
    return list(array(batch.reshape(-1, *batch.shape[-2:]))) if batch is not None and batch.any() else None


def united(batch: Tensor | None) -> np.ndarray | None:
    """Unite a segmenter's batch, of one mask for each thing, into one mask."""
    return np.max(each, axis=0) if (each := masks(batch)) else None


def image_batch(images: Iterable[np.ndarray], count: int, size: tuple[int, int]) -> Tensor:
    """Stack `count` uint8 images of one size as an IMAGE, which ComfyUI keeps whole in RAM at 12 bytes a pixel."""
    check_fits(count, size)
    batch = torch.empty(count, size[1], size[0], 3)
    for slot, image in zip(batch.numpy(), images, strict=True):
        np.divide(image, np.float32(255), out=slot)
    return batch


def image_of(image: np.ndarray) -> Tensor:
    return image_batch([image], 1, (image.shape[1], image.shape[0]))


def mask_batch(masks: Any) -> Tensor:
    return torch.from_numpy(np.asarray(masks, np.float32))


def check_fits(count: int, size: tuple[int, int]) -> None:
    needed, free = 12 * count * size[0] * size[1], psutil.virtual_memory().available
    if needed > free:
        raise InputError(
            f"{count:,} frames of {size[0]}×{size[1]} take {needed / 1e9:.1f} GB as an IMAGE, and {free / 1e9:.1f} GB "
            "of RAM is free. Take fewer frames; World to Video handles any length."
        )

"""Filters on ...×H×W tensors.

A mask is a float from 0 to 1 here, and is applied by multiplying. That makes every decision of the warp gradual, so
that it leaves no seam, and on a CPU it is many times as fast as booleans and `torch.where`.
"""

from collections.abc import Callable
from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional

from ..media.filters import Size

TINY = 1e-12
"""Added to a divisor that may be 0."""
_GPU_BYTES_PER_PIXEL = 400
"""Memory that must be free on a GPU for each pixel that is worked on, with a margin."""


def device_with_room(pixels: int) -> torch.device:
    """Choose where to work on so many pixels: on the GPU, unless a model has filled it.

    The forked workers of a data loader can't use a GPU at all.
    """
    if torch.utils.data.get_worker_info() or not torch.cuda.is_available():
        return torch.device("cpu")
    free = torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    return torch.device("cuda" if free > _GPU_BYTES_PER_PIXEL * pixels else "cpu")


def ramp(values: Tensor, zero: float, one: float) -> Tensor:
    """A mask that is 0 where the values are at `zero`, 1 where they are at `one`, and linear in between."""
    return (values - zero).mul_(1 / (one - zero)).clamp_(0, 1)


def positive(values: Tensor) -> Tensor:
    """A mask that is 1 where the values are above 0, and 0 elsewhere."""
    return values.sign().clamp_(min=0)


def pixel_centres(size: Size, device: torch.device) -> Tensor:
    """The 2×H×W coordinates x and y of each pixel's centre. They run from -1 to 1 across the picture."""
    x, y = ((torch.arange(side, device=device) + 0.5) * (2 / side) - 1 for side in size)
    return torch.stack(torch.broadcast_tensors(x, y[:, None]))


def look_up(maps: Tensor, coordinates: Tensor, mode: str = "bilinear") -> Tensor:
    """The values of C×H×W maps at 2×h×w coordinates, or of batches of both. A map repeats its edge outwards."""
    if maps.dim() == 3:
        return look_up(maps[None], coordinates[None], mode)[0]
    return functional.grid_sample(maps, coordinates.movedim(1, -1), mode, "border", False)


def displaced(maps: Tensor, flow: Tensor) -> Tensor:
    """Maps whose every pixel is taken from where a flow points. The shapes are those of `look_up`."""
    return look_up(maps, flow + pixel_centres((flow.shape[-1], flow.shape[-2]), flow.device))


def gradient(maps: Tensor) -> Tensor:
    """The change of maps from one pixel to the next, across and down, as 2×...×H×W."""
    padded = functional.pad(maps[None], (1, 1, 1, 1), "replicate")[0]
    return (
        torch.stack([padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2], padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]])
        / 2
    )


def resized(maps: Tensor, size: Size, mode: str = "bilinear") -> Tensor:
    """Maps at another size, by one of `interpolate`'s modes."""
    if maps.shape[-2:] == size[::-1]:
        return maps
    flat = functional.interpolate(maps.reshape(1, -1, *maps.shape[-2:]), size[::-1], mode=mode)
    return flat.reshape(*maps.shape[:-2], *size[::-1])


def halved(maps: Tensor) -> Tensor:
    """The mean of each 2×2 block of pixels."""
    return resized(maps, (max(maps.shape[-1] // 2, 1), max(maps.shape[-2] // 2, 1)))


def dilated(maps: Tensor, radius: int) -> Tensor:
    """The largest value within `radius` pixels of each, across and down."""
    return _over_squares(maps, radius, torch.maximum)


def eroded(maps: Tensor, radius: int) -> Tensor:
    """The smallest value within `radius` pixels of each, across and down."""
    return _over_squares(maps, radius, torch.minimum)


def blurred(maps: Tensor, radius: int) -> Tensor:
    """The mean of the values within `radius` pixels of each, across and down."""
    return _over_squares(maps, radius, torch.add) / (2 * radius + 1) ** 2


def _over_squares(maps: Tensor, radius: int, combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    padded = functional.pad(maps.reshape(-1, *maps.shape[-2:]), (radius,) * 4, "replicate")
    for axis in (-2, -1):
        padded = reduce(combine, (padded.narrow(axis, start, maps.shape[axis]) for start in range(2 * radius + 1)))
    return padded.reshape(maps.shape)

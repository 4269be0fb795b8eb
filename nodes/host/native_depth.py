"""ComfyUI's own Depth Anything 3 and MoGe as depth predictors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from ...permavid.camera.lens import field_of_view
from ...permavid.depth.frame_scale import on_one_scale
from ...permavid.media.images import SKY, size_of
from .stock import stock
from .tensors import image_batch

_DA3_VIEWS = 32
"""The most frames that Depth Anything 3 is shown together."""
_MOGE_FRAMES = 4
"""How many frames MoGe is given at once, which bounds its VRAM."""
_TOGETHER = {"mode": "multiview", "ref_view_strategy": "first", "pose_method": "cam_dec"}
_PLAUSIBLE = (15, 130)
"""The angles of view, in degrees, that are believed. An estimate beyond them is likely wrong."""


@dataclass(frozen=True, eq=False)
class DepthAnything3:
    model: Any
    metric = True
    """It gives depth and not its inverse. Only one of its models knows the unit, but the world aligns the scale."""

    def predict(self, frames: np.ndarray) -> np.ndarray:
        if 1 < len(frames) <= _DA3_VIEWS and self.model.model.diffusion_model.cam_dec is not None:
            return self._run(frames, **_TOGETHER)
        return on_one_scale(frames, np.concatenate([self._run(frame[None], mode="mono") for frame in frames]))

    def field_of_view(self, image: np.ndarray) -> float | None:
        """Only the models that see several views tell it. They give pixels of their own size, whose centre is cx."""
        if self.model.model.diffusion_model.cam_dec is None:
            return None
        pair = _batch(np.stack([image, image]))
        lens = stock("DA3Inference", da3_model=self.model, image=pair, mode=_TOGETHER)["intrinsics"][0, 0]
        return _plausible(float(lens[0, 0] / (2 * lens[0, 2])))

    def _run(self, frames: np.ndarray, **mode: str) -> np.ndarray:
        """Run one of the stock models on some frames. The sky comes back infinitely far."""
        geometry = stock("DA3Inference", da3_model=self.model, image=_batch(frames), mode=mode)
        depth = geometry["depth"].numpy()
        return np.where(geometry["sky"].numpy() >= 0.5, SKY, depth) if "sky" in geometry else depth


@dataclass(frozen=True, eq=False)
class Moge:
    model: Any
    metric = True

    def predict(self, frames: np.ndarray) -> np.ndarray:
        parts = [self._run(frames[start : start + _MOGE_FRAMES]) for start in range(0, len(frames), _MOGE_FRAMES)]
        return on_one_scale(frames, np.concatenate(parts))

    def field_of_view(self, image: np.ndarray) -> float | None:
        geometry = stock("MoGeInference", moge_model=self.model, image=_batch(image[None]), fov_x_degrees=0)
        return _plausible(float(geometry["intrinsics"][0, 0, 0]))

    def _run(self, frames: np.ndarray) -> np.ndarray:
        """The sky comes back infinitely far."""
        options = {"force_projection": False, "apply_mask": True}
        geometry = stock("MoGeInference", moge_model=self.model, image=_batch(frames), **options)
        return geometry["depth"].float().clamp(max=SKY).cpu().numpy()


def _plausible(focal: float) -> float | None:
    return field_of_view(focal) if focal > 0 and _PLAUSIBLE[0] < field_of_view(focal) < _PLAUSIBLE[1] else None


def _batch(frames: np.ndarray) -> Tensor:
    return image_batch(frames, len(frames), size_of(frames[0]))

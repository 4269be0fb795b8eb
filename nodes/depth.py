"""Nodes that load a depth model, estimate depth with it, or load depth from files."""

from pathlib import Path
from typing import Any

import folder_paths
import numpy as np
import torch
from comfy import model_management
from comfy_api.latest import io
from torch import Tensor

from ..permavid.depth import DepthPredictor
from ..permavid.depth.alignment import align
from ..permavid.depth.video_depth import VideoDepthAnything
from ..permavid.errors import InputError
from ..permavid.media.depth_kinds import Unscaled
from ..permavid.media.depth_maps import DEPTH_SUFFIXES, DepthMaps, depth_files
from ..permavid.media.images import size_of
from ..permavid.media.video import CLIP_SUFFIXES
from ..permavid.memory.pictures import depth_pictures
from .host import folders, made, progress
from .host.declaring import choice, node, output, socket
from .host.native_depth import DepthAnything3, Moge
from .host.sockets import DEPTH, DEPTH_MODEL, depth_kind_in
from .host.tensors import image_batch, pictures
from .host.uploads import file_in

_MODELS = "geometry_estimation"
_NATIVE_MODELS = [io.Custom("DA3_MODEL"), io.Custom("MOGE_MODEL")]
_WORKING_BYTES = 5.5e9
"""The VRAM that Video Depth Anything needs at any size. Its authors report 6.8 GB for Small and 23.6 GB for Large."""
_BYTES_PER_PARAMETER = 48
"""The further VRAM for each of its parameters: the slope of the line through those two figures."""


class ManagedDepth(VideoDepthAnything):
    """Video Depth Anything, for which ComfyUI makes room on the GPU before each run."""

    def predict(self, frames: Any, input_size: int = 518) -> np.ndarray:
        parameters = sum(parameter.numel() for parameter in self.network.parameters())
        model_management.free_memory(_WORKING_BYTES + _BYTES_PER_PARAMETER * parameters, self.device)
        return super().predict(frames, input_size)


_gives_model = output(DEPTH_MODEL, "depth_model", "For every node that has a depth_model input.")
_gives_depth = output(DEPTH, "depth", "Metres, for Start World, Start from Footage or Edit.")


@node("PermaVidLoadDepthModel", "Load Depth Model", "depth")
@_gives_model
def load_depth_model(
    model_name: str = choice(
        lambda: folder_paths.get_filename_list(_MODELS),
        "An official file in models/geometry_estimation. It counts as metric if its name has that word.",
        check=lambda name: None,  # The file may be missing: a start node that is given depth never runs this node.
    ),
) -> io.NodeOutput:
    """Loads Video Depth Anything. Small is Apache-2.0; Base and Large are for non-commercial use only."""
    if not (file := folder_paths.get_full_path(_MODELS, model_name)):
        raise InputError(f"There is no {model_name!r} in models/{_MODELS}. Download it, or give your own depth.")
    device = model_management.get_torch_device()
    dtype = torch.float16 if model_management.should_use_fp16(device) else torch.float32
    return io.NodeOutput(ManagedDepth.load(Path(file), device=device, dtype=dtype, offload=True))


@node("PermaVidNativeDepth", "Depth from DA3 or MoGe", "depth")
@_gives_model
def native_depth(
    model: Any = socket(io.MultiType, "From Load Depth Anything 3 or Load MoGe Model.", types=_NATIVE_MODELS),
) -> io.NodeOutput:
    """Makes ComfyUI's own Depth Anything 3 or MoGe the depth model."""
    return io.NodeOutput(made.identified(Moge(model) if hasattr(model, "infer") else DepthAnything3(model)))


@node("PermaVidEstimateDepth", "Estimate Depth", "depth")
@_gives_depth
@output(io.Image, "picture", "The same in gray: near is white.")
def estimate_depth(
    depth_model: DepthPredictor = socket(DEPTH_MODEL, "From Load Depth Model, or from Depth from DA3 or MoGe."),
    images: Tensor = socket(io.Image, "One image, or the frames of a clip in order."),
) -> io.NodeOutput:
    """Estimates the depth of an image, or of a clip's frames on one scale."""
    prediction = np.asarray(depth_model.predict(np.stack(list(pictures(images)))))
    depth = align(prediction[0], np.zeros_like(prediction[0]), depth_model.metric)(prediction)
    depth = depth if depth_model.metric else depth.view(Unscaled)
    return io.NodeOutput(depth, image_batch(depth_pictures(depth), len(depth), size_of(depth[0])))


@node("PermaVidLoadDepth", "Load Depth", "depth")
@_gives_depth
def load_depth(
    file: str = file_in(
        (*DEPTH_SUFFIXES, *CLIP_SUFFIXES),
        "A PNG, TIFF, EXR, PFM or NumPy file, or for a clip a folder of them or a gray video.",
        state=lambda file: file and [folders.stamp(one) for one in depth_files(folders.existing(file))],
        depth=True,
    ),
    *,
    depth_kind: str = depth_kind_in("the file"),
) -> io.NodeOutput:
    """Loads a depth map, or one for each frame of a clip, in full precision. With no file it gives none."""
    if not file:
        return io.NodeOutput(None)
    maps = DepthMaps.open(folders.existing(file), depth_kind)
    stack, tick = np.empty((len(maps), *maps[0].shape), np.float32), progress.ticks(len(maps))
    for slot, one in zip(stack, maps, strict=True):
        if one.shape != slot.shape:
            raise InputError(f"The folder {file} must hold depth maps of one size, and nothing else.")
        slot[:] = one
        tick()
    return io.NodeOutput(stack if maps.metric else stack.view(Unscaled))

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
from .host.checks import verdict
from .host.native_depth import DepthAnything3, Moge
from .host.sockets import DEPTH, DEPTH_MODEL, schema
from .host.tensors import image_batch, pictures
from .host.uploads import file_in

_MODELS = "geometry_estimation"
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


def _depth_model_out() -> io.Output:
    return DEPTH_MODEL.Output(display_name="depth_model", tooltip="For every node that has a depth_model input.")


def depth_kind_in(subject: str = "an IMAGE on `depth`") -> io.Input:
    tooltip = (
        f"What {subject} holds: metres, millimetres, a number of units to the metre, inverse (near is white) or "
        "relative (near is black). auto goes by the file's type, and refuses a map that looks otherwise."
    )
    return io.String.Input("depth_kind", default="auto", optional=True, tooltip=tooltip)


def _depth_out() -> io.Output:
    return DEPTH.Output(display_name="depth", tooltip="Metres, for Start World, Start from Footage or Edit.")


class LoadDepthModelNode(io.ComfyNode):
    """Loads Video Depth Anything. Small is Apache-2.0; Base and Large are for non-commercial use only."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = "An official file in models/geometry_estimation. It counts as metric if its name has that word."
        inputs = [io.Combo.Input("model_name", folder_paths.get_filename_list(_MODELS), tooltip=tooltip)]
        return schema(cls, "PermaVidLoadDepthModel", "Load Depth Model", "depth", inputs, [_depth_model_out()])

    @classmethod
    def validate_inputs(cls, model_name: str) -> bool:
        """Accept a missing file for now: a start node that is given depth never runs this node."""
        return True

    @classmethod
    def execute(cls, model_name: str) -> io.NodeOutput:
        if not (file := folder_paths.get_full_path(_MODELS, model_name)):
            raise InputError(f"There is no {model_name!r} in models/{_MODELS}. Download it, or give your own depth.")
        device = model_management.get_torch_device()
        dtype = torch.float16 if model_management.should_use_fp16(device) else torch.float32
        return io.NodeOutput(ManagedDepth.load(Path(file), device=device, dtype=dtype, offload=True))


class NativeDepthNode(io.ComfyNode):
    """Makes ComfyUI's own Depth Anything 3 or MoGe the depth model."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        kinds = [io.Custom("DA3_MODEL"), io.Custom("MOGE_MODEL")]
        inputs = [io.MultiType.Input("model", kinds, tooltip="From Load Depth Anything 3 or Load MoGe Model.")]
        return schema(cls, "PermaVidNativeDepth", "Depth from DA3 or MoGe", "depth", inputs, [_depth_model_out()])

    @classmethod
    def execute(cls, model: Any) -> io.NodeOutput:
        return io.NodeOutput(made.identified(Moge(model) if hasattr(model, "infer") else DepthAnything3(model)))


class EstimateDepthNode(io.ComfyNode):
    """Estimates the depth of an image, or of a clip's frames on one scale."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [
            DEPTH_MODEL.Input("depth_model", tooltip="From Load Depth Model, or from Depth from DA3 or MoGe."),
            io.Image.Input("images", tooltip="One image, or the frames of a clip in order."),
        ]
        outputs = [_depth_out(), io.Image.Output(display_name="picture", tooltip="The same in gray: near is white.")]
        return schema(cls, "PermaVidEstimateDepth", "Estimate Depth", "depth", inputs, outputs)

    @classmethod
    def execute(cls, depth_model: DepthPredictor, images: Tensor) -> io.NodeOutput:
        prediction = np.asarray(depth_model.predict(np.stack(list(pictures(images)))))
        depth = align(prediction[0], np.zeros_like(prediction[0]), depth_model.metric)(prediction)
        depth = depth if depth_model.metric else depth.view(Unscaled)
        return io.NodeOutput(depth, image_batch(depth_pictures(depth), len(depth), size_of(depth[0])))


class LoadDepthNode(io.ComfyNode):
    """Loads a depth map, or one for each frame of a clip, in full precision. With no file it gives none."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = "A PNG, TIFF, EXR, PFM or NumPy file, or for a clip a folder of them or a gray video."
        inputs = [file_in((*DEPTH_SUFFIXES, *CLIP_SUFFIXES), tooltip, depth=True), depth_kind_in("the file")]
        return schema(cls, "PermaVidLoadDepth", "Load Depth", "depth", inputs, [_depth_out()])

    @classmethod
    def validate_inputs(cls, file: str | None) -> bool | str:
        return verdict(folders.existing, file or None)

    @classmethod
    def fingerprint_inputs(cls, file: str, **_: Any) -> Any:
        return file and [folders.stamp(one) for one in depth_files(folders.existing(file))]

    @classmethod
    def execute(cls, file: str, depth_kind: str = "auto") -> io.NodeOutput:
        if not file:
            return io.NodeOutput(None)
        maps = DepthMaps.open(folders.existing(file), depth_kind)
        stack = np.empty((len(maps), *maps[0].shape), np.float32)
        for slot, one in zip(stack, progress.counted(maps, len(maps)), strict=True):
            if one.shape != slot.shape:
                raise InputError(f"The folder {file} must hold depth maps of one size, and nothing else.")
            slot[:] = one
        return io.NodeOutput(stack if maps.metric else stack.view(Unscaled))

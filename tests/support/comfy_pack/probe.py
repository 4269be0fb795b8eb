"""Hands the value on a wire to the test, and a test's arrays to a wire."""

import uuid
from pathlib import Path

import folder_paths
import numpy as np
import torch
from comfy_api.latest import InputImpl


class Probe:
    """A camera path is given as its poses, and a CONDITIONING as its text embedding."""

    CATEGORY, FUNCTION, OUTPUT_NODE, RETURN_TYPES = "tests", "show", True, ()

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"value": ("*",)}}

    def show(self, value):
        if isinstance(value, (str, int, float)):
            return {"ui": {"plain": [value]}}
        place = Path(folder_paths.base_path, "probes", uuid.uuid4().hex)
        place.parent.mkdir(exist_ok=True)
        value = value[0][0] if isinstance(value, list) else getattr(value, "camera_to_world", value)
        if isinstance(value, (torch.Tensor, np.ndarray)):
            np.save(place, np.asarray(value))
            return {"ui": {"array": [f"{place}.npy"]}}
        value.save(place)
        return {"ui": {"world": [str(place)]}}


class Sink(Probe):
    """Makes the node before it run, and keeps nothing."""

    def show(self, value):
        return ()


class Numbers:
    """A list, which makes ComfyUI run the next node once for each item."""

    CATEGORY, FUNCTION, RETURN_TYPES, OUTPUT_IS_LIST = "tests", "count", ("INT",), (True,)

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"last": ("INT",)}}

    def count(self, last):
        return (list(range(1, last + 1)),)


class Batch:
    """A .npy file of floats as an IMAGE or a MASK."""

    CATEGORY, FUNCTION, RETURN_TYPES = "tests", "load", ("*",)

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"file": ("STRING",)}}

    def load(self, file):
        return (torch.from_numpy(np.load(file)),)


class Latent(Batch):
    """A .npy file as a LATENT."""

    def load(self, file):
        return ({"samples": super().load(file)[0]},)


class CropVideo:
    """Stands in for the Crop Video of later ComfyUI versions, whose VIDEO has the crop's size but the whole file."""

    CATEGORY, FUNCTION, RETURN_TYPES = "tests", "crop", ("VIDEO",)

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"video": ("VIDEO",), **dict.fromkeys(("x", "y", "width", "height"), ("INT",))}}

    def crop(self, video, x, y, width, height):
        start, duration = video.get_active_trim_window()
        cropped = InputImpl.VideoFromFile(video.get_stream_source(), start_time=start, duration=duration)
        cropped._VideoFromFile__crop, cropped.get_dimensions = (x, y, width, height), lambda: (width, height)
        return (cropped,)

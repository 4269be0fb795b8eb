"""Hands the value on a wire to the test."""

import uuid
from pathlib import Path

import folder_paths
import numpy as np
import torch


class Probe:
    CATEGORY, FUNCTION, OUTPUT_NODE, RETURN_TYPES = "tests", "show", True, ()

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"value": ("*",)}}

    def show(self, value):
        if isinstance(value, (str, int, float)):
            return {"ui": {"plain": [value]}}
        place = Path(folder_paths.base_path, "probes", uuid.uuid4().hex)
        place.parent.mkdir(exist_ok=True)
        if isinstance(value, (torch.Tensor, np.ndarray)):
            np.save(place, np.asarray(value))
            return {"ui": {"array": [f"{place}.npy"]}}
        value.save(place)
        return {"ui": {"world": [str(place)]}}

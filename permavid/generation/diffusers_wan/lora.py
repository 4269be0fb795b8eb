"""LoRA files, checked against the model from their headers and then merged into its weights."""

import json
import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from ...errors import InputError
from ..architecture import Architecture, Shape
from ..headers import Header, Stored, load_tensors, read_header
from ..placement import CPU

logger = logging.getLogger(__name__)

_KEY = re.compile(
    r"(?:diffusion_model\.|transformer\.|base_model\.model\.|lora_unet_+)?(?P<layer>.+?)\."
    r"(?:(?P<down>lora_A|lora_down)(?:\.default)?\.weight|(?P<up>lora_B|lora_up)(?:\.default)?\.weight"
    r"|(?P<alpha>alpha)|(?P<diff>diff)|(?P<modulation>diff_m)|(?P<bias>diff_b|lora_B\.bias))"
)
_IMAGE_LAYERS = re.compile(r"[kv]_img|img_emb|add_[kv]_proj|image_embedder")


@dataclass(frozen=True)
class Lora:
    changes: Mapping[str, Mapping[str, Stored]]
    """For each of the model's tensors, by released name: a `diff`, or `down` and `up` with an optional `alpha`."""
    strength: float
    alpha: float | None
    """The alpha of layers that have none of their own. None scales them by 1."""

    def merged(self, tensors: Iterable[tuple[str, Tensor]], device: torch.device = CPU) -> Iterator[tuple[str, Tensor]]:
        """Pass a model's tensors on one at a time, with the LoRA added to those that it changes.

        These come out as new float32 tensors on `device`, since the given ones may be read-only views of a file.
        """
        for name, tensor in tensors:
            if name in self.changes:
                change = self._change({role: one.float().to(device) for role, one in load_tensors(self.changes[name])})
                tensor = tensor.to(device).float() + self.strength * change.view(tensor.shape)
            yield name, tensor

    def _change(self, tensors: Mapping[str, Tensor]) -> Tensor:
        if "diff" in tensors:
            return tensors["diff"]
        rank = len(tensors["down"])
        alpha = tensors.get("alpha", self.alpha or rank)
        return tensors["up"].flatten(1) * (alpha / rank) @ tensors["down"].flatten(1)


def read_lora(file: Path, architecture: Architecture, strength: float = 1.0) -> Lora:
    """Read a LoRA with the key names of ComfyUI, kohya, peft or diffusers. Every key must have a place in the model.

    The exception is a LoRA made for Wan's image-to-video model, whose input layers VACE doesn't have.
    """
    header, shapes = read_header(file), architecture.shapes()
    by_spelling = {name.replace(".", "_"): name for name in shapes}
    changes: dict[str, dict[str, Stored]] = defaultdict(dict)
    for key, stored in _without_image_layers(header).items():
        if not (match := _KEY.fullmatch(key)):
            raise InputError(f"{file.name} is not a plain LoRA: it holds {stored.key}.")
        layer, role = match["layer"].replace(".", "_"), str(match.lastgroup)
        tensor, role = (role, "diff") if role in ("bias", "modulation") else ("weight", role)
        name = by_spelling.get(f"{layer}_{tensor}", by_spelling.get(layer))
        if name is None:
            raise InputError(f"{file.name} was made for another model: this one has no {match['layer']}.")
        changes[name][role] = stored
    for name, roles in changes.items():
        _check_shapes(roles, shapes[name], f"{name} in {file.name}")
    config = json.loads(header.metadata.get("lora_adapter_metadata", "{}"))
    return Lora(dict(changes), strength, config.get("transformer.lora_alpha"))


def _without_image_layers(header: Header) -> Mapping[str, Stored]:
    if not any(map(_IMAGE_LAYERS.search, header.tensors)):
        return header.tensors
    logger.warning("%s was made for image-to-video; its image and input layers are left out.", header.source.name)
    return {
        key: stored
        for key, stored in header.tensors.items()
        if not _IMAGE_LAYERS.search(key) and "patch_embedding" not in key
    }


def _check_shapes(roles: Mapping[str, Stored], shape: Shape, subject: str) -> None:
    if roles.keys() == {"diff"}:
        found, expected = math.prod(roles["diff"].shape), math.prod(shape)
        matches = found == expected
    elif roles.keys() - {"alpha"} == {"down", "up"}:
        down, up = roles["down"].shape, roles["up"].shape
        matches = up[:2] == (shape[0], down[0]) and math.prod(down[1:]) == math.prod(shape[1:])
    else:
        raise InputError(f"{subject} has only {' and '.join(sorted(roles))}, which is no whole LoRA layer.")
    if not matches:
        raise InputError(f"{subject} doesn't fit the model's shape {shape}. Was it made for the other size of Wan?")

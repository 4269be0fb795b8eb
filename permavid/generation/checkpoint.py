"""Reading a checkpoint over stock VACE. Everything is checked from the files' headers, before any tensor loads."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from ..errors import InputError
from .adapter import CameraAdapter
from .architecture import HEAD_SIZE, Architecture, Part, Shape, adapter_shapes, part_of
from .headers import DTYPES, Header, Stored, load_tensors, map_tensors, read_header, width_of
from .settings import Settings


@dataclass(frozen=True)
class Weights:
    """A whole model, every key accounted for, and not yet loaded."""

    architecture: Architecture
    model: Mapping[str, Stored]
    """The tensors of the DiT and the VACE branch, which is what a stock loader takes."""
    adapter: Mapping[str, Stored]
    """The camera adapter's tensors, if the model has one."""
    settings: Settings

    def state_dict(self) -> dict[str, Tensor]:
        """Give the DiT's and the VACE branch's tensors, as views of their files that must not be written to."""
        return dict(map_tensors(self.model))

    def load_adapter(self) -> CameraAdapter | None:
        return _adapter_of(self.adapter, self.settings) if self.adapter else None


def read_weights(*sources: Path) -> Weights:
    """Lay files or diffusers folders over each other, as in `read_weights(stock_vace, checkpoint)`.

    The DiT, the VACE branch and the camera adapter each come whole from the last source that has any of them.
    """
    headers = [read_header(source) for source in sources]
    _check_widths(headers)
    dit, branch, adapter = (_last_with(part, headers) for part in ("DiT", "VACE branch", "camera adapter"))
    names = " with ".join(header.source.name for header in headers)
    if not dit or not branch:
        missing = "VACE branch" if dit else "DiT"
        raise InputError(f"{names} has no {missing}. The base model must be Wan2.1-VACE, 1.3B or 14B.")
    found = _sizes(dit | branch, names)
    if found.width % HEAD_SIZE or not found.vace_blocks or found.blocks % found.vace_blocks:
        sizes = f"width {found.width}, {found.blocks} blocks, {found.vace_blocks} VACE blocks"
        raise InputError(f"{names} is not Wan2.1-VACE: {sizes}.")
    _check_tensors(dit | branch, found.shapes(), names)
    if adapter:
        _check_tensors(adapter, adapter_shapes(found.width), names)
    return Weights(found, dit | branch, adapter, headers[-1].settings)


def check_alone(header: Header) -> None:
    """Refuse a checkpoint that no base model could complete, so that none is downloaded for it."""
    _check_widths([header])
    name = header.source.name
    if dit := header.part("DiT"):
        shapes = _sizes(dit, name).shapes()
        _check_tensors(dit, {key: shape for key, shape in shapes.items() if part_of(key) == "DiT"}, name)
    if adapter := header.part("camera adapter"):
        _check_tensors(adapter, adapter_shapes(width_of(header) or 0), name)


def load_adapter(file: Path) -> CameraAdapter:
    """Load the camera adapter alone, from its own file or from a whole checkpoint."""
    header = read_header(file)
    if not (adapter := header.part("camera adapter")):
        raise InputError(f"{file.name} holds no camera adapter (no control_adapter.* tensors).")
    _check_tensors(adapter, adapter_shapes(width_of(header) or 0), file.name)
    return _adapter_of(adapter, header.settings)


def _adapter_of(tensors: Mapping[str, Stored], settings: Settings) -> CameraAdapter:
    return CameraAdapter.from_tensors(dict(load_tensors(tensors)), settings.posed_references)


def _last_with(part: Part, headers: list[Header]) -> dict[str, Stored]:
    return next((tensors for header in reversed(headers) if (tensors := header.part(part))), {})


def _check_widths(headers: list[Header]) -> None:
    for header in headers:
        if width_of(header) is None:
            raise InputError(f"{header.source.name} is not a Wan2.1-VACE model or checkpoint: {_some(header.tensors)}.")
    if len(set(map(width_of, headers))) > 1:
        found = " but ".join(f"{header.source.name} has width {width_of(header)}" for header in headers)
        raise InputError(f"{found}. Use the base model that the checkpoint was trained on (1.3B: 1536, 14B: 5120).")


def _sizes(tensors: Mapping[str, Stored], source: str) -> Architecture:
    try:
        return Architecture.of({name: stored.shape for name, stored in tensors.items()})
    except KeyError as error:
        raise InputError(f"{source} lacks {error.args[0]}, so it is not a whole Wan2.1-VACE model.") from None


def _check_tensors(tensors: Mapping[str, Stored], expected: Mapping[str, Shape], source: str) -> None:
    if missing := expected.keys() - tensors.keys():
        raise InputError(f"{source} lacks {_some(missing)}.")
    if any("scale" in name for name in tensors) or any(stored.dtype not in DTYPES for stored in tensors.values()):
        raise InputError(f"{source} is quantised in a way that only ComfyUI's loader reads. Use 16 bits, fp8 or GGUF.")
    if unknown := tensors.keys() - expected.keys():
        raise InputError(f"{source} has {_some(unknown)}, which plain Wan2.1-VACE has no place for.")
    for name, stored in tensors.items():
        if stored.shape != expected[name]:
            raise InputError(f"{name} in {stored.file.name} has shape {stored.shape}, not {expected[name]}.")


def _some(names: Collection[str]) -> str:
    return f"{len(names)} tensor(s), such as {min(names)}" if names else "no tensors"

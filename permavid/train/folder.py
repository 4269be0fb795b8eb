"""A run's folder: its settings, its checkpoints and its results."""

import json
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from accelerate import Accelerator
from safetensors.torch import save_file
from torch import Tensor

from ..errors import InputError
from ..generation.architecture import Part, part_of
from ..generation.settings import Settings
from ..media.files import atomic, check_own_folder, locked
from ..media.text import write_text

MODEL, ADAPTER, LORA, VAE = (f"{name}.safetensors" for name in ("model", "adapter", "lora", "vae"))
LORA_PREFIX = "diffusion_model."
FORMAT = 1
_MANIFEST = "run.json"
_ONCE_FIXED = {"mirror_vertical": False, "depth_kind": "auto"}
"""The values that these settings had in runs whose recipes are too old to list them."""


class RunFolder:
    def __init__(self, root: Path) -> None:
        check_own_folder(root, _MANIFEST)
        self.root, self._states = root, root / "checkpoints"
        self.vae, self.logs, self.validation = root / VAE, root / "logs", root / "validation"

    @property
    def step(self) -> int:
        """The step of the newest whole checkpoint, or 0 if there is none."""
        return max((int(state.name.removeprefix("step-")) for state in self._states.glob("step-[0-9]*")), default=0)

    def check(self, recipe: Mapping[str, Any]) -> None:
        """Refuse to resume a run with other settings.

        A recipe is binding from the first checkpoint on. Until the cooldown starts, the steps may change.
        """
        if not (stored := self.recipe()) or not self.step:
            return
        level_until = min(stored["steps"], recipe["steps"]) * (1 - recipe["cooldown"])
        free = {"steps"} if self.step <= level_until else set()
        differing = [name for name, value in recipe.items() if name not in free and stored.get(name) != value]
        if changes := [f"{name} {stored.get(name)} (not {recipe[name]})" for name in differing]:
            raise InputError(f"{self.root} was trained with {', '.join(changes)}. Use the same, or another folder.")

    @contextmanager
    def claimed(self, recipe: Mapping[str, Any]) -> Iterator[None]:
        """Lock the folder for the main process while it trains, and clear away what a killed run left."""
        with locked(self.root):
            self.check(recipe)
            if not self.step and self.recipe() != recipe:
                self.vae.unlink(missing_ok=True)
            write_text(self.root / _MANIFEST, json.dumps({"format": FORMAT, "recipe": recipe}, indent=1))
            for unfinished in (*self.root.glob(".partial-*"), *self.root.glob(".tmp??????")):  # Ours, and safetensors'.
                unfinished.unlink()
            shutil.rmtree(self._states / ".partial", ignore_errors=True)
            yield

    def save(self, accelerator: Accelerator, step: int, keep: int) -> None:
        """Save a checkpoint, and delete all but the newest `keep`.

        Every process writes its part. The checkpoint gets its name only when all have finished.
        """
        partial = self._states / ".partial"
        accelerator.save_state(str(partial))
        accelerator.wait_for_everyone()
        if accelerator.is_main_process:
            partial.rename(self._state(step))
            for old in sorted(self._states.glob("step-[0-9]*"))[:-keep]:
                shutil.rmtree(old.rename(partial))
        accelerator.wait_for_everyone()

    def load(self, accelerator: Accelerator) -> None:
        state = self._state(self.step)
        try:
            accelerator.load_state(str(state))
        except Exception as error:  # Safetensors, pickle and the distributed reader share no base class.
            raise InputError(f"{state} can't be loaded ({error}). Delete it to go on from the one before.") from None
        accelerator.step = 0  # It counts passes, of which a step may now have another number.

    def export(self, tensors: Mapping[str, Tensor], parts: Collection[Part], settings: Settings) -> list[Path]:
        """Write the model, or else any camera adapter, and a LoRA with the key names that ComfyUI's loader takes."""
        lora = {LORA_PREFIX + name.replace(".default.", "."): x for name, x in tensors.items() if ".lora_" in name}
        model = {name: tensor for name, tensor in tensors.items() if part_of(name) in parts}
        contents = {ADAPTER: model, LORA: lora} if lora else {MODEL: model}
        files = {self.root / name: content for name, content in contents.items() if content}
        for file, content in files.items():
            write_tensors(file, {name: x.cpu().bfloat16() for name, x in content.items()}, settings.metadata())
        return list(files)

    def _state(self, step: int) -> Path:
        return self._states / f"step-{step:08d}"

    def recipe(self) -> dict[str, Any]:
        """Read the settings that the run was started with. A new folder has none."""
        if not (file := self.root / _MANIFEST).is_file():
            return {}
        try:
            manifest = json.loads(file.read_bytes())
            if manifest["format"] == FORMAT:
                return _ONCE_FIXED | manifest["recipe"]
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{file} is damaged, or is not a training run's.") from None
        raise InputError(f"{file} has format {manifest['format']}, and this PermaVid reads {FORMAT}. Update it.")


def write_tensors(file: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    """Write a safetensors file whole or not at all, with the usual permissions.

    The library's own let only its owner read.
    """
    with atomic(file) as partial:
        partial.touch()
        mode = partial.stat().st_mode
        save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, partial, metadata)
        partial.chmod(mode)

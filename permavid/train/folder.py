"""A run's folder: its settings, its checkpoints and its results."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from accelerate import Accelerator

from ..errors import InputError
from ..media.files import check_own_folder, locked
from ..media.text import write_text
from .results import VAE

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
        if not (self.root / _MANIFEST).is_file():
            return
        stored = self.recipe()
        if not self.step:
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
            if (self.root / _MANIFEST).is_file() and self.recipe() != recipe and not self.step:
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

    def _state(self, step: int) -> Path:
        return self._states / f"step-{step:08d}"

    def recipe(self) -> dict[str, Any]:
        file = self.root / _MANIFEST
        try:
            manifest = json.loads(file.read_bytes())
            if manifest["format"] == FORMAT:
                return _ONCE_FIXED | manifest["recipe"]
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{file} is damaged, or is not a training run's.") from None
        raise InputError(f"{file} has format {manifest['format']}, and this PermaVid reads {FORMAT}. Update it.")

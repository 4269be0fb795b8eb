"""A whole run. Whatever can be refused is refused before a model is downloaded or loaded."""

import logging
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import GradientAccumulationPlugin, InitProcessGroupKwargs

from ..errors import InputError
from ..generation.diffusers_wan.sources import RELEASED, ModelSources, check_local
from ..generation.headers import read_header
from ..hub import is_local, locate
from .config import Config
from .data.batches import Texts
from .data.feed import Feed
from .folder import RunFolder
from .lora import without_lora
from .pretrained import Start
from .trainer import Trainer

log = logging.getLogger(__name__)

_PATIENCE = timedelta(hours=2)
"""How long a process waits for another, which may be downloading a model or writing 30 GB."""


@dataclass(frozen=True)
class Report:
    steps: int
    resumed_at: int
    clips: int
    clips_left_out: int
    loss: float | None
    """The mean loss of the last steps, or None if the run was already finished."""
    validation_loss: float | None
    files: list[Path]
    """The files that hold the result. Every process but the main one has none."""
    validation_loss_before: float | None
    """The held-out loss of the model that the run started from, or None on resuming."""


def train(config: Config) -> Report:
    """Train, or go on with the run in `config.out`. Under `accelerate launch`, every process calls this."""
    folder = RunFolder(config.out)
    sources = ModelSources(config.base_model, config.checkpoint, config.vae, config.text_encoder)
    _check_models(config, sources)
    if config.mirror_vertical is None:
        mirrored = folder.recipe()["mirror_vertical"] if folder.step else _trained_mirrored(sources)
        config = config.model_copy(update={"mirror_vertical": mirrored})
    accelerator = _accelerator(config)
    feed = Feed(config, accelerator.num_processes)
    recipe = _recipe(config, feed)
    folder.check(recipe)
    accelerator.wait_for_everyone()
    with folder.claimed(recipe) if accelerator.is_main_process else nullcontext():
        if accelerator.is_main_process:
            log.info("%d clips, and %d held out. A step takes %d.", len(feed.clips), len(feed.held_out), feed.batch)
        start, resumed_at = _start(config, sources, accelerator.device), folder.step
        if accelerator.is_main_process and not folder.vae.is_file():
            torch.manual_seed(config.seed)
            start.write_vae(folder.vae, feed.endless())
        texts = Texts(start.text_encoder, config.cache_folder / "text") if start.text_encoder else None
        if texts:
            captions = feed.captions(range(resumed_at, config.steps))
            texts.prepare(captions[accelerator.process_index :: accelerator.num_processes], accelerator.device)
        accelerator.wait_for_everyone()
        trainer = Trainer(config, accelerator, folder, feed, start, texts)
        files = trainer.run()
    accelerator.end_training()
    losses = trainer.loss, trainer.validation_loss
    return Report(
        trainer.step, resumed_at, len(feed.clips), feed.left_out, *losses, files, trainer.validation_loss_before
    )


def _check_models(config: Config, sources: ModelSources) -> None:
    if config.from_nothing:
        return
    weights = check_local(without_lora(sources))
    if config.warps and (sources.checkpoint == RELEASED or (weights and weights.adapter)):
        raise InputError(
            f"{config.checkpoint or config.base_model} has a camera adapter, so it is not for the vace generator. "
            f"Train it with the preset {'miniature' if config.miniature else 'memory'}."
        )


def _trained_mirrored(sources: ModelSources) -> bool:
    """Tell whether the model is the authors', or was trained on from theirs.

    Only theirs has an adapter and no record.
    """
    if sources.checkpoint == RELEASED:
        return True
    named = [
        name for name in (sources.checkpoint, sources.base) if name and (name == sources.checkpoint or is_local(name))
    ]
    for header in (read_header(file) for file in map(locate, named) if file.is_file()):
        if header.part("camera adapter"):
            return bool(header.settings.training.get("mirror_vertical", not header.settings.training))
    return False


def _accelerator(config: Config) -> Accelerator:
    """Set up Accelerate for a run.

    Gradients are reduced after every pass, since FSDP would otherwise hold them whole on each GPU.
    """
    accelerator = Accelerator(
        mixed_precision="bf16" if config.precision == "bf16" else "no",
        gradient_accumulation_plugin=GradientAccumulationPlugin(
            config.accumulation, sync_with_dataloader=False, sync_each_batch=True
        ),
        kwargs_handlers=[InitProcessGroupKwargs(timeout=_PATIENCE)],
    )
    if deepspeed := accelerator.state.deepspeed_plugin:
        deepspeed.deepspeed_config.update(
            train_micro_batch_size_per_gpu=config.batch_size,
            gradient_accumulation_steps=config.accumulation,
            gradient_clipping=config.max_grad_norm,
        )
    return accelerator


def _recipe(config: Config, feed: Feed) -> dict[str, Any]:
    """List what a resumed run must keep.

    How a step's samples are divided among processes and passes makes no difference to the weights.
    """
    recipe = {name: value for name, value in config.recipe().items() if name not in ("batch_size", "accumulation")}
    return recipe | {"samples_per_step": feed.batch, "dataset": feed.digest}


def _start(config: Config, sources: ModelSources, device: torch.device) -> Start:
    """Prepare the model that a run starts from.

    Each kind needs a library that the other doesn't, and both are slow to import.
    """
    dtype = torch.bfloat16 if config.precision == "bf16" else torch.float32
    if config.miniature:
        from .miniature.start import MiniatureStart

        return MiniatureStart(config, sources, dtype)
    from .pretrained import Pretrained

    return Pretrained(config, sources, dtype, device)

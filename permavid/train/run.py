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

from ..generation.diffusers_wan.sources import ModelSources, check_local
from .config import Config
from .data.caches import Texts
from .data.feed import Feed
from .folder import RunFolder
from .start import Start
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
    """Over the last steps. None if the run was already finished."""
    validation_loss: float | None
    files: list[Path]
    """Empty on every process but the main one."""


def train(config: Config) -> Report:
    """Train, or go on with the run in `config.out`. Under `accelerate launch`, every process calls this."""
    folder = RunFolder(config.out)
    sources = ModelSources(config.base_model, config.checkpoint, config.vae, config.text_encoder)
    if not config.from_nothing:
        check_local(sources)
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
    return Report(
        trainer.step, resumed_at, len(feed.clips), feed.left_out, trainer.loss, trainer.validation_loss, files
    )


def _accelerator(config: Config) -> Accelerator:
    """Gradients are reduced after every pass, since FSDP would otherwise hold them whole on each GPU."""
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
    """How a step's samples are divided among processes and passes makes no difference to the weights."""
    recipe = {name: value for name, value in config.recipe().items() if name not in ("batch_size", "accumulation")}
    return recipe | {"samples_per_step": feed.batch, "dataset": feed.digest}


def _start(config: Config, sources: ModelSources, device: torch.device) -> Start:
    """Each kind needs a library that the other doesn't, and both are slow to import."""
    dtype = torch.bfloat16 if config.precision == "bf16" else torch.float32
    if config.from_nothing:
        from .miniature.start import FromNothing

        return FromNothing(config, dtype)
    from .pretrained import Pretrained

    return Pretrained(config, sources, dtype, device)

"""The training loop, with its optimizer and learning rate."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import torch
from accelerate import Accelerator, FullyShardedDataParallelPlugin
from torch import nn
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from ..engine.chunking import CHUNK_FRAMES
from ..errors import InputError
from ..generation.settings import Settings
from ..limits import OVERLAP
from ..media.video import write_video
from .config import MODELS, Config
from .data.batches import Batcher, Texts
from .data.feed import Feed
from .data.samples import Sample
from .folder import RunFolder
from .loss import FlowMatching, Validation, strip
from .pretrained import Start
from .results import write_results

log = logging.getLogger(__name__)

_VALIDATION_STEPS = 20
"""The sampling steps for the validation clip of a model that states none."""


class Trainer:
    def __init__(
        self, config: Config, accelerator: Accelerator, folder: RunFolder, feed: Feed, start: Start, texts: Texts | None
    ) -> None:
        self._config, self._accelerator, self._folder, self._feed = config, accelerator, folder, feed
        self._start, self._codec = start, start.codec(folder.vae)
        self._batcher = Batcher(self._codec.encode, texts, accelerator.device)
        self._loss = FlowMatching(config.shift, config.weighted_loss, start.dtype, config.seed, config.loss_knee)
        self._validation = Validation(groups, self._batcher, self._loss) if (groups := feed.validation()) else None
        torch.manual_seed(config.seed)
        self._denoiser = start.denoiser().train()
        if config.gradient_checkpointing:
            self._denoiser.transformer.enable_gradient_checkpointing()
        trained = [parameter for parameter in self._denoiser.parameters() if parameter.requires_grad]
        if not (accelerator.is_fsdp2 or accelerator.state.deepspeed_plugin):  # These keep their own float32 copies.
            for parameter in trained:
                parameter.data = parameter.data.float()
        if accelerator.is_fsdp2:
            _leave_inputs_uncast(accelerator.state.fsdp_plugin)
        self._model, self._optimizer = accelerator.prepare(self._denoiser, make_optimizer(trained, config))
        self.step, self._waits = folder.step, list[float]()
        self.loss: float | None = None
        self.validation_loss: float | None = None
        self.validation_loss_before: float | None = None
        if self.step:
            folder.load(accelerator)
            log.info("Resuming after step %d.", self.step)
        self._board = SummaryWriter(folder.logs, purge_step=self.step + 1) if accelerator.is_main_process else None

    def run(self) -> list[Path]:
        """Train to the last step, and give the files that hold the result."""
        config, main = self._config, self._accelerator.is_main_process
        if self._validation and not self.step and not config.from_nothing:
            self.validation_loss_before = self._validation.loss(self._model)
        steps, losses, since = range(self.step, config.steps), [], time.monotonic()
        with closing(self._feed.batches(steps, self._accelerator.process_index)) as batches:
            for _ in tqdm(steps, "Training", config.steps, initial=self.step, disable=None if main else True):
                losses.append(self._update(batches))
                self.step += 1
                if self._due(config.log_every):
                    self._log(sum(losses) / len(losses), (time.monotonic() - since) / len(losses))
                    losses, since = [], time.monotonic()
                if self._due(config.save_every):
                    self._folder.save(self._accelerator, self.step, config.keep)
                if self._due(config.validate_every) and self._validation:
                    self._validate(self._validation)
                if self.step % config.save_every == 0 and self.step < config.steps:
                    self._export()
        if self._board:
            self._board.close()
        return self._export()

    def _update(self, batches: Iterator[list[Sample]]) -> float:
        accelerator, config, losses = self._accelerator, self._config, []
        for group in self._optimizer.param_groups:
            group["lr"] = learning_rate(config, self.step)
        for _ in range(config.accumulation):
            asked = time.monotonic()
            samples = next(batches)
            self._waits.append(time.monotonic() - asked)
            with accelerator.accumulate(self._model):
                loss = self._loss(self._model, self._batcher(samples))
                accelerator.backward(loss)
                losses.append(loss.detach())
        norm = accelerator.clip_grad_norm_(self._model.parameters(), config.max_grad_norm)
        mean = accelerator.reduce(torch.stack(losses).mean(), "mean").item()
        if not math.isfinite(mean + float(norm or 0)):
            raise InputError(f"Step {self.step + 1} gave NaN, and nothing of it was saved. Lower the learning_rate.")
        self._optimizer.step()
        self._optimizer.zero_grad()
        return mean

    def _due(self, every: int) -> bool:
        return self.step % every == 0 or self.step == self._config.steps

    def _log(self, loss: float, seconds: float) -> None:
        self.loss, waited = loss, sum(self._waits) / len(self._waits) * self._config.accumulation
        self._waits.clear()
        if self._board:
            self._board.add_scalar("train/loss", loss, self.step)
            self._board.add_scalar("train/learning_rate", learning_rate(self._config, self.step - 1), self.step)
            self._board.add_scalar("train/seconds_per_step", seconds, self.step)
            self._board.add_scalar("train/samples_per_second", self._feed.batch / seconds, self.step)
            self._board.add_scalar("train/seconds_waiting_for_samples", waited, self.step)

    def _validate(self, validation: Validation) -> None:
        self.validation_loss, steps = validation.loss(self._model), self._start.settings.steps or _VALIDATION_STEPS
        clip = validation.clip(self._model, self._codec.decode, steps, self._config.shift)
        if self._board:
            log.info("Step %d: loss %.4f, on held-out clips %.4f", self.step, self.loss, self.validation_loss)
            write_video(self._folder.validation / f"step-{self.step:08d}.mp4", clip)
            self._board.add_scalar("validation/loss", self.validation_loss, self.step)
            self._board.add_image("validation/truth_above_generated", strip(clip), self.step, dataformats="HWC")
            self._board.flush()

    def _export(self) -> list[Path]:
        state = self._accelerator.get_state_dict(self._model)
        if not self._accelerator.is_main_process:
            return []
        return write_results(self._folder.root, self._denoiser.released(state), self._start.parts, self._settings())

    def _settings(self) -> Settings:
        """Make the settings that travel with the weights.

        The record leaves out where the files were, since checkpoints get shared.
        """
        config, feed = self._config, self._feed
        record = {name: value for name, value in config.recipe().items() if name not in MODELS}
        record |= {"step": self.step, "clips": len(feed.clips), "samples_per_step": feed.batch}
        longest = max(config.frames[-1] - (OVERLAP - 1) * config.warps, config.frames[0])
        chunk_frames = min(max(CHUNK_FRAMES, config.frames[0]), longest)
        trained_for = {"size": config.size, "chunk_frames": chunk_frames, "shift": config.shift, "training": record}
        focal = [one for clip in self._feed.clips for one in clip.path.intrinsics[[0, -1], 0].tolist()]
        known = [*focal, *(self._start.settings.focal_lengths or ())]
        return self._start.settings.model_copy(update=trained_for | {"focal_lengths": (min(known), max(known))})


def _leave_inputs_uncast(plugin: FullyShardedDataParallelPlugin) -> None:
    """Stop FSDP from casting a block's inputs.

    FSDP would round Wan's float32 rotations to bf16, and in torch 2.11 only until a block is recomputed.
    """
    if plugin.mixed_precision_policy:
        plugin.mixed_precision_policy = replace(plugin.mixed_precision_policy, cast_forward_inputs=False)


def make_optimizer(parameters: Sequence[nn.Parameter], config: Config) -> torch.optim.Optimizer:
    if config.optimizer == "adamw":
        return torch.optim.AdamW(parameters, config.learning_rate, weight_decay=config.weight_decay)
    from pytorch_optimizer import SOAP

    return SOAP(
        parameters,
        config.learning_rate,
        (0.95, 0.99),
        weight_decay=config.weight_decay,
        precondition_frequency=25,
        max_precondition_dim=256,
    )


def learning_rate(config: Config, step: int) -> float:
    """Give a step's rate.

    It rises for `warmup` steps, stays level, and falls to 0 over the last `cooldown` of the run.
    """
    rising = (step + 1) / (config.warmup + 1)
    falling = (1 - step / config.steps) / config.cooldown if config.cooldown else 1
    return config.learning_rate * min(rising, falling, 1)

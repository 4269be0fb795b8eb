"""A whole run and its training loop. Whatever can be refused is refused before a model is downloaded or loaded."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import GradientAccumulationPlugin, InitProcessGroupKwargs
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from ..engine.chunking import CHUNK_FRAMES
from ..errors import InputError
from ..generation.settings import Settings
from ..limits import OVERLAP
from ..media.video import write_video
from ..memory.shortlist import spread
from .config import MODELS, Config
from .data.batches import Batcher, Texts
from .data.feed import Feed
from .data.samples import Sample
from .denoiser import FlowMatching, Validation
from .folder import RunFolder
from .start import Start, check_models, trained_mirrored

log = logging.getLogger(__name__)

_PATIENCE = timedelta(hours=2)
"""How long a process waits for another, which may be downloading a model or writing 30 GB."""
_VALIDATION_STEPS = 20
"""The sampling steps for the validation clip of a model that states none."""
_SHOWN = 5
"""How many frames of the validation clip its picture shows."""


@dataclass
class Report:
    """How far a run has come. The trainer fills it in as it goes."""

    steps: int
    resumed_at: int
    clips: int
    clips_left_out: int
    loss: float | None = None
    """The mean loss of the last steps, or None if the run was already finished."""
    validation_loss: float | None = None
    files: list[Path] = field(default_factory=list)
    """The files that hold the result. Every process but the main one has none."""
    validation_loss_before: float | None = None
    """The held-out loss of the model that the run started from, or None on resuming."""


def train(config: Config) -> Report:
    """Train, or go on with the run in `config.out`. Under `accelerate launch`, every process calls this."""
    folder = RunFolder(config.out)
    check_models(config)
    if config.mirror_vertical is None:
        mirrored = folder.recipe()["mirror_vertical"] if folder.step else trained_mirrored(config)
        config = config.model_copy(update={"mirror_vertical": mirrored})
    accelerator = _accelerator(config)
    feed = Feed(config, accelerator.num_processes)
    # How a step's samples are divided among processes and passes makes no difference to the weights.
    recipe = {name: value for name, value in config.recipe().items() if name not in ("batch_size", "accumulation")}
    recipe |= {"samples_per_step": feed.batch, "dataset": feed.digest}
    folder.check(recipe)
    accelerator.wait_for_everyone()
    with folder.claimed(recipe) if accelerator.is_main_process else nullcontext():
        if accelerator.is_main_process:
            log.info("%d clips, and %d held out. A step takes %d.", len(feed.clips), len(feed.held_out), feed.batch)
        start = Start(config, accelerator.device)
        if accelerator.is_main_process and not folder.vae.is_file():
            torch.manual_seed(config.seed)
            start.write_vae(folder.vae, feed.endless())
        texts = Texts(start.text_encoder, config.cache_folder / "text") if start.text_encoder else None
        if texts:
            captions = feed.captions(range(folder.step, config.steps))
            texts.prepare(captions[accelerator.process_index :: accelerator.num_processes], accelerator.device)
        accelerator.wait_for_everyone()
        report = _Trainer(config, accelerator, folder, feed, start, texts).run()
    accelerator.end_training()
    return report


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


class _Trainer:
    def __init__(
        self, config: Config, accelerator: Accelerator, folder: RunFolder, feed: Feed, start: Start, texts: Texts | None
    ) -> None:
        self._config, self._accelerator, self._folder, self._feed = config, accelerator, folder, feed
        self._start, (encode, self._decode) = start, start.codec(folder.vae)
        self._batcher = Batcher(encode, texts, accelerator.device)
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
        if accelerator.is_fsdp2 and (policy := accelerator.state.fsdp_plugin.mixed_precision_policy):
            # FSDP would round Wan's float32 rotations to bf16, and in torch 2.11 only until a block is recomputed.
            accelerator.state.fsdp_plugin.mixed_precision_policy = replace(policy, cast_forward_inputs=False)
        self._model, self._optimizer = accelerator.prepare(self._denoiser, _optimizer(trained, config))
        self._report, self._waited = Report(folder.step, folder.step, len(feed.clips), feed.left_out), 0.0
        if folder.step:
            folder.load(accelerator)
            log.info("Resuming after step %d.", folder.step)
        self._board = SummaryWriter(folder.logs, purge_step=folder.step + 1) if accelerator.is_main_process else None

    def run(self) -> Report:
        """Train to the last step, and write the result."""
        config, report, main = self._config, self._report, self._accelerator.is_main_process
        if self._validation and not report.steps and not config.from_nothing:
            report.validation_loss_before = self._validation.loss(self._model)
        steps, losses, since = range(report.steps, config.steps), [], time.monotonic()
        with closing(self._feed.batches(steps, self._accelerator.process_index)) as batches:
            for step in tqdm(steps, "Training", config.steps, initial=steps.start, disable=None if main else True):
                losses.append(self._update(step, batches))
                report.steps, last = step + 1, step + 1 == config.steps
                if last or report.steps % config.log_every == 0:
                    self._log(losses, time.monotonic() - since)
                    losses, since, self._waited = [], time.monotonic(), 0.0
                if saves := last or report.steps % config.save_every == 0:
                    self._folder.save(self._accelerator, report.steps, config.keep)
                if self._validation and (last or report.steps % config.validate_every == 0):
                    self._validate(self._validation, report.steps)
                if saves and not last:
                    self._export()
        if self._board:
            self._board.close()
        self._export()
        return report

    def _update(self, step: int, batches: Iterator[list[Sample]]) -> float:
        accelerator, config, losses = self._accelerator, self._config, []
        for group in self._optimizer.param_groups:
            group["lr"] = _learning_rate(config, step)
        for _ in range(config.accumulation):
            asked = time.monotonic()
            samples = next(batches)
            self._waited += time.monotonic() - asked
            with accelerator.accumulate(self._model):
                loss = self._loss(self._model, self._batcher(samples))
                accelerator.backward(loss)
                losses.append(loss.detach())
        norm = accelerator.clip_grad_norm_(self._model.parameters(), config.max_grad_norm)
        mean = accelerator.reduce(torch.stack(losses).mean(), "mean").item()
        if not math.isfinite(mean + float(norm or 0)):
            raise InputError(f"Step {step + 1} gave NaN, and nothing of it was saved. Lower the learning_rate.")
        self._optimizer.step()
        self._optimizer.zero_grad()
        return mean

    def _log(self, losses: list[float], seconds: float) -> None:
        """Log the means over some steps, which took so many `seconds` in all."""
        self._report.loss, step, count = sum(losses) / len(losses), self._report.steps, len(losses)
        if self._board:
            self._board.add_scalar("train/loss", self._report.loss, step)
            self._board.add_scalar("train/learning_rate", _learning_rate(self._config, step - 1), step)
            self._board.add_scalar("train/seconds_per_step", seconds / count, step)
            self._board.add_scalar("train/samples_per_second", self._feed.batch * count / seconds, step)
            self._board.add_scalar("train/seconds_waiting_for_samples", self._waited / count, step)

    def _validate(self, validation: Validation, step: int) -> None:
        self._report.validation_loss = loss = validation.loss(self._model)
        steps = self._start.settings.steps or _VALIDATION_STEPS
        clip = validation.clip(self._model, self._decode, steps, self._config.shift)
        if self._board:
            log.info("Step %d: loss %.4f, on held-out clips %.4f", step, self._report.loss, loss)
            write_video(self._folder.validation / f"step-{step:08d}.mp4", clip)
            self._board.add_scalar("validation/loss", loss, step)
            picture = np.hstack(list(spread(clip, _SHOWN)))
            self._board.add_image("validation/truth_above_generated", picture, step, dataformats="HWC")
            self._board.flush()

    def _export(self) -> None:
        state = self._accelerator.get_state_dict(self._model)
        if self._accelerator.is_main_process:
            tensors = self._denoiser.released(state)
            self._report.files = self._folder.export(tensors, self._start.parts, self._settings())

    def _settings(self) -> Settings:
        """Make the settings that travel with the weights.

        The record leaves out where the files were, since checkpoints get shared.
        """
        config, feed = self._config, self._feed
        record = {name: value for name, value in config.recipe().items() if name not in MODELS}
        record |= {"step": self._report.steps, "clips": len(feed.clips), "samples_per_step": feed.batch}
        longest = max(config.frames[-1] - (OVERLAP - 1) * config.warps, config.frames[0])
        chunk_frames = min(max(CHUNK_FRAMES, config.frames[0]), longest)
        trained_for = {"size": config.size, "chunk_frames": chunk_frames, "shift": config.shift, "training": record}
        focal = [one for clip in feed.clips for one in clip.path.intrinsics[[0, -1], 0].tolist()]
        known = [*focal, *(self._start.settings.focal_lengths or ())]
        return self._start.settings.model_copy(update=trained_for | {"focal_lengths": (min(known), max(known))})


def _optimizer(parameters: Sequence[torch.nn.Parameter], config: Config) -> torch.optim.Optimizer:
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


def _learning_rate(config: Config, step: int) -> float:
    """Give a step's rate.

    It rises for `warmup` steps, stays level, and falls to 0 over the last `cooldown` of the run.
    """
    rising = (step + 1) / (config.warmup + 1)
    falling = (1 - step / config.steps) / config.cooldown if config.cooldown else 1
    return config.learning_rate * min(rising, falling, 1)

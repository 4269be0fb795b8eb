"""The pixels of one sample. This is the work that loader processes do."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from torch.utils.data import Dataset

from ...camera import CameraPath
from ...errors import InputError
from ...generation.control import Control
from ...media.files import atomic
from ...version import VERSION
from ..clips import Clip
from ..config import Config
from .warps import warp_sample
from .windows import Slot, Windows, stream

MODALITY_SHARES = {"rgb": 0.4, "depth": 0.4, "mixed": 0.2}
"""How often a sample's references are of each kind, as in the paper."""
_MIRROR = np.diag([-1.0, 1, 1, 1])


@dataclass(frozen=True)
class Ticket:
    """Names one sample, so that any loader process can make it."""

    clip: Clip
    slot: Slot
    serial: int
    """The sample's number in the run, which seeds its modalities, augmentation and noise."""


@dataclass(frozen=True)
class Sample:
    frames: np.ndarray
    """The frames that the model is to make, uint8 T×H×W×3."""
    references: np.ndarray
    """The earlier frames that it is shown, uint8 K×H×W×3, in time order."""
    as_depth: np.ndarray
    """For each reference, whether it is a picture of depth."""
    reference_poses: CameraPath
    path: CameraPath
    caption: str
    serial: int
    control: Control | None = None
    """The control video, which a sample for the `vace` generator has in place of references."""


class Samples(Dataset):
    def __init__(self, config: Config) -> None:
        self._config, self._windows = config, Windows(config)
        self._held: dict[tuple[str, bool], np.ndarray] = {}
        self._held_warps: dict[tuple[str, int], dict[str, np.ndarray]] = {}

    def __getitem__(self, ticket: Ticket) -> Sample:
        rng = stream(self._config.seed, "sample", ticket.serial)
        try:
            sample = self._warped(ticket, rng) if ticket.slot.warped else self._with_references(ticket, rng)
        except (InputError, OSError) as error:
            raise InputError(f"The clip {ticket.clip.name} can't be read: {error}") from None
        return mirrored(sample) if self._config.augment and rng.random() < 0.5 else sample

    def _warped(self, ticket: Ticket, rng: np.random.Generator) -> Sample:
        clip, arrays = ticket.clip, self._warp(ticket.clip, ticket.slot)
        frames, video, mask = arrays["frames"], arrays["video"], arrays["mask"]
        if self._config.augment:
            frames, kept = np.split(_recoloured(np.concatenate([frames, video]), rng), 2)
            kept[mask], video = video[mask], kept
        no_poses, control = clip.path[np.zeros(0, int)], Control(video, mask)
        return Sample(frames, frames[:0], np.zeros(0, bool), no_poses, no_poses, clip.caption, ticket.serial, control)

    def _warp(self, clip: Clip, slot: Slot) -> dict[str, np.ndarray]:
        """Get a sample's frames and control video.

        Tiny samples take far longer to make than to learn from, so they are kept, on disk too.
        """
        if not self._config.preload:
            return self._new_warp(clip, slot)
        if (clip.name, slot.number) not in self._held_warps:
            name = "{}-{}-{}x{}-{}.npz".format(self._windows.key(clip), slot.number, *self._config.size, VERSION)
            if not (file := self._config.cache_folder / "warps" / name).is_file():
                with atomic(file) as partial, partial.open("wb") as opened:
                    np.savez(opened, allow_pickle=False, **self._new_warp(clip, slot))
            with np.load(file) as arrays:
                self._held_warps[clip.name, slot.number] = dict(arrays)
        return self._held_warps[clip.name, slot.number]

    def _new_warp(self, clip: Clip, slot: Slot) -> dict[str, np.ndarray]:
        rng = stream(self._config.seed, "warp", clip.name, slot.number)
        frames, control = warp_sample(clip, self._windows.find(clip, slot), slot.frames, self._config.size, rng)
        return {"frames": frames, "video": control.video, "mask": control.mask}

    def _with_references(self, ticket: Ticket, rng: np.random.Generator) -> Sample:
        clip, window = ticket.clip, self._windows.find(ticket.clip, ticket.slot)
        shown, earlier = window.start + np.arange(ticket.slot.frames), np.array(window.references, int)
        as_depth = draw_modalities(len(earlier), rng)
        colour = self._pictures(clip, np.concatenate([earlier[~as_depth], shown]), depth=False)
        if self._config.augment:
            colour = _recoloured(colour, rng)
        references = np.empty((len(earlier), *colour.shape[1:]), np.uint8)
        references[~as_depth] = colour[: -len(shown)]
        if as_depth.any():
            references[as_depth] = self._pictures(clip, earlier[as_depth], depth=True)
        frames, poses = colour[-len(shown) :], clip.path
        return Sample(frames, references, as_depth, poses[earlier], poses[shown], clip.caption, ticket.serial)

    def _pictures(self, clip: Clip, frames: np.ndarray, depth: bool) -> np.ndarray:
        """Get some of a clip's colour frames, or its depth pictures with one channel."""
        decode = clip.depth_pictures if depth else clip.frames
        channels = slice(1, 2) if depth else slice(None)
        if not self._config.preload:
            return decode(frames, self._config.size)[..., channels]
        if (clip.name, depth) not in self._held:
            self._held[clip.name, depth] = decode(range(len(clip)), self._config.size)[..., channels].copy()
        return self._held[clip.name, depth][frames]


def draw_modalities(count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw which references are given as depth. A mixed set has both kinds; a single reference is either."""
    kind = rng.choice(list(MODALITY_SHARES), p=list(MODALITY_SHARES.values()))
    if kind != "mixed":
        return np.full(count, kind == "depth")
    return rng.permutation(count) < (rng.integers(1, count) if count > 1 else rng.integers(2))


def mirrored(sample: Sample) -> Sample:
    return replace(
        sample,
        frames=sample.frames[:, :, ::-1],
        references=sample.references[:, :, ::-1],
        reference_poses=_mirrored_path(sample.reference_poses),
        path=_mirrored_path(sample.path),
        control=sample.control and Control(sample.control.video[:, :, ::-1], sample.control.mask[:, :, ::-1].copy()),
    )


def _mirrored_path(path: CameraPath) -> CameraPath:
    lenses = path.intrinsics * (1, 1, -1, 1) + (0, 0, 1, 0)
    return CameraPath.unchecked(_MIRROR @ path.camera_to_world @ _MIRROR, lenses)


def _recoloured(images: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Swap, scale and lift the colour channels at random, so that a model can't know a scene by its colours."""
    matrix = np.column_stack([rng.permutation(np.eye(3)) * rng.uniform(0.75, 1.15, 3), rng.uniform(-12, 20, 3)])
    return cv2.transform(images.reshape(-1, *images.shape[2:]), matrix).reshape(images.shape)

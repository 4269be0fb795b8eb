"""What is scored: posed frames and their edits, from a world or from any method's files."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from ..camera import CameraPath
from ..edits.analysis import analyse_edit
from ..engine.chunking import CHUNK_FRAMES
from ..errors import InputError
from ..geometry.projection import between, pixels, project
from ..media.depth_maps import DepthMaps
from ..media.filters import beyond_nearby_colours, square
from ..media.images import size_of
from ..media.video import count_frames, read_frames
from ..memory import Memory
from ..store.records import Edit, Frames
from ..world import World
from .poses import Poses, Tolerance

Reader = Callable[[Iterable[int]], Iterator[np.ndarray]]
_KINDS = {"local": "local", "removal": "local", "global": "global", "grade": "global"}
"""How each scope of edit is scored. A grade changes the whole look, as a global edit does."""
_PARALLAX = 0.02
"""The share of the width by which a surface may move from one frame to the next."""
_LEAST_CHANGE = 12
"""A colour must be this many levels from all nearby ones to be new, which is more than compression moves it."""


@dataclass(frozen=True, eq=False)
class EditTime:
    """What a user says of an edit in another method's video."""

    frame: int
    """The first frame that shows the edit."""
    scope: str = "auto"
    mask: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Change:
    """An edit, with its view's old look and its new one."""

    frame: int
    scope: str
    """The kind of edit, which is `global` or `local`."""
    before: np.ndarray
    after: np.ndarray
    mask: np.ndarray
    depths: np.ndarray
    """The view's depth before and after the edit, as 2×H×W metres with 0 for unknown."""
    prompt: str = ""


@dataclass(frozen=True, eq=False)
class Footage:
    path: CameraPath
    size: tuple[int, int]
    read: Reader
    """Reads the frames with the given numbers, in turn."""
    joins: Sequence[int] = ()
    """The first new frame of each chunk after the first."""
    edits: Sequence[Change] = ()
    read_depth: Reader | None = None
    strays: bool = False
    """Whether the poses were measured off the asked path. Then no revisit is exact, and its pictures are aligned."""

    def __len__(self) -> int:
        return len(self.path)

    @classmethod
    def from_world(cls, world: World, prompts: Sequence[str] = ()) -> Footage:
        """Take a world's frames, poses, edits and depth.

        `prompts` are those of the global edits, in order. Without them, the last one gets the world's prompt.
        """
        memory, edits = world.memory, list(_changes(world.memory))
        if not prompts and edits and edits[-1].scope == "global":
            edits[-1] = replace(edits[-1], prompt=world.prompt)
        joins = [int(frame) for frame in np.unique(memory.index.age) if frame > 1]
        depths = partial(map, memory.depth) if memory.index.inverse_depth.any() else None
        strays = not np.allclose(world.path.camera_to_world, world.asked_path.camera_to_world)
        return cls(world.path, world.size, partial(map, world.frame), joins, _prompted(edits, prompts), depths, strays)

    @classmethod
    def from_files(
        cls,
        source: str | Path,
        path: CameraPath,
        edits: Sequence[EditTime] = (),
        prompts: Sequence[str] = (),
        *,
        depth: str | Path | None = None,
        depth_kind: str = "auto",
        chunk_frames: int = CHUNK_FRAMES,
    ) -> Footage:
        """Take a video or a folder of frames, with one pose a frame.

        `depth` is a folder of depth maps or a gray video.
        """
        if (count := count_frames(source)) != len(path):
            raise InputError(f"{source} has {count} frames, but there are {len(path)} poses. Give one for each frame.")
        if chunk_frames < 2:
            raise InputError(f"A chunk has at least 2 frames, not {chunk_frames}.")
        size = size_of(next(read_frames(source, [0])))
        path = path.for_picture(size)
        path = path if path.has_lens else path.fitted(size[0] / size[1])
        read, joins = partial(_read_sized, source, size), range(chunk_frames, count, chunk_frames - 1)
        changes = [_change_at(edit, path, read) for edit in sorted(edits, key=lambda edit: edit.frame)]
        maps = None if depth is None else DepthMaps.open(depth, depth_kind, guess=False)
        if maps is not None and len(maps) != count:
            raise InputError(f"{depth} has {len(maps)} depth maps for {count} frames. Give one for each frame.")
        return cls(path, size, read, joins, _prompted(changes, prompts), maps.read if maps else None)


def _changes(memory: Memory) -> Iterator[Change]:
    """List a world's edits with their old and new looks.

    An edit replaces its frame in the video, so the old look comes from the record before it.
    """
    for record in memory.records:
        if isinstance(record, Frames):
            newest, position = record.place(len(record) - 1)
        elif isinstance(record, Edit) and record.scope != "none":
            before, after = newest.read("rgb", position), record.segment.read("rgb", 0)
            depths = np.array([newest.read("depth", position), record.segment.read("depth", 0)], np.float32)
            if record.mask.any():  # A removed thing may have left the picture before this frame.
                yield Change(record.frame, _KINDS[record.scope], before, after, record.mask, depths)
            newest, position = record.segment, 0


def _change_at(edit: EditTime, path: CameraPath, read: Reader) -> Change:
    """Work out an edit in another method's video.

    The old look is the latest frame at the edit's pose, or else the frame before, turned to that pose.
    """
    if not 0 < edit.frame < len(path):
        raise InputError(f"An edit must first show in a frame from 1 to {len(path) - 1}, not in {edit.frame}.")
    same = np.flatnonzero(Poses(path, Tolerance()).apart(edit.frame, slice(edit.frame)) <= 1)
    earlier = int(same[-1]) if len(same) else edit.frame - 1
    before, after = read([earlier, edit.frame])
    unknown = np.zeros((2, *after.shape[:2]), np.float32)
    before, known = seen_from(path[edit.frame], unknown[0], before, path[earlier])
    before = np.where(known[..., None], before, after)
    mask, places = edit.mask, path.camera_to_world[[earlier, edit.frame], :3, 3]
    if mask is None and edit.scope != "global" and math.dist(*places) > Tolerance().metres:
        mask = _region_on_the_move(edit, before, after)
    analysis = analyse_edit(before, after, mask=mask, scope=edit.scope)
    if analysis.scope == "none":
        raise InputError(
            f"Frame {edit.frame} shows no edit. Give the first frame that does, counting from 0, "
            "or say that the edit is global, or give its mask."
        )
    return Change(edit.frame, _KINDS[analysis.scope], before, after, analysis.mask, unknown)


def _region_on_the_move(edit: EditTime, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Find a local edit's region in two frames that were taken from different places.

    Between two places every edge moves, which can pass for a global edit and would swamp a local one. So only those
    patches count in which either picture has a colour that the other has nowhere nearby.
    """
    cause = f"No earlier frame was taken from the place of frame {edit.frame}"
    if edit.scope == "auto":
        raise InputError(f"{cause}, so its edit's scope can't be told. Give {edit.frame}:local or {edit.frame}:global.")
    radius = round(_PARALLAX * after.shape[1])
    novelty = np.maximum(beyond_nearby_colours(before, after, radius), beyond_nearby_colours(after, before, radius))
    region = cv2.morphologyEx((novelty >= _LEAST_CHANGE).view(np.uint8), cv2.MORPH_OPEN, square(1)).view(bool)
    if not region.any():
        raise InputError(f"{cause}, and it shows no edit that parallax wouldn't explain. Give the edit's mask.")
    return region


def _prompted(edits: list[Change], prompts: Sequence[str]) -> list[Change]:
    count, texts = sum(edit.scope == "global" for edit in edits), iter(prompts)
    if len(prompts) > count:
        raise InputError(f"There are {len(prompts)} edit prompts for {count} global edits. Local edits take none.")
    return [replace(edit, prompt=next(texts, edit.prompt)) if edit.scope == "global" else edit for edit in edits]


def _read_sized(source: str | Path, size: tuple[int, int], numbers: Iterable[int]) -> Iterator[np.ndarray]:
    wanted = list(numbers)
    for number, frame in zip(wanted, read_frames(source, wanted), strict=True):
        if size_of(frame) != size:
            raise InputError(f"Frame {number} of {source} has the size {size_of(frame)}, and the first has {size}.")
        yield frame


def seen_from(
    view: CameraPath, inverse_depth: np.ndarray, image: np.ndarray, taken: CameraPath
) -> tuple[np.ndarray, np.ndarray]:
    """Warp an image that was `taken` from one camera into another `view`, with a mask of the pixels that it covers.

    `inverse_depth` belongs to `view`. Zeros are right for a camera that has only turned.
    """
    u, v, _ = project(between(view, taken)[0], pixels(inverse_depth))
    (width, height), (u, v) = size_of(image), np.reshape([u, v], (2, *inverse_depth.shape)).clip(-1, 2)
    picture = cv2.remap(image, u * width - 0.5, v * height - 0.5, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return picture, (u >= 0) & (u < 1) & (v >= 0) & (v < 1)

"""What memory holds and what each edit did to it, in figures and in words."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ..camera import CameraPath
from ..engine.chunking import Chunking
from ..engine.finished_frames import Tally, frame_ranges
from ..media.filters import grid
from ..memory import Index, Reference, Retrieval
from ..memory.shortlist import spread
from ..store.timeline import as_named, start_of
from ..world import World

_COVERAGE_CELLS = 3000
"""The number of pixels at which a coming view is warped to measure how much of it memory covers."""
_COVERAGE_FRAMES = 200
"""The most views of a path for which that is measured."""
_EFFECTS = {
    "global": "Earlier frames keep their shapes and lose their look.",
    "grade": "All of memory takes on its colours.",
    "none": "Memory stays as it was.",
}


def summary(
    world: World, path: CameraPath | None = None, retrieval: Retrieval | None = None, since: int = 0
) -> dict[str, Any]:
    """Describe a world in figures that are ready for JSON.

    With a path, they include the references of its first chunk and how much of its frames memory covers. How well the
    model followed the camera is measured on the frames after frame `since`.
    """
    index, following = world.memory.index, world.following(since)
    recipe = start_of(world.memory.records).recipe
    report: dict[str, Any] = {
        "frames": len(world),
        "size": list(world.size),
        "fps": world.fps,
        "prompt": world.prompt,
        "start": recipe.found if recipe and recipe.parts[0].step != "replay" else {},
        "following": following and asdict(following) | {"faithful": following.faithful, "verdict": str(following)},
        "version": world.memory.version,
        "rgb_entries": int(index.rgb_valid.sum()),
        "depth_entries": int(index.depth_valid.sum()),
        "edits": [
            {
                "frame": as_named(world.memory.records, edit.frame),
                "scope": edit.scope,
                "geometry": edit.geometry,
                "area": float(edit.mask.mean()),
                "changed_frames": Tally.of(edit.recipe).changed
                or sorted({*outdated.rgb.tolist(), as_named(world.memory.records, edit.frame)}),
                "rgb_invalidated": len(outdated.rgb),
                "depth_invalidated": len(outdated.depth),
            }
            for edit, outdated in zip(world.edits, world.memory.outdated, strict=True)
        ],
    }
    if path is not None:
        report["references"] = [asdict(reference) for reference in next_references(world, path, retrieval)]
        report["coverage"] = _coverage(world, path)
    return report


def describe_scope(edit: dict[str, Any]) -> str:
    """Say in a few words what kind of edit one of a summary's edits was taken to be."""
    words = {"local": f"local, {edit['area']:.1%} of the frame", "none": "no change"}.get(edit["scope"], edit["scope"])
    return words + (", shape changed" if edit["geometry"] else "")


def describe_edit(edit: dict[str, Any]) -> str:
    """Say what one of a summary's edits was, and what it did to the frames so far."""
    effect = _EFFECTS.get(edit["scope"], f"It changed {frame_ranges(edit['changed_frames'])}.")
    return f"Edit at frame {edit['frame']}: {describe_scope(edit)}. {effect}"


def next_references(world: World, path: CameraPath, retrieval: Retrieval | None) -> list[Reference]:
    request = world.request((Chunking().split(path) or [path])[0])
    return request.memory.retrieve(request.path, retrieval or Retrieval())


def states(index: Index) -> list[str]:
    """Name how each frame can serve as a reference: `rgb`, `repaired`, `depth`, or not: `preview` or `invalid`."""
    return np.select(
        [index.rgb_valid, index.rgb_usable, index.depth_usable, ~index.original],
        ["rgb", "repaired", "depth", "preview"],
        "invalid",
    ).tolist()


def _coverage(world: World, path: CameraPath) -> list[dict[str, float]]:
    """Measure the share of each coming frame that memory has in colour, and as depth alone."""
    world, path = world.anchored(path)
    frames = spread(np.arange(len(path)), _COVERAGE_FRAMES)
    seen = world.memory.render(path[frames], grid(_COVERAGE_CELLS, world.size))
    return [
        {
            "frame": len(world) - 1 + int(frame),
            "rgb": float(known.mean()),
            "depth": float((~known & (depth > 0)).mean()),
        }
        for frame, known, depth in zip(frames, seen.known, seen.depth, strict=True)
    ]

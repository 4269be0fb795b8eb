"""Checking and carrying out a script's edit steps."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..camera.script import EditStep, Step
from ..errors import InputError
from ..identity import digest, identity_of
from ..media.depth_maps import read_depth
from ..media.filters import Size
from ..media.images import check_orientation, read_image, read_mask
from ..store.recipe import Recipe
from ..world import World
from .models import Models
from .painting import read_painting

logger = logging.getLogger(__name__)


def check_edits(steps: Sequence[Step], folder: Path, has_editor: bool, size: Size) -> None:
    """Refuse an edit whose files can't be read or whose prompt nothing can carry out."""
    for step in steps:
        if not isinstance(step, EditStep):
            continue
        if step.image:
            read_image(folder / step.image)
        elif not has_editor:
            raise InputError(f"The step {step.text} needs an image editor. Give one, or name a ready image.")
        if step.depth:
            check_orientation(f"depth map {step.depth}", read_depth(folder / step.depth, step.depth_kind), size)
        if step.mask:
            mask = read_mask(folder / step.mask)
            if not mask.any():
                raise InputError(f"The mask {step.mask} is empty. Paint the edited region white, or give no mask.")
            check_orientation(f"mask {step.mask}", mask, size)


def file_digests(step: EditStep, folder: Path) -> list[str]:
    return [digest((folder / name).read_bytes()) for name in step.files if (folder / name).is_file()]


def recorded_text(step: EditStep) -> str:
    """The step as a world records it. Files go by their bare names, so that a shared world tells of no folders."""
    names: dict[str, Any] = {
        kind: (name := getattr(step, kind)) and Path(name).name for kind in ("image", "mask", "depth")
    }
    return replace(step, **names).text


def edit_recipe(step: EditStep, prompt: str, seed: int, folder: Path, models: Models) -> Recipe:
    """What decides an edit. Only what the step uses counts, so a new seed or editor leaves a ready picture alone."""
    return Recipe.of_step(
        recorded_text(step),
        prompt,
        seed if step.prompt else None,
        files=file_digests(step, folder),
        editor=identity_of(models.editor if step.prompt else None),
        captioner=identity_of(None if step.caption else models.captioner),
        depth_model=identity_of(models.predictor),
        segmenter=identity_of(models.segmenter),
    )


def apply_edit(world: World, step: EditStep, recipe: Recipe, folder: Path, models: Models) -> World:
    if step.image:
        image, mask = read_painting(folder / step.image, world.view)
    else:
        assert models.editor is not None and step.prompt
        image, mask = models.editor(world.view, step.prompt, recipe.seed or 0), None
    world = world.edit(
        image,
        read_mask(folder / step.mask) if step.mask else mask,
        step.scope,
        prompt=step.caption,
        depth=read_depth(folder / step.depth, step.depth_kind) if step.depth else None,
        geometry=step.geometry,
        fade=step.fade,
        predictor=models.predictor,
        segmenter=models.segmenter,
        instruction=step.prompt,
        captioner=models.captioner,
        recipe=recipe,
    )
    logger.info("The edit is %s. The prompt is now %r.", world.edits[-1].scope, world.prompt)
    return world

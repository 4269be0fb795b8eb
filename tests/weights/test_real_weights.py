"""The default model and the depth model on a real photo, and stand-ins that show each check passing and failing.

`pytest -m weights` writes weights-report.html. PERMAVID_PHOTO and PERMAVID_PROMPT give it a photo of your own, and
PERMAVID_MODEL_OPTIONS other options of `permavid generate`, such as "--fast".
"""

import argparse
import os
import shlex
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache
from support.model_check import faults, film, write_page

from permavid import World
from permavid.cli import models
from permavid.generation.control import control_for
from permavid.generation.diffusers_wan.layouts import VACE_1_3B
from permavid.generation.generator import Chunk
from permavid.media.images import read_image
from permavid.scenes import make_scene
from permavid.scenes.generator import SceneGenerator

SCENE = make_scene(1, "room")


@pytest.mark.weights
def test_the_model_fills_holes_keeps_pixels_and_follows_the_camera(request):
    given = os.environ.get("PERMAVID_MODEL_OPTIONS", "")
    if "weights" not in request.config.option.markexpr:
        pytest.skip("It takes minutes on a GPU, so it runs only with -m weights.")
    if not given and not isinstance(try_to_load_from_cache(VACE_1_3B, "text_encoder/config.json"), str):
        pytest.skip("The default model is not downloaded. Any run of `permavid generate` fetches it.")
    from skimage.data import stereo_motorcycle

    models.add_model_options(parser := argparse.ArgumentParser())
    models.check_models(options := models.ModelOptions.of(parser.parse_args(shlex.split(given))))
    generator, predictor = models.load_generator(options), models.load_predictor(options)
    photo = read_image(file) if (file := os.environ.get("PERMAVID_PHOTO")) else stereo_motorcycle()[0]
    prompt = os.environ.get("PERMAVID_PROMPT", "" if file else "a red motorcycle in a workshop with shelves of boxes")
    world = World.from_image(photo, prompt=prompt, predictor=predictor, max_pixels=832 * 480)
    shots = film(world, generator, predictor, generator.chunk_frames or 49)
    write_page(page := Path("weights-report.html").absolute(), shots, given or "The default model")
    assert not faults(shots), f"See {page}"


class StandIn:
    """A model with VACE's measured darkening that knows the scene, and has one more flaw if that is named."""

    def __init__(self, flaw):
        self.flaw = flaw

    def generate(self, request):
        control, truth = control_for(request, overlap=1), SceneGenerator(SCENE).generate(request)
        frames = np.where(control.mask[..., None], truth.frames, control.video).clip(8) - 8
        if self.flaw == "holes":
            frames[control.mask & (control.video == 127).all(axis=3)] = 127
        if self.flaw == "kept pixels":
            frames = frames[..., ::-1].copy()
        if self.flaw == "camera":  # It reads no depth, and so stands still when it is shown nothing else.
            frames[control.mask.all(axis=(1, 2))] = frames[control.mask.all(axis=(1, 2)).argmax() - 1]
        return Chunk(frames, truth.depth)


@pytest.mark.parametrize("flaw", [None, "holes", "kept pixels", "camera"])
def test_each_check_fails_for_its_own_flaw_alone(flaw, tmp_path):
    images, depths = SCENE.render(SCENE.start, (128, 80))
    shots = film(World.from_image(images[0], depths[0]), StandIn(flaw), frames=9)
    assert {check for check, _ in faults(shots)} == ({flaw} if flaw else set())
    write_page(tmp_path / "page.html", shots, "<stand-in>")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.count("<img") == 3 and ("Failed" in page) == bool(flaw) and "<stand-in>" not in page

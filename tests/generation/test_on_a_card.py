"""The work of a chunk on a simulated card, which refuses tensors on mixed devices as a real one does."""

import numpy as np
import pytest
import torch
from support.depth_weights import write_tiny_depth_model
from support.measures.moving import Walking
from support.simulated_card import on_card, simulated_card
from support.tiny_models import GOLDEN_CHECKPOINT
from support.worlds import ROOM

from permavid import CameraPath
from permavid.cli.models import ModelOptions, load_generator, load_predictor

PATH = CameraPath.from_script("forward 0.2 for 9 frames")


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there: there + torch.ones(2),
        lambda there: there * np.ones(2),
        lambda there: there[:1].exp().numpy(),
        lambda there: torch.ones(2)[there > 0],
        lambda there: there.__setitem__([0, 1], torch.ones(2)),
    ],
)
def test_the_simulated_card_refuses_what_a_real_one_does(mistake):
    with simulated_card(), pytest.raises(RuntimeError, match="mixes"):
        mistake(torch.ones(2, device="cuda"))


def test_warping_matching_and_finding_motion_run_on_the_card_with_the_result_of_the_cpu():
    def filmed():
        world = Walking(ROOM).start((160, 96)).move(PATH, Walking(ROOM))
        return world.moving(4), world.render(CameraPath.from_script("back 0.2 and turn left 5 for 5 frames")).rgb

    with simulated_card() as card:
        moving, rgb = filmed()
    assert moving.any() and all(map(np.array_equal, (moving, rgb), filmed()))
    assert {"scatter_reduce_", "linalg_solve", "roll", "nanquantile"} <= set(card.operations)


def test_a_card_that_a_model_has_filled_is_left_alone():
    with simulated_card(free_bytes=1e6) as card:
        assert Walking(ROOM).start((160, 96)).move(PATH, Walking(ROOM)).moving(4).any()
    assert not card.operations


@pytest.mark.parametrize("name", ["vace", "permavid"])
def test_models_that_fit_stay_on_the_card_between_chunks(tiny_base, tmp_path, name):
    depth = write_tiny_depth_model(tmp_path / "metric.safetensors")
    files = {"base_model": str(tiny_base), "checkpoint": str(GOLDEN_CHECKPOINT), "depth_model": str(depth)}
    options, world = ModelOptions(generator=name, steps=1, **files), Walking(ROOM).start((64, 32))
    with simulated_card():
        generator, predictor = load_generator(options), load_predictor(options)
        world.move(PATH[:5], generator, predictor=predictor)
    backbone = generator.backbone
    for model in (backbone.transformer, backbone.adapter, backbone.codec.vae, predictor.network):
        assert all(map(on_card, model.parameters())), type(model)

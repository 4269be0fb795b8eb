"""Both Wan generators in the chunk loop, on the real loading code and tiny weights."""

import numpy as np
import pytest
import torch
from support.tiny_models import GOLDEN_CHECKPOINT

from permavid import CameraPath, World
from permavid.errors import InputError
from permavid.generation.conditioning import to_clip
from permavid.generation.diffusers_wan.backbone import DiffusersBackbone
from permavid.generation.diffusers_wan.sources import ModelSources
from permavid.generation.wan import PermaVid, Vace, make_generator
from permavid.memory.repair import reference_pictures
from permavid.scenes import make_scene

SCENE = make_scene(3, "room", "simple")
RIGHT, LEFT = (CameraPath.from_script(f"{way}-9-10.0") for way in ("right", "left"))


@pytest.fixture(scope="module")
def backbone(tiny_base):
    return DiffusersBackbone.load(ModelSources(tiny_base, GOLDEN_CHECKPOINT), device="cpu", steps=1)


def filmed_world(size=(64, 32)):
    path = RIGHT.starting_at(SCENE.start).fitted(size[0] / size[1])
    return World.from_footage(*SCENE.render(path, size), path, "a room")


@pytest.mark.parametrize("name", ["permavid", "vace"])
def test_any_length_and_size_gives_repeatable_frames(backbone, name):
    world, generator = filmed_world((50, 30)), make_generator(backbone, name)
    first, again, other = (world.move(LEFT[:4], generator, seed=seed) for seed in (1, 1, 2))
    assert (len(first), first.view.shape) == (len(world) + 3, (30, 50, 3))
    assert np.array_equal(first.view, again.view) and not np.array_equal(first.view, other.view)


@pytest.mark.parametrize("edited", [False, True])
def test_references_reach_the_model_in_their_modality(backbone, edited):
    world = filmed_world()
    world = world.edit(world.view[..., ::-1] // 2, scope="global") if edited else world
    references, generator = world.retrieve(LEFT), PermaVid(backbone)
    assert {reference.modality for reference in references} == {"depth" if edited else "rgb"}
    images = reference_pictures(world.memory, references, generator.retrieval)
    expected = torch.cat([backbone.encode(to_clip(image[None])) for image in images], dim=2)
    assert torch.equal(generator.condition(world.request(LEFT)).reference_latents, expected)


def test_a_model_without_a_camera_gets_vace(tiny_base, backbone):
    stock = DiffusersBackbone.load(ModelSources(tiny_base), device="cpu")
    assert isinstance(make_generator(stock), Vace) and isinstance(make_generator(backbone), PermaVid)
    with pytest.raises(InputError, match="needs a camera adapter"):
        make_generator(stock, "permavid")

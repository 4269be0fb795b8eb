"""A camera adapter that reads where its references were taken."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from support.tiny_models import StandInCodec, random_tensors

from permavid import CameraPath, World
from permavid.camera.rays import plucker_rays, with_references
from permavid.errors import InputError
from permavid.generation.checkpoint import load_adapter, read_weights
from permavid.generation.conditioning import Conditioning
from permavid.generation.diffusers_wan.backbone import DiffusersBackbone
from permavid.generation.diffusers_wan.transformer import load_transformer
from permavid.generation.settings import Settings
from permavid.generation.wan import PermaVid
from permavid.scenes import make_scene

SIZE = (32, 16)
WALK = CameraPath.from_script("w-9-0.2, left-9-5, d-9-0.1")
CHUNK = Conditioning(torch.zeros(1, 96, 5, 2, 4), 2, WALK[16:], WALK[[3, 12]])


def saved(file, **settings):
    tensors = {name: tensor.float() for name, tensor in random_tensors(adapter=True).items()}
    save_file(tensors, file, Settings(**settings).metadata())
    return file


def test_a_reference_has_the_rays_of_a_camera_that_rests_at_its_pose():
    poses, frames = with_references(CHUNK.path, CHUNK.reference_poses)
    rays = plucker_rays(poses, SIZE, latent_frames=frames)
    assert torch.equal(rays[:, :, 2:], plucker_rays(CHUNK.path, SIZE))
    for place, frame in enumerate((3, 12)):
        assert torch.allclose(rays[:, :, place], plucker_rays(WALK[[16, *[frame] * 4]], SIZE)[:, :, 1])


@torch.no_grad()
def test_the_poses_count_only_for_an_adapter_that_was_trained_on_them(tmp_path):
    plain, posed = (load_adapter(saved(tmp_path / f"{flag}.safetensors", posed_references=flag)) for flag in (0, 1))
    without = plain.features(replace(CHUNK, reference_poses=None))
    assert torch.equal(plain.features(CHUNK), without)
    assert torch.equal(posed.features(CHUNK)[:, :, 2:], without[:, :, 2:])
    assert not torch.allclose(posed.features(CHUNK)[:, :, :2], without[:, :, :2])
    with pytest.raises(InputError, match="poses of its references"):
        posed.features(replace(CHUNK, reference_poses=None))


def test_the_generator_hands_over_the_pose_of_each_retrieved_frame(tmp_path):
    weights = read_weights(saved(tmp_path / "model.safetensors", posed_references=True))
    backbone = DiffusersBackbone(load_transformer(weights), weights.load_adapter(), StandInCodec())
    scene = make_scene(0, style="simple")
    path = CameraPath.concatenate([scene.view(0, 0, yaw) for yaw in range(0, 170, 10)])
    world = World.from_footage(*scene.render(path, SIZE), path)
    conditioning = PermaVid(backbone).condition(world.request(path[::-1]))
    frames = [reference.frame for reference in world.retrieve(path[::-1])]
    assert backbone.adapter.posed_references and len(frames) == conditioning.references > 0
    to_first = conditioning.path.world_to_camera[0] @ conditioning.reference_poses.camera_to_world
    np.testing.assert_allclose(to_first, path.world_to_camera[-1] @ path.camera_to_world[frames], atol=1e-6)

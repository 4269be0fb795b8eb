import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

from permavid import CameraPath, InputError
from permavid.camera.rays import plucker_rays


def path_of(rows):
    world_to_camera = np.tile(np.eye(4), (len(rows), 1, 1))
    world_to_camera[:, :3] = rows[:, 7:].reshape(-1, 3, 4)
    return CameraPath(np.linalg.inv(world_to_camera), rows[:, 1:5])


def zooming_path(frames):
    poses = np.tile(np.eye(4), (frames, 1, 1))
    poses[:, :3, 3] = np.random.default_rng(0).normal(size=(frames, 3))
    return CameraPath(poses, np.linspace((0.5, 0.8, 0.5, 0.5), (0.9, 1.4, 0.45, 0.5), frames))


@pytest.mark.golden
def test_rays_match_the_authors(golden):
    data = load_file(golden / "plucker.safetensors")
    cases = [key.removesuffix(".rows") for key in data if key.endswith(".rows")]
    assert cases
    for case in cases:
        height, width, original_height, original_width = (int(side) for side in data[f"{case}.size"])
        path = path_of(data[f"{case}.rows"]).fitted(width / height, original_width / original_height)
        np.testing.assert_allclose(plucker_rays(path, (width, height)), data[f"{case}.packed"], atol=1e-5, rtol=0)


def test_some_latent_frames_equal_those_of_the_whole():
    path = zooming_path(13)
    whole = plucker_rays(path, (176, 112))
    assert torch.equal(plucker_rays(path, (176, 112), latent_frames=[3, 0]), whole[:, :, [3, 0]])
    torch.testing.assert_close(whole[0].unflatten(0, (6, 4))[3:].norm(dim=0), torch.ones(4, 4, 112, 176))


def test_half_precision_is_rounded_once():
    path = zooming_path(5)
    assert torch.equal(plucker_rays(path, (48, 32), dtype=torch.bfloat16), plucker_rays(path, (48, 32)).bfloat16())


def test_a_length_that_cannot_be_packed_is_refused():
    with pytest.raises(InputError, match="4n\\+1"):
        plucker_rays(zooming_path(6), (48, 32))


def test_the_camera_package_imports_nothing_heavy():
    check = "import sys, permavid.camera; sys.exit(bool({'torch', 'scipy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0

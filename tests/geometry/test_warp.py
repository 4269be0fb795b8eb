import cv2
import numpy as np
import pytest
import torch

from permavid import CameraPath
from permavid.geometry.source_view import Layer, SourceView
from permavid.geometry.warp import warp

SIZE = (160, 96)
NOISE = np.random.default_rng(0).integers(0, 256, (SIZE[1], 2 * SIZE[0], 3), np.uint8)
WALL = cv2.normalize(cv2.GaussianBlur(NOISE, (0, 0), 2), None, 0, 240, cv2.NORM_MINMAX)


def camera(right=0.0, ahead=0.0, turned=False):
    pose = np.diag([-1.0, 1, -1, 1]) if turned else np.eye(4)
    pose[[0, 2], 3] = right, ahead
    return CameraPath(pose[None], (1, SIZE[0] / SIZE[1], 0.5, 0.5))


def wall_from(pixels, depth_error=1.0):
    """A wall 4 m away, from so many of its pixels to the right."""
    inverse_depth = np.full(SIZE[::-1], 1 / (4 * depth_error), np.float32)
    return SourceView(camera(pixels * 4 / SIZE[0]), inverse_depth, WALL[:, pixels : pixels + SIZE[0]].copy())


@pytest.mark.parametrize("error", [0.7, 1.3])
def test_a_source_whose_depth_is_30_percent_off_neither_hides_nor_blurs_the_leading_one(error):
    true = wall_from(8)
    warped = warp([Layer(wall_from(0), 2), Layer(wall_from(16, error), 1)], true.camera, SIZE)
    assert warped.known.mean() > 0.98
    assert cv2.PSNR(warped.rgb[:, 16:-16], true.rgb[:, 16:-16]) > 31  # Without aligning it is 29.5.
    assert np.allclose(warped.inverse_depth[:, 16:-24], 1 / 4, rtol=0.01)


def test_a_push_in_is_sure_and_draws_on_a_picture_larger_than_its_depth():
    photo = np.random.default_rng(0).integers(0, 256, (4 * SIZE[1], 4 * SIZE[0], 3), np.uint8)
    source = SourceView(camera(), wall_from(0).inverse_depth, photo)
    warped = warp([Layer(source)], camera(ahead=3), SIZE)
    assert warped.sure.all() and cv2.PSNR(warped.rgb, photo[144:240, 240:400]) > 40
    assert np.array_equal(warp([Layer(source)], camera(), (640, 384)).rgb, photo)


@pytest.mark.parametrize("size", [(1, 1), (7, 3), (701, 333)])
def test_the_output_may_have_any_size(size):
    warped = warp([Layer(wall_from(0)), Layer(wall_from(16))], wall_from(8).camera, size)
    assert warped.rgb.shape == (*size[::-1], 3) and warped.known.mean() > 0.98


def test_a_wall_is_not_seen_from_behind():
    assert not warp([Layer(wall_from(0))], camera(ahead=7, turned=True), SIZE).known.any()


def test_invalid_colour_never_shows_and_another_source_fills_its_place():
    source, valid = wall_from(0), np.ones(SIZE[::-1], bool)
    valid[30:60, 50:90], source.rgb[30:60, 50:90] = False, (255, 0, 255)
    erased, true = SourceView(source.camera, source.inverse_depth * valid, source.rgb, valid), wall_from(3)
    warped = warp([Layer(erased, 10), Layer(wall_from(16), 1, rank=1)], true.camera, SIZE)
    assert warped.known.all() and np.abs(warped.rgb.astype(int) - true.rgb).max() < 8


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_gives_the_picture_of_a_cpu():
    layers = [Layer(wall_from(0), 2), Layer(wall_from(16, 1.3), 1)]
    cpu, gpu = (warp(layers, wall_from(8).camera, SIZE, device) for device in ("cpu", "cuda"))
    assert cv2.PSNR(cpu.rgb, gpu.rgb) > 45 and (cpu.known == gpu.known).mean() > 0.999

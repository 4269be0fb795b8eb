import cv2
import numpy as np
import pytest
import torch

from permavid.geometry.flow import optical_flow

SIZE = np.array([208, 120])
NOISE = np.random.default_rng(0).normal(size=(160, 260)).astype(np.float32)
TEXTURE = cv2.normalize(
    sum(blur * cv2.GaussianBlur(NOISE, (0, 0), blur) for blur in (2, 6)), None, 0, 230, cv2.NORM_MINMAX
)


def moved(right, down):
    return cv2.getRectSubPix(TEXTURE, SIZE.tolist(), (130 - right, 80 - down))


def flows_in_pixels(first, *others):
    return optical_flow(torch.tensor(first), torch.tensor(np.array(others))).permute(0, 2, 3, 1).numpy() * SIZE / 2


def test_each_picture_gets_its_own_shift_whatever_its_brightness():
    shifts = [(0, 0), (0.6, -0.4), (-5, 3)]
    for flow, shift in zip(flows_in_pixels(moved(0, 0), *(moved(*one) + 3 for one in shifts)), shifts, strict=True):
        assert np.median(flow, axis=(0, 1)) == pytest.approx(shift, abs=0.3)


def test_a_thing_that_moves_leaves_the_background_at_rest():
    other = moved(0, 0)
    other[30:90, 70:140] = moved(3, 0)[30:90, 70:140]
    (flow,) = flows_in_pixels(moved(0, 0), other)
    assert np.median(flow[40:80, 80:130], axis=(0, 1)) == pytest.approx([3, 0], abs=0.4)
    assert np.abs(flow[:, :55]).max() < 0.1


@pytest.mark.parametrize("shape", [(1, 1), (5, 40), (40, 40)])
def test_blank_and_tiny_pictures_have_no_flow(shape):
    assert not optical_flow(torch.zeros(shape), torch.zeros(2, *shape)).any()

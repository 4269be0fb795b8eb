import numpy as np
import pytest

from permavid import CameraPath
from permavid.geometry.fitting import robust_fit
from permavid.geometry.projection import between, pixels, plane_normals, view_distance
from permavid.geometry.visibility import depth_test


@pytest.mark.parametrize("metres", [0.1, 30])
def test_the_depth_test_and_the_view_distance_ignore_the_size_of_the_scene(metres):
    here = CameraPath.origin()
    wall = np.full((1, 4), 1 / metres, np.float32)
    test = depth_test(between(here, here)[0], pixels(wall), wall * [[1.1, 2, 0.5, 0]])
    assert test.on_surface().tolist() == [True, False, False, True]
    assert test.unoccluded().tolist() == [True, False, True, True]
    aside = np.eye(4)
    aside[0, 3] = metres / 10
    assert view_distance(np.eye(4), aside, 1 / metres) == pytest.approx(0.1)


def test_a_third_of_outliers_leaves_the_robust_fit_in_place():
    x = np.linspace(0, 1, 90)
    y = 2 * x + 1 + np.random.default_rng(0).normal(0, 0.01, 90)
    y[::3] += 5
    assert robust_fit(np.column_stack([x, np.ones(90)]), y, rounds=10) == pytest.approx([2, 1], abs=0.03)


def test_a_slanted_plane_has_its_own_normal_at_every_pixel():
    normal, lens = np.array([0.36, 0.48, 0.8]), np.array([0.7, 1.1, 0.45, 0.55])
    u, v = pixels(np.zeros((6, 8)))[:2].reshape(2, 6, 8)
    inverse_depth = np.dstack([(u - lens[2]) / lens[0], (v - lens[3]) / lens[1], np.ones_like(u)]) @ normal / 3
    assert np.allclose(plane_normals(inverse_depth, lens), normal, atol=1e-5)

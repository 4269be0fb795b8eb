import numpy as np
import pytest

from permavid.depth.alignment import align
from permavid.media.images import SKY

DEPTH = np.random.default_rng(0).uniform(1, 12, (60, 80)).astype(np.float32)


@pytest.mark.parametrize(
    "prediction, metric",
    [(3 * DEPTH, True), (0.6 * DEPTH + 0.8, True), (1 / (2 / DEPTH + 0.1), True), (40 / DEPTH + 7, False)],
)
def test_scale_and_shift_are_found_despite_outliers_and_holes(prediction, metric):
    known = DEPTH.copy()
    known[:12], known[40:] = known[:12] / 3, 0
    assert np.allclose(align(prediction, known, metric)(prediction), DEPTH, rtol=0.01)


def test_a_flat_wall_gives_a_scale_alone():
    rng = np.random.default_rng(1)
    alignment = align(5 + rng.normal(0, 0.02, (60, 80)), 2 + rng.normal(0, 0.01, (60, 80)), metric=False)
    assert alignment(np.array([2.5, 5.0])) == pytest.approx([4, 2], rel=0.05)


def test_with_nothing_to_align_with_metres_stay_and_relative_depth_gets_a_usual_size():
    assert np.allclose(align(DEPTH, 0 * DEPTH, True)(DEPTH), DEPTH)
    assert 3 < np.median(align(90 / DEPTH, 0 * DEPTH, False)(90 / DEPTH)) < 8


def test_sky_is_far_and_no_answer_is_unknown():
    alignment = align(1 / DEPTH, DEPTH, metric=False)
    assert alignment(np.array([0.0, np.nan])) == pytest.approx([SKY, 0], rel=0.05)

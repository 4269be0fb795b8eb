import numpy as np
import pytest

from permavid import CameraPath
from permavid.depth.frame_scale import on_one_scale
from permavid.media.images import SKY
from permavid.scenes import sample_scene
from permavid.scenes.generator import SceneGenerator


@pytest.mark.parametrize("script", ["forward 1.5", "turn right 25", "strafe left 0.8 and turn right 10"])
def test_a_scale_that_flickers_is_removed_and_real_motion_is_kept(script):
    scene = sample_scene()
    frames, truth = scene.render(SceneGenerator(scene).locate(CameraPath.from_script(script, frames=9)), (256, 144))
    surface, flicker = (truth > 0) & (truth < SKY), np.exp(np.random.default_rng(0).uniform(-0.3, 0.3, 9))
    predicted = np.where(surface, truth * flicker[:, None, None], SKY).astype(np.float32)
    found = on_one_scale(frames, predicted)
    scales = [np.median(one[where] / true[where]) for one, true, where in zip(found, truth, surface, strict=True)]
    assert max(scales) / min(scales) < 1.04 < 1.5 < flicker.max() / flicker.min()
    assert np.median(scales) == pytest.approx(np.median(flicker), rel=0.04)
    assert (found[~surface] == SKY).all()


@pytest.mark.parametrize("count", [1, 3])
def test_maps_with_nothing_to_follow_stay_as_they_are(count):
    depths = np.random.default_rng(0).uniform(1, 5, (count, 32, 48)).astype(np.float32)
    assert np.array_equal(on_one_scale(np.zeros((count, 32, 48, 3), np.uint8), depths), depths)

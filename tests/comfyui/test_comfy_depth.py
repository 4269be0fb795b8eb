"""Each kind of depth model, through its real classes with tiny random weights."""

import numpy as np
import pytest
from support.comfy_rig import frames_of

pytestmark = pytest.mark.comfyui


def native(rig, loader, name):
    return rig.add("PermaVidNativeDepth", model=rig.add(loader, model_name=name))


MODELS = {
    "metric": lambda rig: rig.depth_model(),
    "relative": lambda rig: rig.depth_model("video_depth_anything_vitl.pth"),
    "DA3 mono": lambda rig: native(rig, "LoadDA3Model", "depth_anything_3_mono_large.safetensors"),
    "DA3 views": lambda rig: native(rig, "LoadDA3Model", "depth_anything_3_small.safetensors"),
    "MoGe": lambda rig: native(rig, "LoadMoGeModel", "moge_2_vitl_normal_fp16.safetensors"),
}


@pytest.mark.parametrize("kind", MODELS)
def test_a_depth_model_serves_the_start_and_every_chunk(rig, kind):
    model, image = MODELS[kind](rig), rig.add("LoadImage", image="example.png")
    start = rig.add("PermaVidStart", image=image, width=48, height=32, depth_model=model)
    world = rig.value(rig.script(start, rig.wan(rig.stock()), "turn left 5, turn right 5", depth_model=model))
    depths = np.stack([world.memory.depth(frame) for frame in range(9)])
    assert np.isfinite(depths).all() and ((depths > 0).mean(axis=(1, 2)) > 0.5).all()


def test_an_estimate_serves_footage_as_the_model_itself_does(rig):
    filmed, model = rig.looked_around(48, 32), rig.depth_model()
    images, path = rig.batch(frames_of(rig.value(filmed))), rig.add("PermaVidView", world=filmed)[3]
    estimate = rig.add("PermaVidEstimateDepth", depth_model=model, images=images)
    worlds = [
        rig.add("PermaVidFootage", footage=images, path=path, **depth)
        for depth in ({"depth": estimate}, {"depth_model": model})
    ]
    given, predicted, metres, picture = rig.values(*worlds, estimate, estimate[1])
    assert np.array_equal(given.memory.depth(9), predicted.memory.depth(9))
    assert picture.shape == (*metres.shape, 3) and picture[..., 0].flat[np.where(metres, metres, 1e9).argmin()] > 0.99

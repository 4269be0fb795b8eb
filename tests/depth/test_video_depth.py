import dataclasses
import logging
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors import safe_open
from support.depth_weights import official_shapes, random_weights, tiny_shapes, write_tiny_depth_model

from permavid.depth import VideoDepthAnything, models
from permavid.depth.network import Network
from permavid.depth.video_depth import network_size, predict_in_windows
from permavid.errors import InputError

FRAMES = np.random.default_rng(0).integers(0, 256, (3, 20, 30, 3), np.uint8)


@pytest.fixture(scope="module")
def small(golden, tmp_path_factory):
    file = tmp_path_factory.mktemp("depth") / "video_depth_anything_vits.pth"
    torch.save(random_weights(official_shapes(golden)), file)
    return VideoDepthAnything.load(file, device="cpu")


@pytest.fixture(scope="module")
def expected(golden):
    with safe_open(golden / "video-depth.safetensors", "np") as file:
        return {key: file.get_tensor(key) for key in file.keys()} | file.metadata()  # noqa: SIM118


@pytest.fixture
def tiny_file(tmp_path):
    return write_tiny_depth_model(tmp_path / "metric_tiny.safetensors")


def assert_matches(result, reference):
    np.testing.assert_allclose(result, reference, rtol=1e-3, atol=1e-5 * reference.max())


@pytest.mark.golden
def test_forward_pass(small, expected):
    window, head = torch.from_numpy(expected["forward_input"][0]), small.network.head
    first, second, third, fourth = small.network.pyramid(window)
    output = head.finish(head.mix(third, fourth), first, second, window.shape[2:])[:, 0]
    assert_matches(output.numpy(), expected["forward_output"][0])


@pytest.mark.golden
@pytest.mark.parametrize("kind", ["relative", "metric"])
def test_windowed_inference(small, expected, kind):
    model = dataclasses.replace(small, metric=kind == "metric")
    assert_matches(model.predict(expected["frames"], input_size=int(expected["input_size"])), expected[f"video_{kind}"])


@pytest.mark.golden
@pytest.mark.parametrize("size", ["vits", "vitb", "vitl"])
def test_every_official_key_has_its_place(golden, size):
    shapes = official_shapes(golden, size)
    network = Network.from_weights({key: torch.empty(shape, device="meta") for key, shape in shapes.items()})
    assert {key: list(tensor.shape) for key, tensor in network.state_dict().items()} == shapes


def drifting_network(frames, slots):
    """Output that depends on the frame, its slot and the rest of its window."""
    patterns = [np.random.default_rng(frames[slot]).random((2, 3)) + 0.01 * slot for slot in slots]
    return (np.array(patterns) * (1 + np.mean(frames) / 50) + frames[1] / 40).astype(np.float32)


def every_window(count, metric):
    """The published procedure, with nothing left out."""
    frames, joined = None, []
    for start in range(0, count, 22):
        window = np.minimum(np.arange(start, start + 32), count - 1)
        if start:
            window[:10] = frames[[0, 12, *range(24, 32)]]
        frames, output = window, drifting_network(window, range(32))
        if start and not metric:
            scale, shift = np.polyfit(output[:2].ravel(), np.ravel([joined[0], joined[start - 10]]), 1)
            output = np.maximum(output * scale + shift, 0)
        if start:
            joined[-8:] = [old + (output[2 + i] - old) * i / 7 for i, old in enumerate(joined[-8:])]
        joined += list(output[10 if start else 0 :])
    return np.array(joined[:count])


@pytest.mark.parametrize("metric", [True, False])
def test_leaving_work_out_changes_nothing(metric):
    for count in range(1, 100):
        result = predict_in_windows(drifting_network, (count, 2, 3), metric)
        np.testing.assert_allclose(result, every_window(count, metric), rtol=1e-4)


@pytest.mark.parametrize(("count", "windows"), [(1, 1), (25, 1), (26, 2), (47, 2), (49, 3)])
def test_frames_are_encoded_once_in_the_fewest_windows(tiny_file, count, windows):
    model, calls = VideoDepthAnything.load(tiny_file), []
    model.network.pretrained.register_forward_hook(lambda *_: calls.append("frame"))
    model.network.head.motion_modules[0].register_forward_hook(lambda *_: calls.append("window"))
    assert model.predict(FRAMES[np.arange(count) % 3], input_size=14).shape == (count, 20, 30)
    assert (calls.count("frame"), calls.count("window")) == (count, windows)


@pytest.mark.parametrize(
    ("size", "seen"),
    [((832, 480), (896, 518)), ((480, 832), (518, 896)), ((64, 64), (518, 518)), ((1280, 480), (938, 350))],
)
def test_network_size(size, seen):
    assert network_size(size, 518) == seen


def test_the_name_decides_the_kind_and_both_formats_agree(tiny_file, tmp_path):
    pickled = VideoDepthAnything.load(write_tiny_depth_model(tmp_path / "relative é.pth"), offload=True)
    safe = VideoDepthAnything.load(str(tiny_file))
    assert (pickled.metric, safe.metric, VideoDepthAnything.load(tiny_file, metric=False).metric) == (
        False,
        True,
        False,
    )
    np.testing.assert_array_equal(pickled.predict(FRAMES, 28), safe.predict(FRAMES, 28))


def test_half_precision_stays_close(tiny_file):
    exact, rough = (
        VideoDepthAnything.load(tiny_file, dtype=dtype).predict(FRAMES, 56) for dtype in (torch.float32, torch.float16)
    )
    assert rough.dtype == np.float32
    assert 0 < np.abs(rough - exact).mean() < 0.01 * exact.mean()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda weights: weights.pop("head.scratch.output_conv1.bias"), "missing: 1, such as head.scratch"),
        (lambda weights: weights.update(extra=torch.zeros(1)), "unknown: 1, such as extra"),
        (lambda weights: weights.update({"pretrained.cls_token": torch.zeros(3)}), "misshapen"),
        (lambda weights: weights.clear(), "not Video Depth Anything"),
        (lambda weights: weights.update(options=logging.Formatter()), "not a plain file of weights"),
    ],
)
def test_other_weights_are_refused(tmp_path, change, message):
    weights = random_weights(tiny_shapes())
    change(weights)
    torch.save(weights, tmp_path / "other.pth")
    with pytest.raises(InputError, match=message):
        VideoDepthAnything.load(tmp_path / "other.pth")


@pytest.mark.parametrize("name", ["cut.pth", "cut.safetensors"])
def test_a_truncated_file_is_refused(tmp_path, name):
    file = write_tiny_depth_model(tmp_path / name)
    file.write_bytes(file.read_bytes()[:50_000])
    with pytest.raises(InputError, match="damaged"):
        VideoDepthAnything.load(file)


@pytest.mark.parametrize("frames", [FRAMES[0], FRAMES[:0], [FRAMES[0], FRAMES[0, :10]]])
def test_frames_must_be_a_clip(tiny_file, frames):
    with pytest.raises(InputError, match="T×H×W×3"):
        VideoDepthAnything.load(tiny_file).predict(frames)


def test_short_names(tiny_file, monkeypatch, caplog):
    asked = []
    monkeypatch.setattr(models, "locate", lambda name: asked.append(name) or tiny_file)
    VideoDepthAnything.load()
    assert not caplog.text
    VideoDepthAnything.load("Large-relative")
    assert "non-commercial" in caplog.text
    assert asked == [
        "depth-anything/Metric-Video-Depth-Anything-Small/metric_video_depth_anything_vits.pth",
        "depth-anything/Video-Depth-Anything-Large/video_depth_anything_vitl.pth",
    ]
    with pytest.raises(InputError, match="small-metric, small-relative"):
        VideoDepthAnything.load("huge")


def test_imports_are_light():
    code = """
import sys, permavid.depth.models, permavid.edits.analysis, permavid.media.video
assert "torch" not in sys.modules
from permavid.depth import VideoDepthAnything
assert not {"diffusers", "transformers"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

"""Depth as other programs save it gives the right metres, or the right near and far, or names the option."""

import pickle

import av
import cv2
import numpy as np
import OpenEXR
import pytest
from PIL import Image
from support.depth_files import REFUSED, RIGHT, room, write_depth_files

from permavid.errors import InputError
from permavid.media.depth_maps import DepthMaps, read_depth
from permavid.media.images import as_depth

METRES = room()[1]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_depth_files(tmp_path_factory.mktemp("dépth"), METRES)


def agreement(depth, truth=METRES):
    known = (depth > 0) & (truth > 0)
    return np.corrcoef(1 / depth[known], 1 / truth[known])[0, 1]


@pytest.mark.parametrize(("name", "kind", "metric"), RIGHT)
def test_each_kind_of_file(files, name, kind, metric):
    depth = read_depth(files / name, kind)
    assert getattr(depth, "metric", True) == metric and agreement(depth) > 0.97
    if metric:
        assert np.median(depth[depth > 0]) == pytest.approx(np.median(METRES), rel=0.03)


@pytest.mark.parametrize("name", REFUSED)
def test_doubt_names_the_file_and_the_option(files, name):
    with pytest.raises(InputError, match=f"{name}.*--depth-kind"):
        read_depth(files / name)


def test_a_close_up_needs_only_the_option(tmp_path):
    np.save(tmp_path / "a.npy", METRES / 10)
    np.testing.assert_allclose(as_depth(read_depth(tmp_path / "a.npy", "Meters")), METRES / 10)


@pytest.mark.parametrize("middle", [250, 600, 900])
def test_an_aerial_photos_metres_are_taken(tmp_path, middle, caplog):
    metres = METRES * np.float32(middle / np.median(METRES))
    np.save(tmp_path / "floats.npy", metres)
    np.save(tmp_path / "millimetres.npy", np.rint(metres * 1000).astype(np.int32))
    for depth in (read_depth(tmp_path / "floats.npy"), read_depth(tmp_path / "millimetres.npy"), metres):
        np.testing.assert_allclose(as_depth(depth), metres.clip(max=1000), rtol=1e-5)
    assert caplog.text.count(f"read as metres, and half of it is over {middle} m away") == 1


@pytest.mark.parametrize(("middle", "rounded", "cause"), [(600, True, "whole numbers"), (3000, False, "ends at 1000")])
def test_floats_that_a_sensor_counted_or_no_world_holds_are_refused(tmp_path, middle, rounded, cause):
    values = METRES * (middle / np.median(METRES))
    np.save(tmp_path / "a.npy", values := np.rint(values) if rounded else values)
    with pytest.raises(InputError, match=f"{cause}.*--depth-kind"):
        read_depth(tmp_path / "a.npy")
    with pytest.raises(InputError, match=cause):
        as_depth(values)
    np.testing.assert_allclose(read_depth(tmp_path / "a.npy", "millimetres"), values / 1000, rtol=1e-5)


@pytest.mark.parametrize("kind", ["feet", "0", "-5", "nan"])
def test_a_kind_that_is_none(files, kind):
    with pytest.raises(InputError, match="A depth kind is"):
        read_depth(files / "metres.npy", kind)


@pytest.mark.parametrize(
    "channels",
    [["Y"], ["R", "G", "B", "A"], ["Z"], ["V"], ["depth.Z"], ["ViewLayer.Depth.Z"]],
    ids=lambda channels: "".join(channels),
)
@pytest.mark.parametrize("bits", [np.float16, np.float32])
def test_exr_depth_passes_with_sky(tmp_path, channels, bits):
    depth = METRES.astype(bits)
    depth[:20] = 6e4 if bits == np.float16 else 1e10
    others = ["R", "G", "B", "ViewLayer.Normal.Z"] if channels[0].endswith("Z") else []
    planes = dict.fromkeys(channels, depth) | dict.fromkeys(others, np.ones_like(depth))
    OpenEXR.File({"type": OpenEXR.scanlineimage}, planes).write(str(tmp_path / "a.exr"))
    np.testing.assert_array_equal(read_depth(tmp_path / "a.exr"), np.minimum(depth, 1000))


@pytest.mark.parametrize("name", ["a.exr", "a.npz", "a.pfm", "a.mkv"])
def test_a_broken_file_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"v/1\x01 and no more")
    with pytest.raises(InputError, match=f"{name} can't be read"):
        read_depth(tmp_path / name)


def test_a_clip_as_a_folder_a_stack_or_a_video(tmp_path):
    clip = np.rint(np.stack([0 * METRES, METRES, 1.5 * METRES]) * 1000).astype(np.uint16)
    (tmp_path / "maps").mkdir()
    np.savez(tmp_path / "stack.npz", depths=clip / 1000, fps=24)
    with av.open(str(tmp_path / "maps.mkv"), "w") as video:
        stream = video.add_stream("ffv1", rate=16, width=clip.shape[2], height=clip.shape[1], pix_fmt="gray16le")
        for number, one in enumerate(clip):
            Image.fromarray(one).save(tmp_path / "maps" / f"{9 + number}.png")
            video.mux(stream.encode(av.VideoFrame.from_ndarray(one, format="gray16le")))
        video.mux(stream.encode())
    for name in ("maps", "stack.npz", "maps.mkv"):
        maps = pickle.loads(pickle.dumps(DepthMaps.open(tmp_path / name)))
        np.testing.assert_allclose(list(maps), clip / 1000, rtol=1e-6)
        with pytest.raises(InputError, match="holds 3 depth maps"):
            read_depth(tmp_path / name)


def test_a_clip_without_a_scale_has_one_scale(tmp_path):
    np.save(tmp_path / "disparity.npy", 1 / np.stack([METRES, 2 * METRES]))
    near, far = DepthMaps.open(tmp_path / "disparity.npy")
    np.testing.assert_allclose(far, 2 * near, rtol=1e-5)


def test_a_real_sensor_is_believed_and_its_inverse_is_not(real_data, tmp_path):
    """Some frames face one wall, which gives no evidence either way."""
    files, believed = sorted((real_data / "rgbd" / "lounge" / "depth").iterdir())[::3], []
    for file in files:
        depth = read_depth(file)
        cv2.imwrite(str(tmp_path / "a.png"), np.divide(4000, depth, out=0 * depth, where=depth > 0).astype(np.uint16))
        try:
            believed.append(read_depth(tmp_path / "a.png"))
        except InputError as error:
            assert "--depth-kind" in str(error)
    assert len(believed) <= 0.1 * len(files)

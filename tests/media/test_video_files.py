import tracemalloc

import av
import numpy as np
import pytest

from permavid.errors import InputError
from permavid.media.images import write_image
from permavid.media.video import count_frames, read_frames, write_video


def numbered(count, shape=(32, 48)):
    return (np.full((*shape, 3), (200, 2 * index % 256, 60), np.uint8) for index in range(count))


@pytest.fixture
def clip(tmp_path):
    write_video(tmp_path / "vidéo: 1.mp4", numbered(120), 16)
    return tmp_path / "vidéo: 1.mp4"


@pytest.mark.parametrize("shape", [(32, 48), (33, 47)])
@pytest.mark.parametrize("colour", [(255, 0, 0), (20, 200, 40), (0, 0, 0), (255, 255, 255), (90, 120, 230)])
def test_size_and_colour_survive(tmp_path, shape, colour):
    frames = np.full((3, *shape, 3), colour, np.uint8)
    write_video(tmp_path / "a.mp4", frames, 16)
    np.testing.assert_allclose(np.array(list(read_frames(tmp_path / "a.mp4")), int), frames, atol=2)


def test_players_are_told_the_colours_and_the_rate(clip):
    with av.open(str(clip)) as video:
        stream = video.streams.video[0]
        codec = stream.codec_context
        assert (codec.name, codec.pix_fmt, stream.average_rate) == ("h264", "yuv420p", 16)
        assert codec.colorspace == codec.color_primaries == codec.color_trc == codec.color_range == 1


def test_tags_in_another_encoding_do_no_harm(clip):
    assert b"Lavf" in clip.read_bytes()
    clip.write_bytes(clip.read_bytes().replace(b"Lavf", "Café".encode("latin-1")))
    assert count_frames(clip) == 120


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".mov"])
def test_lossless(tmp_path, suffix):
    frames = np.random.default_rng(0).integers(0, 256, (60, 17, 31, 3), np.uint8)
    write_video(tmp_path / f"a{suffix}", frames, 29.97, crf=0)
    np.testing.assert_array_equal(list(read_frames(tmp_path / f"a{suffix}", [55, 0, 7])), frames[[55, 0, 7]])


def test_seeking_gives_the_same_frames_as_playing(clip):
    everything = np.array(list(read_frames(clip)))
    indices = [119, 0, 0, 47, 48, 49, 3, *np.random.default_rng(0).integers(0, 120, 30)]
    assert count_frames(clip) == len(everything) == 120
    np.testing.assert_array_equal(list(read_frames(clip, indices)), everything[indices])
    with pytest.raises(InputError, match="120 frames, so there is no frame 120"):
        next(read_frames(clip, [0, 120]))


@pytest.mark.parametrize("name", ["a.avi", "a.ts"])
def test_containers_without_exact_times(tmp_path, name):
    with av.open(str(tmp_path / name), "w") as video:
        stream = video.add_stream("libx264", rate=25, width=48, height=32)
        for image in numbered(30):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        video.mux(stream.encode())
    everything = np.array(list(read_frames(tmp_path / name)))
    np.testing.assert_array_equal(list(read_frames(tmp_path / name, [22, 3, 29])), everything[[22, 3, 29]])


def test_writing_holds_few_frames(tmp_path):
    tracemalloc.start()
    write_video(tmp_path / "a.mp4", numbered(200, (128, 128)), 16)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * 128 * 128 * 3


def test_a_failed_write_leaves_the_old_file(clip):
    old = clip.read_bytes()
    with pytest.raises(InputError, match="A frame is 16×16"):
        write_video(clip, [*numbered(5), *numbered(1, (16, 16))], 16)
    with pytest.raises(InputError, match="no frames"):
        write_video(clip, [], 16)
    assert list(clip.parent.iterdir()) == [clip]
    assert clip.read_bytes() == old


@pytest.mark.parametrize("share", [0, 0.1, 0.8])
def test_a_truncated_video_is_refused(clip, share):
    clip.write_bytes(clip.read_bytes()[: int(share * clip.stat().st_size)])
    with pytest.raises(InputError, match="vidéo"):
        count_frames(clip)
    with pytest.raises(InputError, match="vidéo"):
        next(read_frames(clip))


def test_a_folder_is_read_in_numeric_order(tmp_path):
    for index, frame in enumerate(numbered(12)):
        write_image(tmp_path / f"frame {index}.PNG", frame)
    (tmp_path / "._frame 0.png").write_bytes(b"macOS")
    (tmp_path / "Thumbs.db").write_bytes(b"Windows")
    assert count_frames(tmp_path) == 12
    assert [frame[0, 0, 1] for frame in read_frames(tmp_path, [10, 2])] == [20, 4]


def test_a_recording_that_begins_between_keyframes_is_read_from_the_first(tmp_path):
    with av.open(str(tmp_path / "a.mts"), "w", format="mpegts") as video:
        stream = video.add_stream(
            "libx264", rate=25, width=48, height=32, options={"x264-params": "keyint=10:scenecut=0:bframes=0"}
        )
        frames = [av.VideoFrame.from_ndarray(image, format="rgb24") for image in numbered(30)]
        video.mux([packet for frame in [*frames, None] for packet in stream.encode(frame)][4:])
    greens = [frame[0, 0, 1] for frame in read_frames(tmp_path / "a.mts")]
    np.testing.assert_allclose(greens, range(20, 60, 2), atol=3)

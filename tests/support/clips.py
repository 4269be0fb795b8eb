"""Clips as cameras and editors encode them."""

from fractions import Fraction

import av
import numpy as np

CODECS = {
    "clip.mkv": ("libx264", "yuv420p"),
    "prores.mov": ("prores_ks", "yuv422p10le"),
    "vp8.webm": ("libvpx", "yuv420p"),
}
_BT709_TO_2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])


def write_clip(file, images, codec, pixels, **tags):
    with av.open(str(file), "w") as video:
        height, width = images[0].shape[:2]
        stream = video.add_stream(codec, rate=30, width=width, height=height, pix_fmt=pixels, bit_rate=4_000_000)
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        for image in images:
            frame = av.VideoFrame.from_ndarray(image, format="rgb24" if image.dtype == np.uint8 else "rgb48le")
            frame = frame.reformat(format=pixels, dst_colorspace=tags.get("colorspace"), dst_color_range=1)
            for name, value in tags.items():
                setattr(frame, name, value)
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return file


def write_hdr(file, light, transfer):
    """`light` is linear, with white at 1. The formulas are those of ITU-R BT.2100, with white at 203 nits."""
    nits = 203 * light @ _BT709_TO_2020.T
    if transfer == "pq":
        power = (nits / 1e4) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    else:
        luminance = np.maximum(nits @ [0.2627, 0.6780, 0.0593], 1e-6)[..., None] / 1000
        scene = nits / 1000 * luminance ** (-0.2 / 1.2)
        bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-6)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    tags = {"color_trc": 16 if transfer == "pq" else 18, "color_primaries": 9, "colorspace": 9, "color_range": 1}
    return write_clip(file, [np.rint(signal.clip(0, 1) * 65535).astype(np.uint16)], "prores_ks", "yuv422p10le", **tags)


def write_master(file, images, codec="prores_ks", pixels="yuv422p10le", ticks=None, turn=None, timecode=None, **tags):
    """A clip at 24 fps, or with frames at these `ticks` of 1/600 s. Its sound is a ramp that tells the time."""
    ticks = list(range(0, 25 * len(images) + 1, 25)) if ticks is None else ticks
    with av.open(str(file), "w") as video:
        height, width = images[0].shape[:2]
        stream = video.add_stream(codec, rate=24, width=width, height=height, pix_fmt=pixels, options={"bf": "0"})
        sound = video.add_stream("pcm_s16le", rate=12_000, layout="mono")
        for name, value in (tags | {"time_base": Fraction(1, 600)}).items():
            setattr(stream.codec_context, name, value)
        stream.metadata.update({"timecode": timecode} if timecode else {})
        if turn:
            stream.set_display_rotation(*turn)
        for image, tick in zip(images, ticks, strict=False):
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            frame = frame.reformat(format=pixels, dst_colorspace=tags.get("colorspace", 1), dst_color_range=1)
            frame.pts, frame.time_base = tick, Fraction(1, 600)
            for name in tags.keys() - {"sample_aspect_ratio"}:
                setattr(frame, name, tags[name])
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
        samples = av.AudioFrame.from_ndarray(np.arange(20 * ticks[-1], dtype=np.int16)[None], "s16", "mono")
        samples.rate, samples.pts = 12_000, 0
        video.mux([*sound.encode(samples), *sound.encode()])
    return file


def luma_of(file):
    """Each frame's own levels, T×H×W, as stored."""
    with av.open(str(file)) as video:
        planes = [(frame.planes[0], frame.format.components[0].bits) for frame in video.decode(video=0)]
        rows = [np.frombuffer(one, "u2" if bits > 8 else "u1").reshape(one.height, -1) for one, bits in planes]
        return np.array(rows, int)[..., : planes[0][0].width]


def sound_of(file):
    with av.open(str(file)) as video:
        return np.concatenate([frame.to_ndarray()[0] for frame in video.decode(audio=0)])


def times_of(file):
    with av.open(str(file)) as video:
        return [frame.time for frame in video.decode(video=0)]

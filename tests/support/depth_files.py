"""One room's depth, saved as other programs save it."""

import cv2
import numpy as np
from PIL import Image
from support.corridor import Corridor

from permavid import CameraPath
from permavid.media.number_files import write_exr

RIGHT = [
    ("metres.npy", "auto", True),
    ("archive.npz", "auto", True),
    ("render.exr", "auto", True),
    ("sensor.png", "auto", True),
    ("sensor-in-colour.png", "auto", True),
    ("tum.png", "5000", True),
    ("resized.npy", "millimetres", True),
    ("raw.png", "inverse", False),
    ("monodepth.npy", "inverse", False),
    ("0001_disp.npy", "auto", False),
    ("midas.pfm", "inverse", False),
    ("midas.png", "inverse", False),
    ("marigold.png", "relative", False),
    ("white-is-near.png", "auto", False),
    ("black-is-near.png", "relative", False),
]
"""A file, the kind that reads it, and whether it then has a scale."""
REFUSED = [name for name, kind, _ in RIGHT if kind not in ("auto", "5000")] + ["like-metres.npy", "like-a-sensor.png"]
"""With no kind. A TUM file can't be told from a larger room's millimetres, and is not inside out."""


def room(size=(160, 120)):
    images, depths = Corridor().render(CameraPath.from_script("turn left 50 and tilt down 20", frames=2)[-1], size)
    return images[0], depths[0].astype(np.float32)


def write_depth_files(folder, metres):
    def stretched(values, white):
        return (0.02 + 0.95 * (values - values.min()) / np.ptp(values)) * white

    sixteen = {
        "sensor.png": metres * 1000,
        "sensor-in-colour.png": np.dstack([metres * 1000] * 3),
        "tum.png": metres * 5000,
        "raw.png": 510 / metres,
        "like-a-sensor.png": 6000 / metres,
        "midas.png": stretched(1 / metres, 65535),
        "marigold.png": stretched(metres, 65535),
    }
    for name, values in sixteen.items():
        cv2.imencode(".png", np.rint(values).astype(np.uint16))[1].tofile(folder / name)
    for name, values in {"white-is-near.png": 1 / metres, "black-is-near.png": metres}.items():
        Image.fromarray(stretched(values, 255).astype(np.uint8)).convert("RGB").save(folder / name)
    sensed = np.rint(cv2.resize(metres, None, fx=1.07, fy=1.07) * 1000)
    with_holes = cv2.resize(sensed * (np.arange(sensed.shape[1]) % 20 > 2), metres.shape[::-1])
    floats = {"metres": metres, "monodepth": 0.9 / metres, "0001_disp": 6 / metres, "like-metres": 6 / metres}
    for name, values in (floats | {"resized": with_holes}).items():
        np.save(folder / f"{name}.npy", values)
    np.savez(folder / "archive.npz", image=np.zeros(3), depth=metres)
    Image.fromarray(900 / metres).save(folder / "midas.pfm")
    write_exr(folder / "render.exr", metres)
    return folder

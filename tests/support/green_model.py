"""A video model unlike Wan: 8n+1 frames, sides that are multiples of 32, green holes, and output at half the size."""

import cv2
import numpy as np

GREEN = (102, 255, 0)


def inpaint(guide):
    """The model itself. It refuses what a real one would, and fills each hole with its frame's mean colour."""
    count, height, width, _ = guide.shape
    assert count % 8 == 1 and not height % 32 and not width % 32, guide.shape
    frames = []
    for frame in guide:
        holes = (frame == GREEN).all(axis=-1, keepdims=True)
        filled = np.where(holes, frame[~holes[..., 0]].mean(axis=0).astype(np.uint8), frame)
        frames.append(cv2.resize(filled, (width // 2, height // 2), interpolation=cv2.INTER_AREA))
    return np.stack(frames)


class Green:
    """The model as a generator. `wan` is the library's module `permavid.generation.wan`."""

    identity, chunk_frames = "green", 17

    def __init__(self, wan):
        self.wan, self.strides = wan, wan.WAN.of("8n+1", 32)

    def generate(self, request):
        return self.wan.Chunk(inpaint(self.wan.control_for(request, hole=GREEN).colour))

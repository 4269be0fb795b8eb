"""Random scripts, and what a run of one must have in common across interfaces."""

import zlib

import numpy as np
from hypothesis import strategies as st

from permavid.generation.generator import Chunk
from permavid.store.records import Frames

_WORDS = [
    "forward 0.3",
    "back 0.2",
    "strafe left 0.2",
    "turn left 20",
    "tilt up 5",
    "orbit left 25",
    "go back to start",
]
_MOVES = st.builds(
    "{} for {} frames{}".format,
    st.sampled_from(_WORDS),
    st.sampled_from([2, 3, 5, 9, 12, 17, 30]),
    st.sampled_from(["", "", "", " ease", " seed 7"]),
)
MOVES = st.lists(_MOVES, min_size=1, max_size=5)


def chunk_lengths(world):
    return [len(record) for record in world.memory.records[1:] if isinstance(record, Frames)]


class Fickle:
    """Like a video model, it gives other pictures if anything at all in its request changes."""

    def __init__(self):
        self.sampled = []

    def generate(self, request):
        self.sampled.append(len(request.memory) - 1)
        given = request.path.camera_to_world.round(9).tobytes() + request.first_frame.tobytes()
        rng = np.random.default_rng([request.seed, zlib.crc32(given + request.prompt.encode())])
        shape = (len(request.path), *request.first_frame.shape)
        return Chunk(rng.integers(0, 256, shape, np.uint8), rng.uniform(2, 2.05, shape[:3]))

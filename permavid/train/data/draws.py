"""Random streams that depend on nothing but their name."""

import zlib

import numpy as np


def stream(seed: int, *name: str | int) -> np.random.Generator:
    return np.random.default_rng([seed, *(zlib.crc32(str(part).encode()) for part in name)])

"""The released model's sizes."""

from permavid.generation.architecture import Architecture

WAN_14B = Architecture(width=5120, feed_forward=13824, blocks=40, vace_blocks=8)

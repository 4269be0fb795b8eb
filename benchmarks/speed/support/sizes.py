"""The released models' sizes."""

from permavid.generation.architecture import Architecture

WAN_1_3B = Architecture(width=1536, feed_forward=8960, blocks=30, vace_blocks=15)
WAN_14B = Architecture(width=5120, feed_forward=13824, blocks=40, vace_blocks=8)
VAE_WIDTH = 96
DEPTH_SMALL = (384, 12, 64, (48, 96, 192, 384))

"""Limits on input, set well above real use, so that a typo is refused at once."""

MAX_FRAMES = 100_000
"""The most frames in a world, a path or a script, which is about an hour of video."""
MAX_SIDE = 4096
"""Pixels on the longer side of a world."""
MAX_DELIVERED_SIDE = 8192
"""Pixels on the longer side of an export."""
MAX_IMAGE_PIXELS = 150_000_000
"""Pixels of an image file, before it is scaled down."""
SKY = 1000.0
"""The greatest depth that a world holds, in metres. Sky is put there."""
HORIZON = 200.0
"""Metres beyond which a surface counts as sky wherever a scene is measured: its depth is not to be trusted."""
MAX_SCRIPT_CHARACTERS = 100_000
"""The longest script. A longer text is some other file."""
MAX_REFERENCES = 10
"""The most earlier frames that a chunk is shown, which is what the released weights were trained with."""
SCOPES = ("auto", "global", "local", "grade")
"""What an edit may be asked to be."""
DEPTH_KINDS = ("auto", "metres", "millimetres", "inverse", "relative")
"""What a depth file may be said to hold, besides a number of units to the metre."""
PASSES = ("rgb", "depth", "generated", "moving", "edits")
"""What a shot can be exported as, for compositing."""
FRAME_RATES = (0.01, 1000)
"""The lowest and the highest frame rate."""
OVERLAP = 5
"""How many frames a `vace` chunk shares with the video before it, so that motion carries on."""
MAX_OVERLAP = 33
"""The most frames that a chunk may share with the video before it."""

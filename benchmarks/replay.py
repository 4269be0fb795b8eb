"""Taking the backpack out of the lounge: python -m benchmarks.replay RECORDING [VIDEO]

Frame 27 is inpainted, and the shot is replayed with the preview generator. The backpack is whatever is dark or red
within 35 cm of its middle. *Away* is all that lies over 45 cm from there.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
from support.measures.replay import compare, without_backpack
from support.truth import Footage

from permavid import Preview
from permavid.media.video import write_video


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("video", type=Path, nargs="?")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    footage = Footage.recorded(args.recording)
    replayed = without_backpack(footage).replay(Preview())
    print("Left: {:.2%}. Unchanged away from it: {:.2%}, and {:.2%} at worst.".format(*compare(footage, replayed)))
    if args.video:
        write_video(args.video, map(np.hstack, zip(footage.images, replayed.frames(), strict=True)), 8)


if __name__ == "__main__":
    main()

"""`python -m permavid.train`, which `accelerate launch -m` and `torchrun -m` can start."""

import sys

from ..cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))

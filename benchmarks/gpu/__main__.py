"""Print the tables for an NVIDIA card of 80 GB: python -m benchmarks.gpu [TABLE ...] [--authors CHECKOUT]

`draft` and `default` time a whole chunk with and without --fast, `pipeline` the paper's script against its authors'
code, and `removal` a small thing's removal from 1080p footage. With --tiny those four run on a CPU, as a check.
"""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path

import torch

from . import TINY, Options, Scale

SCALABLE = ("draft", "default", "pipeline", "removal")
TABLES = (*SCALABLE, "generation", "experts", "host", "interfaces", "training")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)} (default: all)")
    parser.add_argument("--authors", type=Path, metavar="CHECKOUT", help="the authors' repository, for the pipeline")
    parser.add_argument("--tiny", action="store_true", help="tiny models and pictures, on the CPU")
    args = parser.parse_args()
    offered = SCALABLE if args.tiny else TABLES
    tables = args.tables or offered
    if unknown := set(tables) - set(offered):
        parser.error(f"there is no table {min(unknown)!r}; choose from {', '.join(offered)}")
    if "pipeline" in tables and not args.authors:
        parser.error("the pipeline table needs --authors")
    if not args.tiny and not torch.cuda.is_available():
        sys.exit("These benchmarks need an NVIDIA card. --tiny checks on a CPU that they run.")
    os.environ["TQDM_DISABLE"] = "1"
    print(f"{'CPU, tiny sizes' if args.tiny else torch.cuda.get_device_name()}, torch {torch.__version__}")
    options = Options(args.authors, TINY if args.tiny else Scale())
    for table in tables:
        for number, row in enumerate(import_module(f".{table}", __package__).measure(options)):
            if not number:
                print(f"\n| {' | '.join(row)} |\n" + "| --- " * len(row) + "|")
            print(f"| {' | '.join(row.values())} |", flush=True)


if __name__ == "__main__":
    main()

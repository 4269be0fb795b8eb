"""How much of what memory knows the references bring: python -m benchmarks.retrieval_coverage RECORDING

For each frame t, memory is the frames up to t and the path is the next 8. The surface that counts is what the path
sees, frame t doesn't, and some stored frame shows, with depth agreeing within 5%.
"""

import argparse
from pathlib import Path

from support.measures.retrieval_coverage import SETTINGS, measure
from support.truth import Footage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    print("| Retrieval | Covered | Mean over paths | References used |\n| --- | --- | --- | --- |")
    for name, result in measure(Footage.recorded(parser.parse_args().recording), SETTINGS).items():
        print(f"| {name} | {result.pooled:.1%} | {result.mean:.1%} | {result.references:.1f} |")


if __name__ == "__main__":
    main()

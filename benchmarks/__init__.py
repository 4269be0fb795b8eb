"""Measurements of speed and quality, each run as `python -m benchmarks.<name>`."""

import sys
from pathlib import Path

# The measures of quality, the tiny models and the ComfyUI harness are the tests' own, in the package `support`.
sys.path.append(str(Path(__file__).parents[1] / "tests"))

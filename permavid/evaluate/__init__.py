"""How consistent a video is: the paper's metrics, its protocol and its ablation."""

from .footage import Footage
from .result import Evaluation, write_report
from .scoring import METRICS, evaluate

__all__ = ["METRICS", "Evaluation", "Footage", "evaluate", "write_report"]

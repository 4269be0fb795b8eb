"""How consistent a video is: the paper's metrics, its protocol and its ablation."""

from .footage import Footage
from .report import write_report
from .result import Evaluation
from .scoring import METRICS, evaluate

__all__ = ["METRICS", "Evaluation", "Footage", "evaluate", "write_report"]

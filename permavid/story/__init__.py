"""The one runner of scripts: its settings, its checks, its chunks, and resuming from earlier takes."""

from ..engine.settings import RunSettings
from .run import Models, Run, tell

__all__ = ["Models", "Run", "RunSettings", "tell"]

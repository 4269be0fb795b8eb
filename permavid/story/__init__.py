"""The one runner of scripts: its settings, its checks, its chunks, and resuming from earlier takes."""

from ..engine.settings import RunSettings
from .models import Models
from .run import Run, tell

__all__ = ["Models", "Run", "RunSettings", "tell"]

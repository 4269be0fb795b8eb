"""The script grammar: moves and edits, as text."""

from .parser import parse_script, read_steps
from .source import ScriptError
from .steps import EditStep, Move, PromptStep, Step, at_rate, follow

__all__ = ["EditStep", "Move", "PromptStep", "ScriptError", "Step", "at_rate", "follow", "parse_script", "read_steps"]

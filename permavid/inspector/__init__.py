"""Seeing the memory: a map, a contact sheet, and the figures behind them."""

from .map import draw_map
from .report import describe_edit, summary
from .sheet import draw_sheet

__all__ = ["describe_edit", "draw_map", "draw_sheet", "summary"]

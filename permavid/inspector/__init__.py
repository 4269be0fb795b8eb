"""Seeing the memory: a map, a contact sheet, and the figures behind them."""

from .map import draw_map
from .report import summary
from .sheet import draw_sheet

__all__ = ["draw_map", "draw_sheet", "summary"]

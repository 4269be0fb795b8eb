"""Posed clips from UE-Mem, SpatialVID and our own datasets, behind one type."""

from .catalogue import Catalogue, find_clips
from .clip import Clip

__all__ = ["Catalogue", "Clip", "find_clips"]

"""The RGB and depth banks: what is stored, what edits invalidate, what is retrieved, and how it is warped."""

from .banks import Memory
from .index import Index
from .rendering import Rendering
from .retrieval import Reference, Retrieval, retrieve

__all__ = ["Index", "Memory", "Reference", "Rendering", "Retrieval", "retrieve"]

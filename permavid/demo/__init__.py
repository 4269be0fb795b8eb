"""The whole loop on a built-in scene, with no model."""

from .sample import SAMPLE_EDITS, sample_edit, sample_world

__all__ = ["SAMPLE_EDITS", "sample_edit", "sample_world"]

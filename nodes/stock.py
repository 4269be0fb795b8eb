"""Calling ComfyUI's own nodes."""

from typing import Any

import nodes as host


def stock(node_id: str, **inputs: Any) -> Any:
    """The first output of a stock node, found by the id that workflows use, which outlasts its place in the source."""
    node = host.NODE_CLASS_MAPPINGS[node_id]  # type: ignore[attr-defined]
    return getattr(node(), node.FUNCTION)(**inputs)[0]

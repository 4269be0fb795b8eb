"""A finished frame, seen from another camera at the same moment.

The frame itself is warped by its depth, with the things that move in it. What it doesn't show of the new view, at the
borders and behind near things, comes from the other frames, of which only what stands still is used.
"""

from dataclasses import replace

import numpy as np

from ..camera import CameraPath
from ..geometry.projection import between, invert, pixels
from ..geometry.source_view import Layer, SourceView
from ..geometry.visibility import depth_test
from ..media.filters import Size, nearest, resized_mask
from ..media.images import resize, size_of
from .finishing import Finished, Finisher, filled
from .rendering import warp_layers


def seen_from(finisher: Finisher, number: int, camera: CameraPath, size: Size, full: Size) -> Finished:
    """Frame `number` from another camera, at a working `size` and a `full` size."""
    frame = finisher.finished(number)
    move = between(camera, frame.camera)[0]
    if size == size_of(frame.depth) and np.allclose(move, np.eye(4), atol=1e-6):
        return replace(frame, picture=resize(frame.picture, full))
    warped = warp_layers([Layer(SourceView(frame.camera, invert(frame.depth), frame.picture))], camera, full)
    hole = resized_mask(~warped.coloured, size)
    inverse_depth = nearest(warped.inverse_depth, size) * ~hole
    if hole.any():  # A gap beside a near thing uncovers the far side, whose depth the rest of memory knows.
        inverse_depth = np.where(hole, invert(finisher.memory.render(camera, size).depth[0]), inverse_depth)
    origin = depth_test(move, pixels(inverse_depth), invert(frame.depth))
    masks = frame.marks, frame.changed, frame.hole, frame.missing
    marks, changed, old_hole, missing = (one.ravel()[origin.cells].reshape(hole.shape) * ~hole for one in masks)
    moved = Finished(camera, warped.rgb, invert(inverse_depth), marks, changed, old_hole, missing, frame.lost, True)
    if not hole.any():
        return moved
    moved = filled(moved, hole, finisher.donors(number, still_only=True), still_only=True)
    return replace(moved, changed=changed | moved.missing, missing=moved.missing | missing)

"""A grade's effect over time."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..edits.grade import Grade
from ..store.records import Edit


@dataclass(frozen=True)
class Grading:
    """While a grade fades in, frames are still made and stored in the old look, and only the video shows the change.

    Memory takes on the grade at the end of the chunk in which the fade ends.
    """

    edit: Edit
    grade: Grade
    until: int | None
    """The first frame that is stored in the new look. None while the fade is under way."""

    def in_memory(self, image: np.ndarray, frame: int) -> np.ndarray:
        return self.grade.apply(image) if self.until is not None and frame < self.until else image

    def fades(self, frame: int) -> bool:
        return frame > self.edit.frame and (self.until is None or frame < self.until)

    def in_video(self, image: np.ndarray, frame: int) -> np.ndarray:
        if not self.fades(frame):
            return image
        share = min((frame - self.edit.frame) / self.edit.fade, 1)
        return cv2.addWeighted(self.grade.apply(image), share, image, 1 - share, 0)

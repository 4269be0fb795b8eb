"""Which frames a grade applies to, in memory and in the video."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..edits.grade import Grade
from ..store.records import Edit


@dataclass(frozen=True)
class Grading:
    """A grade, with the time at which it takes effect.

    While a grade fades in, frames are still made and stored in the old look, and only the video shows the change.
    Memory takes on the grade at the end of the chunk in which the fade ends.
    """

    edit: Edit
    grade: Grade
    until: int | None
    """The first frame that is stored in the new look. None while the fade is under way."""

    def in_memory(self, image: np.ndarray, frame: int) -> np.ndarray:
        """Bring a stored frame into the new look, if memory has taken that on and the frame is older."""
        return self.grade.apply(image) if self.until is not None and frame < self.until else image

    def fades(self, frame: int) -> bool:
        """Whether this frame is stored in the old look, while the video shows some or all of the new one."""
        return frame > self.edit.frame and (self.until is None or frame < self.until)

    def in_video(self, image: np.ndarray, frame: int) -> np.ndarray:
        """Give a stored frame the share of the new look that the video shows at that moment."""
        if not self.fades(frame):
            return image
        share = min((frame - self.edit.frame) / self.edit.fade, 1)
        return cv2.addWeighted(self.grade.apply(image), share, image, 1 - share, 0)

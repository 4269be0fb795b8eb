"""What a world needs from a depth model."""

from typing import Protocol

import numpy as np


class DepthPredictor(Protocol):
    """A model that estimates depth. If it has `field_of_view(image)`, that gives the degrees across a picture."""

    @property
    def metric(self) -> bool:
        """Whether `predict` gives metres. Otherwise it gives inverse depth of unknown scale and shift."""

    def predict(self, frames: np.ndarray) -> np.ndarray:
        """Predict T×H×W floats for uint8 T×H×W×3 frames, on one scale. NaN marks a pixel without an answer."""

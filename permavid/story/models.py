"""The models that a script is run with."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..depth.predictor import DepthPredictor
from ..generation.generator import Generator
from ..tracking.segmenter import Segmenter

Editor = Callable[[np.ndarray, str, int], np.ndarray]
"""An image editor, which takes a picture, an instruction and a seed, and gives the edited picture."""
Captioner = Callable[[np.ndarray], str]


@dataclass(frozen=True)
class Models:
    """The video generator, and the optional models that estimate depth, edit, caption and segment pictures."""

    generator: Generator
    predictor: DepthPredictor | None = None
    editor: Editor | None = None
    captioner: Captioner | None = None
    segmenter: Segmenter | None = None

"""Outlining things: DETR finds people and animals, and SAM 2.1 outlines and follows whatever is pointed at."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from ..hub import fingerprint, locate

SAM, DETR = "facebook/sam2.1-hiera-tiny", "facebook/detr-resnet-50"
_FILES = ("*.json", "model.safetensors")
_LIVING = {"person", "bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe"}
_CPU_SIDE = 512
"""The size at which SAM follows things on a CPU. A frame then takes a ninth of the time that it does at 1024."""
_CONFIDENT = 0.8
"""The least score of a detection. Lower ones are often statues and pictures."""
_STABLE = 0.85
"""The least stability of a guess, as a share of the best one's. Blends of several things have under 0.7."""


class Segmenter(Protocol):
    def subjects(self, image: np.ndarray) -> np.ndarray:
        """bool H×W: the people and animals."""

    def outline(self, image: np.ndarray, points: np.ndarray) -> np.ndarray:
        """bool K×H×W: a few guesses at the one thing that P×2 pixels lie on, such as a part of it and the whole."""

    def follow(self, frames: Iterable[np.ndarray], region: np.ndarray, is_box: bool) -> Iterator[np.ndarray]:
        """A thing's bool H×W mask in each frame. In the first it is the `region`, or lies in that box."""


@dataclass
class Sam:
    """A segmenter made of SAM 2.1 and DETR. Each loads when it is first needed, from a folder or Hugging Face."""

    model: str = SAM
    detector: str = DETR
    device: Any = "cpu"

    @property
    def identity(self) -> list[str]:
        return [fingerprint(self.model), fingerprint(self.detector)]

    def subjects(self, image: np.ndarray) -> np.ndarray:
        processor, model = self._detr
        output = model(**processor(images=image, return_tensors="pt").to(self.device))
        (found,) = processor.post_process_object_detection(output, _CONFIDENT, [image.shape[:2]])
        names = [model.config.id2label[label] for label in found["labels"].tolist()]
        boxes = [box for box, name in zip(found["boxes"].tolist(), names, strict=True) if name in _LIVING]
        if not boxes:
            return np.zeros(image.shape[:2], bool)
        return self._logits(image, input_boxes=[boxes]).max(axis=(0, 1)) > 0

    def outline(self, image: np.ndarray, points: np.ndarray) -> np.ndarray:
        """SAM always makes three guesses, and a spare one often blends the thing with its neighbours.

        Such a guess is unstable: its area changes much if the threshold on its logits moves by 1. It is left out.
        """
        logits = self._logits(image, input_points=[[points.tolist()]], input_labels=[[[1] * len(points)]])[0]
        stability = (logits > 1).sum(axis=(1, 2)) / (logits > -1).sum(axis=(1, 2)).clip(min=1)
        return logits[stability >= _STABLE * stability.max()] > 0

    def follow(self, frames: Iterable[np.ndarray], region: np.ndarray, is_box: bool) -> Iterator[np.ndarray]:
        processor, model = self._video_sam
        session = processor.init_video_session(inference_device=self.device, inference_state_device="cpu")
        prompt: dict[str, Any] = {"input_masks": region}
        if is_box:
            rows, columns = np.nonzero(region)
            prompt = {"input_boxes": [[np.array([columns.min(), rows.min(), columns.max(), rows.max()]).tolist()]]}
        for number, frame in enumerate(frames):
            pixels = processor(images=frame, return_tensors="pt").pixel_values[0]
            if not number:
                processor.add_inputs_to_inference_session(session, 0, 1, original_size=frame.shape[:2], **prompt)
            masks = model(inference_session=session, frame=pixels).pred_masks
            session.processed_frames[number] = None  # The session would keep every frame, at 12 MB each.
            yield processor.post_process_masks([masks.cpu()], [frame.shape[:2]])[0][0, 0].numpy()

    def _logits(self, image: np.ndarray, **prompt: Any) -> np.ndarray:
        processor, model = self._sam
        inputs = processor(images=image, **prompt, return_tensors="pt").to(self.device)
        output = model(**inputs, multimask_output="input_points" in prompt)
        masks = processor.post_process_masks(output.pred_masks.cpu(), inputs["original_sizes"], binarize=False)
        return masks[0].numpy()

    @cached_property
    def _sam(self) -> tuple[Any, Any]:
        from transformers import Sam2Model, Sam2Processor

        folder = locate(self.model, patterns=_FILES)
        return Sam2Processor.from_pretrained(folder), Sam2Model.from_pretrained(folder).requires_grad_(False).to(
            self.device
        )

    @cached_property
    def _video_sam(self) -> tuple[Any, Any]:
        from transformers import Sam2VideoConfig, Sam2VideoModel, Sam2VideoProcessor

        folder = locate(self.model, patterns=_FILES)
        processor, config = Sam2VideoProcessor.from_pretrained(folder), Sam2VideoConfig.from_pretrained(folder)
        if str(self.device) == "cpu":
            config.image_size = config.prompt_encoder_config.image_size = processor.target_size = side = _CPU_SIDE
            config.vision_config.backbone_feature_sizes = [[side // stride] * 2 for stride in (4, 8, 16)]
            config.memory_attention_rope_feat_sizes = [side // 16] * 2
            processor.image_processor.size = {"height": side, "width": side}
        return processor, Sam2VideoModel.from_pretrained(folder, config=config).requires_grad_(False).to(self.device)

    @cached_property
    def _detr(self) -> tuple[Any, Any]:
        from transformers import AutoImageProcessor, AutoModelForObjectDetection

        folder = locate(self.detector, patterns=_FILES)
        model = AutoModelForObjectDetection.from_pretrained(folder)
        return AutoImageProcessor.from_pretrained(folder), model.requires_grad_(False).to(self.device)

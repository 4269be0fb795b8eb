"""The six official Video Depth Anything files, by short name."""

import logging
from pathlib import Path

from ..errors import InputError
from ..hub import locate

logger = logging.getLogger(__name__)

DEFAULT_MODEL = "small-metric"
MODELS = {
    f"{size.lower()}-{kind}": f"depth-anything/{repository}-{size}/{file}_vit{size[0].lower()}.pth"
    for size in ("Small", "Base", "Large")
    for kind, repository, file in (
        ("metric", "Metric-Video-Depth-Anything", "metric_video_depth_anything"),
        ("relative", "Video-Depth-Anything", "video_depth_anything"),
    )
}
"""Short names, such as `small-metric` and `large-relative`, and their files on Hugging Face."""


def locate_model(name_or_file: str | Path) -> Path:
    """Find the file of weights for a short name, a local path, or `owner/repository/file` on Hugging Face."""
    name = str(name_or_file).lower()
    if name in MODELS:
        if not name.startswith("small"):
            logger.warning("The depth model %s is for non-commercial use only (CC BY-NC 4.0).", name)
        return locate(MODELS[name])
    if not Path(name).suffix and not Path(name_or_file).is_file():
        raise InputError(
            f"The depth model is a .pth or .safetensors file, or one of {', '.join(MODELS)}; not {name_or_file}."
        )
    return locate(name_or_file)

"""Video quality, handed to the `vbench` package."""

import json
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from statistics import fmean

from ..media.video import write_video
from .footage import Footage
from .score import Score, Unavailable, needing

DIMENSIONS = (
    "subject_consistency",
    "background_consistency",
    "motion_smoothness",
    "dynamic_degree",
    "aesthetic_quality",
    "imaging_quality",
)
"""Those that VBench offers for videos made without its own prompts."""


def vbench_scores(footage: Footage, device: str) -> dict[str, Score]:
    with needing("the package vbench"):
        import vbench

    from ..generation.placement import pick_device

    where = pick_device(device)
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        video = Path(folder, "video.mp4")
        write_video(video, footage.read(range(len(footage))), crf=10)
        bench = vbench.VBench(where, str(Path(vbench.__file__).with_name("VBench_full_info.json")), folder)
        try:
            bench.evaluate(str(video), "video", dimension_list=list(DIMENSIONS), mode="custom_input")
        except Exception as error:  # It fetches six models with several tools, whose errors share no base class.
            raise Unavailable(f"VBench stopped: {error}") from error
        results = json.loads(Path(folder, "video_eval_results.json").read_bytes())
    values = {name: float(results[name][0]) for name in DIMENSIONS}
    return {f"vbench.{name}": Score(value) for name, value in ({"average": fmean(values.values())} | values).items()}

"""A node pack for the test server only: stand-in models under the real file names, probes, counters and faults."""

import sys

from . import depth, golden, other_models, qwen, stand_ins, watch
from .probe import Batch, CropVideo, Latent, Numbers, Probe, Sink

NOT_IN_COMFYUI = ("diffusers", "ftfy", "peft", "permavid", "skimage", "torchmetrics", "unrealcv")
"""The tests' environment has these and a clean ComfyUI doesn't, so importing one must fail."""

sys.modules.update(dict.fromkeys(NOT_IN_COMFYUI))
stand_ins.install()
depth.install()
qwen.install()
other_models.install()
watch.install()

NODE_CLASS_MAPPINGS = {
    "TestProbe": Probe,
    "TestNumbers": Numbers,
    "TestSink": Sink,
    "TestBatch": Batch,
    "TestLatent": Latent,
    "TestCropVideo": CropVideo,
    "TestGreenGenerator": other_models.GreenGenerator,
    "TestLtxText": other_models.LtxText,
    "TestGoldenParts": golden.Parts,
    "TestGoldenPass": golden.Pass,
    "TestGoldenRun": golden.Run,
}

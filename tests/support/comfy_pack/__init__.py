"""A node pack for the test server only: stand-in models under the real file names, probes, counters and faults."""

from . import depth, qwen, stand_ins, watch
from .probe import Probe

stand_ins.install()
depth.install()
qwen.install()
watch.install()

NODE_CLASS_MAPPINGS = {"TestProbe": Probe}

"""The parts that most node tests begin with."""

import collections
import os
import uuid

import numpy as np

from .comfy_graph import Graph

CHECKPOINT, STOCK = "mixref_14b_step-5800.safetensors", "wan2.1_vace_14B_fp16.safetensors"
VIDEO_DEPTH = "metric_video_depth_anything_vits.pth"


_PROMPTS_GIVEN = collections.Counter()


def own_prompt():
    """A prompt that no other call gets. It is the same in every run, so that a failure can be repeated."""
    test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition("/")[2]
    _PROMPTS_GIVEN[test] += 1
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{test} {_PROMPTS_GIVEN[test]}").int)


class Rig(Graph):
    def sample(self, width=48, height=32):
        """The built-in scene, under a prompt of its own, so that nothing that another test made is reused."""
        self.scene = self.add("PermaVidSample", width=width, height=height)
        return self.add("PermaVidPrompt", world=self.scene, prompt=own_prompt())

    def looked_around(self, width=192, height=112):
        """The built-in scene, filmed to the right and back: 17 frames."""
        script = "turn right 100 for 9 frames, turn left 100 for 9 frames"
        return self.script(self.sample(width, height), self.scene[1], script)

    def checkpoint(self, **inputs):
        return self.add("PermaVidLoadCheckpoint", **{"checkpoint": CHECKPOINT, "base_model": STOCK} | inputs)

    def stock(self, name=STOCK):
        return self.add("UNETLoader", unet_name=name)

    def wan(self, model=None, **inputs):
        defaults = {"steps": 1, "cfg": 1, "model": model or self.checkpoint()}
        defaults["vae"] = self.add("VAELoader", vae_name="wan_2.1_vae.safetensors")
        defaults["clip"] = self.add("CLIPLoader", clip_name="umt5_xxl_fp8_e4m3fn_scaled.safetensors", type="wan")
        return self.add("PermaVidGenerator", **{name: one for name, one in (defaults | inputs).items() if one})

    def preview(self):
        return self.add("PermaVidPreviewGenerator")

    def depth_model(self, name=VIDEO_DEPTH):
        return self.add("PermaVidLoadDepthModel", model_name=name)

    def path(self, script, frames=5, **inputs):
        return self.add("PermaVidCameraScript", script=script, frames=frames, **inputs)

    def move(self, world, generator, script="turn left 20", **inputs):
        return self.add("PermaVidMove", world=world, generator=generator, path=self.path(script), **inputs)

    def script(self, world, generator, script, **inputs):
        return self.add("PermaVidRunScript", world=world, generator=generator, script=script, **{"frames": 5} | inputs)

    def video(self, world):
        return frames_of(self.value(world))


class Counter:
    """What the server has done since this was made: see comfy_pack/watch.py."""

    def __init__(self, server):
        self.server, self.start = server, server.stats

    def __getattr__(self, name):
        return self.server.stats[name] - self.start[name]


def frames_of(world):
    return np.stack(list(world.frames()))


def difference(one, other):
    return np.abs(one.astype(float) - other).mean()

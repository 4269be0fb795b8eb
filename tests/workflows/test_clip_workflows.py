"""The workflows that start from a clip, through /prompt, with the user's own depth and no depth model."""

import numpy as np
import pytest
from PIL import Image
from support.comfy_server import shared_server
from support.studio_clip import SIZE, write_clip
from support.workflow_files import ids_of, prompt_of, read

from permavid import World
from permavid.media.video import count_frames, frame_rate

pytestmark = pytest.mark.comfyui


class Workflow:
    def __init__(self, name):
        self.server = shared_server()
        if not (self.server.input / "template_clip.mp4").exists():
            write_clip(self.server.input / "template_clip.mp4", self.server.input / "template_clip.npy")
        self.prompt = prompt_of(read(name), self.server.schemas, muted=True)
        self.set("PermaVidFootage", file="template_clip.mp4")
        self.set("PermaVidLoadDepth", file="template_clip.npy")
        self.set("PermaVidLoadDepthModel", model_name="absent.pth")
        self.set("PermaVidGenerator", steps=1)

    def id(self, kind):
        return ids_of(self.prompt, kind)[0]

    def set(self, kind, **inputs):
        self.prompt[self.id(kind)]["inputs"] |= inputs

    def changes(self):
        """Run, and give the T×H×W mask of the pixels that differ from the clip's."""
        save = {"class_type": "PermaVidSaveWorld", "inputs": {"world": [self.id("PermaVidFootage"), 0], "name": "clip"}}
        shown = self.server.run(self.prompt | {"clip": save}).outputs
        clip, result, video = (
            self.server.base / shown[node]["text"][0]
            for node in ("clip", self.id("PermaVidSaveWorld"), self.id("PermaVidExportShot"))
        )
        assert (count_frames(video), frame_rate(video)) == (5, 30)
        before, after = (np.stack([*World.load(folder).frames()]).astype(int) for folder in (clip, result))
        return np.abs(after - before).max(axis=3) > 0


def tracked_clips(server):
    return {file: file.stat().st_mtime_ns for file in (server.base / "user").glob("__permavid/takes/*/world.json")}


def test_only_the_painted_thing_changes_through_the_whole_clip():
    workflow = Workflow("9_clean_plate")
    workflow.set("PermaVidRemove", strokes="[[0.15, [[0.45, 0.6], [0.5, 0.6]]]]")
    changed = workflow.changes()
    assert changed[:, 53:63, 55:65].any(axis=(1, 2)).all() and changed.mean() < 0.2


def test_another_camera_changes_the_view_and_a_new_prompt_tracks_nothing_again():
    workflow = Workflow("10_another_camera")
    workflow.set("PermaVidReplay", script="turn left 3", generator=[workflow.id("PermaVidPreviewGenerator"), 0])
    assert workflow.changes()[-1].mean() > 0.5
    tracked = tracked_clips(workflow.server)
    workflow.set("PermaVidFootage", prompt="a square")
    workflow.changes()
    assert tracked and tracked.items() <= tracked_clips(workflow.server).items()
    assert len(tracked_clips(workflow.server)) == len(tracked)


def test_a_poster_goes_between_four_dots_and_stays_through_the_clip():
    workflow = Workflow("11_poster_on_a_clip")
    server, view = workflow.server, workflow.id("PermaVidView")
    Image.new("RGB", (30, 20), "blue").save(server.input / "poster.png")
    workflow.set("LoadImage", image="poster.png")
    needed = {key: node for key, node in workflow.prompt.items() if not ids_of({key: node}, "PermaVidExportShot")}
    del needed[workflow.id("PermaVidSaveWorld")]
    dotted = np.array(Image.open(server.file(server.run(needed).outputs[view]["images"][0])))
    assert dotted.shape[1::-1] == SIZE
    dotted[[20, 22, 40, 42], [50, 75, 75, 50], 3] = 0
    Image.fromarray(dotted).save(server.input / "clipspace-painted-masked-dots.png")
    workflow.set("PermaVidView", image="clipspace-painted-masked-dots.png [input]")
    changed = workflow.changes()
    assert changed[0, 24:38, 53:72].all() and changed[:, 28:34, 58:66].all() and changed.mean() < 0.15

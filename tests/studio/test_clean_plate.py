"""The clean-plate workflow through /prompt, on tiny stand-ins."""

import numpy as np
import pytest
from PIL import Image
from support.comfy_server import shared_server
from support.workflow_files import ids_of, prompt_of, read, shrink

from permavid import World
from permavid.demo import sample_world
from permavid.media.video import count_frames, frame_rate, write_video
from permavid.scenes import sample_scene
from permavid.scenes.generator import SceneGenerator
from permavid.story import tell

pytestmark = pytest.mark.comfyui

SIZE = (128, 96)


def test_only_the_masked_thing_changes_through_the_whole_clip():
    server = shared_server()
    filmed = next(tell(sample_world(SIZE, None), "right-5-1", SceneGenerator(sample_scene())))
    write_video(server.input / "plate.mp4", filmed.frames(), 30)
    prompt = prompt_of(read("9_clean_plate"), server.schemas, muted=True)
    for node_id, changes in shrink(prompt, SIZE).items():
        prompt[node_id]["inputs"] |= changes
    footage, view, save = (ids_of(prompt, kind)[0] for kind in ("PermaVidFootage", "PermaVidView", "PermaVidSaveWorld"))
    prompt[footage]["inputs"]["file"] = "plate.mp4"

    shown = server.run(prompt).outputs
    before = np.stack([*World.load(server.base / shown[save]["text"][0]).frames()])
    masked = np.array(Image.open(server.file(shown[view]["images"][0])))
    masked[50:70, 50:74, 3] = 0
    Image.fromarray(masked).save(server.input / "plate-mask.png")
    prompt[view]["inputs"]["image"] = "plate-mask.png [input]"
    shown = server.run(prompt).outputs

    changed = (np.stack([*World.load(server.base / shown[save]["text"][0]).frames()]) != before).any(axis=3)
    assert changed[0, 55:65, 55:65].all() and changed[:, 55:65, 55:65].any(axis=(1, 2)).all() and changed.mean() < 0.2
    videos = [server.file(shown[node_id]["images"][0]) for node_id in ids_of(prompt, "SaveVideo")]
    assert [(count_frames(video), frame_rate(video)) for video in videos] == [(5, 30), (9, 60)]

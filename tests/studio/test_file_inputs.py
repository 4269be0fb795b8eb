"""What the file inputs list, and what their nodes say."""

import numpy as np
import pytest
from PIL import Image
from support.comfy_rig import Rig
from support.comfy_server import Refused, shared_server

pytestmark = pytest.mark.comfyui


def test_depth_files_and_footage_are_listed_apart_and_the_mask_editors_files_nowhere():
    server, names = shared_server(), {"a photo.png", "clipspace-mask-9.png", "a map.png", "permavid/depth/a clip.mp4"}
    (server.input / "permavid/depth").mkdir(parents=True, exist_ok=True)
    (server.input / "permavid/depth/a clip.mp4").touch()
    for name in ("a photo.png", "clipspace-mask-9.png"):
        Image.new("RGB", (8, 8)).save(server.input / name)
    Image.fromarray(np.ones((8, 8), np.uint16)).save(server.input / "a map.png")
    depth, footage = (
        names.intersection(server.get(f"/object_info/{kind}")[kind]["input"][group]["file"][1]["options"])
        for kind, group in (("PermaVidLoadDepth", "required"), ("PermaVidFootage", "optional"))
    )
    assert (depth, footage) == ({"a map.png", "permavid/depth/a clip.mp4"}, {"a photo.png"})


def test_load_camera_with_no_file_asks_for_one():
    rig = Rig(shared_server())
    with pytest.raises(Refused, match="No file is chosen"):
        rig.value(rig.add("PermaVidLoadCamera", file=""))


def test_a_warning_of_the_library_shows_on_its_node():
    rig = Rig(shared_server())
    world = rig.sample(192, 112)
    path = rig.path("turn left 40", 9)
    still = rig.add("RepeatImageBatch", image=rig.add("PermaVidView", world=world), amount=9)
    remember = rig.add("PermaVidRemember", world=world, path=path, images=still)
    rig.add("TestSink", value=remember)
    assert "Frames 1 to 8" in rig.run().outputs[remember.id]["permavid_warning"][0]

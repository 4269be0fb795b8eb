"""Other programs' files through the nodes, and what comes back to the browser."""

import io
import shutil
import time
import zipfile

import numpy as np
import pillow_heif
import pytest
from PIL import Image
from support.clips import CODECS, write_clip
from support.comfy_rig import difference, frames_of
from support.comfy_server import Failed
from support.depth_files import REFUSED, RIGHT, room, write_depth_files
from support.worlds import filmed

from permavid import World
from permavid.camera.formats.nerfstudio import write_transforms
from permavid.media.images import write_image
from permavid.media.video import count_frames

pytestmark = pytest.mark.comfyui

VIEW, METRES = room((160, 128))


def fetched(server, route, name):
    return server.http.get(f"{server.url}/permavid/{route}", params={"name": name})


def test_depth_files_through_load_depth_and_load_image(rig, server):
    write_depth_files(server.input, METRES)
    image = rig.batch(VIEW[None])
    cases = [(rig.add("PermaVidLoadDepth", file=name, depth_kind=kind), "auto", metric) for name, kind, metric in RIGHT]
    for name, kind, metric in RIGHT:
        if name.endswith(".png"):
            loaded = rig.add("LoadImage", image=name)
            passed_on = rig.add("ImageFromBatch", image=loaded)
            cases += [(loaded, kind, metric), (passed_on, "mm" if metric and kind == "auto" else kind, metric)]
    starts = [rig.add("PermaVidStart", image=image, depth=depth, depth_kind=kind) for depth, kind, _ in cases]
    for number, (world, (*_, metric)) in enumerate(zip(rig.values(*starts), cases, strict=True)):
        depth = world.memory.depth(0)
        assert np.corrcoef(1 / depth[depth > 0], 1 / METRES[depth > 0])[0, 1] > 0.97, number
        assert not metric or np.median(depth[depth > 0] / METRES[depth > 0]) == pytest.approx(1, abs=0.01), number
    for name in ("sensor.png", "tum.png", "marigold.png"):
        passed_on = rig.add("ImageFromBatch", image=rig.add("LoadImage", image=name))
        with pytest.raises(Failed, match="Set depth_kind to metres"):
            rig.value(rig.add("PermaVidStart", image=image, depth=passed_on))
    with pytest.raises(Failed, match="Set depth_kind to metres"):
        rig.value(rig.add("PermaVidLoadDepth", file=REFUSED[0]))


@pytest.mark.parametrize("name", CODECS)
def test_any_codec_keeps_every_frame_and_its_trim(rig, server, name):
    truth = filmed("turn left 30 for 10 frames", size=(64, 48))
    write_clip(server.input / name, list(truth.frames()), *CODECS[name])
    video, path = rig.add("LoadVideo", file=name), rig.path("hold", 10)
    trimmed = rig.add("Video Slice", video=video, start_time=0.1, duration=0.2)
    starts = [rig.add("PermaVidFootage", path=path, **how) for how in ({"footage": video}, {"file": name})]
    *whole, part = rig.values(*starts, rig.add("PermaVidFootage", footage=trimmed, path=rig.path("hold", 6)))
    assert all(world.fps == 30 and difference(frames_of(world), frames_of(truth)) < 5 for world in whole)
    assert np.array_equal(frames_of(part), frames_of(whole[0])[3:9])


def test_a_cropped_video_starts_a_world_of_that_part_and_is_delivered_so(rig, server):
    truth = filmed("turn left 30 for 10 frames", size=(128, 96))
    write_clip(server.input / "to crop.mkv", list(truth.frames()), *CODECS["clip.mkv"])
    video = rig.add("Video Slice", video=rig.add("LoadVideo", file="to crop.mkv"), start_time=0.1, duration=0.2)
    box, part = {"x": 40, "y": 12, "width": 64, "height": 48}, frames_of(truth)[3:9, 12:60, 40:104]
    images = rig.add("ImageCrop", image=rig.add("GetVideoComponents", video=video), **box)
    for cropped in (rig.add("TestCropVideo", video=video, **box), rig.add("CreateVideo", images=images, fps=30)):
        start = rig.add("PermaVidFootage", footage=cropped, path=rig.path("hold", 6))
        world, delivered = rig.values(start, rig.add("GetVideoComponents", video=rig.add("PermaVidVideo", world=start)))
        assert (world.size, world.fps) == ((64, 48), 30)
        assert difference(frames_of(world), part) < 5 and difference(255 * delivered, part) < 5


def test_an_uploaded_dataset_is_paired_by_name(rig, server):
    truth, place = filmed("turn left 30 for 4 frames", size=(64, 48)), server.input / "permavid" / "paired"
    for frame in range(4):
        write_image(place / f"{frame}.color.png", truth.frame(frame))
        write_image(
            place / f"{frame}.depth.png", np.rint(1000 * truth.memory.depth(frame).clip(max=9)).astype(np.uint16)
        )
    write_transforms(place / "transforms.json", truth.path[[3, 0, 2]], [f"{n}.color.png" for n in "302"], (64, 48), "")
    path = rig.add("PermaVidLoadCamera", file="permavid/paired/transforms.json")
    depth = rig.add("PermaVidLoadDepth", file="permavid/paired/")
    world = rig.value(rig.add("PermaVidFootage", file="permavid/paired/", path=path, depth=depth))
    assert np.array_equal(list(map(world.frame, range(len(world)))), frames_of(truth)[[0, 2, 3]])
    np.testing.assert_allclose(world.memory.depth(1), truth.memory.depth(2).clip(max=9), atol=5e-3)
    with pytest.raises(Failed, match="no footage"):
        rig.value(rig.add("PermaVidFootage"))


def test_a_tiled_heic_arrives_whole(rig, server):
    photo = pillow_heif.from_pillow(Image.fromarray(VIEW))
    photo.save(server.input / "tiles.heic", quality=95, tile_size=64)
    world = rig.value(rig.add("PermaVidStart", image=rig.add("LoadImage", image="tiles.heic")))
    assert world.size == (160, 128) and difference(world.view, VIEW) < 5


def test_a_saved_world_is_dated_listed_downloaded_and_saved_again(rig, server, tmp_path):
    rig.add("PermaVidSaveWorld", world=rig.sample(), name="an older one")
    rig.run()
    save = rig.add("PermaVidSaveWorld", world=(move := rig.looked_around(48, 32)), name="%date:yyyy-MM-dd%/w")
    days = {time.strftime("%Y-%m-%d")}
    (name,) = rig.run().outputs[save.id]["permavid_download"]
    assert name in {f"output/permavid/{day}/w_00001_" for day in days | {time.strftime("%Y-%m-%d")}}
    newest = fetched(server, "worlds", "").json()[0]
    assert (newest["name"], newest["frames"], newest["seconds"]) == (f"{name[7:]} [output]", 17, 17 / 16)
    picture = np.asarray(Image.open(io.BytesIO(fetched(server, "worlds/picture", newest["name"]).content)))
    zipfile.ZipFile(io.BytesIO(fetched(server, "download", name).content)).extractall(tmp_path)
    assert np.array_equal(frames_of(world := World.load(tmp_path / "w_00001_")), rig.video(move))
    assert difference(picture, world.view) < 8
    folder = server.output / name[7:]
    for _ in range(2):
        shutil.rmtree(folder)
        rig.run(), rig.run()
        assert list(folder.parent.iterdir()) == [folder] and len(World.load(folder)) == 17
    for route in ("download", "worlds/picture"):
        assert {fetched(server, route, one).status_code for one in ("", "output/permavid/..", "../input")} == {404}


def test_a_range_as_prores_and_as_passes(rig, server):
    world, some = rig.looked_around(48, 32), {"first_frame": 4, "last_frame": -3}
    movie = rig.add("PermaVidExportShot", world=world, **some)
    passes = rig.add("PermaVidExportShot", world=world, format="exr", name="passes", moving=False, **some)
    camera = rig.add("PermaVidSaveCamera", path=rig.path("forward 1"), world=world, format="glb", points=True)
    shown = rig.run().outputs
    movie, passes, camera = (shown[node.id]["permavid_download"][0] for node in (movie, passes, camera))
    assert count_frames(server.output / movie[7:]) == 11 and fetched(server, "download", camera).content[:4] == b"glTF"
    names = zipfile.ZipFile(io.BytesIO(fetched(server, "download", passes).content)).namelist()
    assert len(names) == 44 and "passes_00001_/generated/000014.exr" in names

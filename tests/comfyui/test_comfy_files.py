"""What the nodes read and write."""

import json

import numpy as np
import pytest
from PIL import ExifTags, Image
from support import camera_files
from support.comfy_rig import difference, frames_of
from support.comfy_server import Failed, Refused
from support.corridor import Corridor
from support.truth import pose_errors

from permavid import CameraPath, World
from permavid.camera.lens import field_of_view
from permavid.media.images import write_image
from permavid.media.video import read_frames, write_video

pytestmark = pytest.mark.comfyui


def folder(server, name):
    (place := server.input / "permavid" / name).mkdir(parents=True)
    return place


def name_of(server, file):
    return file.relative_to(server.input).as_posix()


@pytest.mark.parametrize(
    ("own", "asked", "size"),
    [((50, 101), {}, (48, 96)), ((1664, 960), {}, (832, 480)), ((200, 100), {"height": 32}, (64, 32))],
)
def test_start_snaps_the_size(rig, own, asked, size):
    image = rig.add("EmptyImage", width=own[0], height=own[1], color=0x804020)
    world = rig.value(rig.add("PermaVidStart", image=image, prompt="a wall", field_of_view=90, **asked))
    assert (world.size, world.prompt, tuple(world.view[0, 0])) == (size, "a wall", (0x80, 0x40, 0x20))
    assert world.path.intrinsics[0, :2] == pytest.approx([0.5, 0.5 * own[0] / own[1]])


def test_start_takes_depth_in_millimetres_in_metres_or_as_a_picture(rig, server):
    metres = np.linspace(1.5, 6, 48, dtype=np.float32) * np.ones((32, 1), np.float32)
    write_image(server.input / "depth mm.png", np.rint(1000 * metres).astype(np.uint16))
    np.save(server.input / "depth.npy", metres)
    picture = rig.batch(np.repeat(1.5 / metres[None, ..., None], 3, axis=3))
    depths = [rig.add("PermaVidLoadDepth", file=name) for name in ("depth mm.png", "depth.npy")] + [picture]
    image = rig.add("EmptyImage", width=48, height=32)
    *exact, relative = rig.values(*(rig.add("PermaVidStart", image=image, depth=depth) for depth in depths))
    for world in exact:
        np.testing.assert_allclose(world.memory.depth(0), metres, rtol=2e-3)
    assert (np.diff(relative.memory.depth(0), axis=1) > 0).all()
    np.save(server.input / "depth.npy", metres * np.nan)
    with pytest.raises(Failed, match="no known pixel"):
        rig.value(depths[1])


@pytest.mark.parametrize("kind", ["images", "video"])
def test_footage_with_its_camera_and_depth_becomes_memory(rig, server, kind):
    filmed, place = rig.value(rig.looked_around(96, 64)), folder(server, f"clip of {kind}")
    filmed.path.save(place / "poses.txt")
    for frame in range(len(filmed)):
        np.save(place / f"{frame}.npy", filmed.memory.depth(frame))
    write_video(server.input / "clip.mp4", filmed.frames(), crf=0)
    footage = rig.batch(frames_of(filmed)) if kind == "images" else rig.add("LoadVideo", file="clip.mp4")
    path = rig.add("PermaVidLoadCamera", file=name_of(server, place / "poses.txt"))
    depth = rig.add("PermaVidLoadDepth", file=f"{name_of(server, place)}/")
    start = rig.add("PermaVidFootage", footage=footage, path=path, depth=depth)
    world = rig.value(rig.move(start, rig.preview(), "turn right 100"))
    assert np.array_equal(frames_of(world)[:17], frames_of(filmed))
    assert np.array_equal(world.memory.depth(10), filmed.memory.depth(10))
    assert difference(world.view, filmed.frame(8)) < 3
    rig.set(path, frames=9)
    with pytest.raises(Failed, match="17 frames, but the camera file has 9 poses"):
        rig.value(start)


def test_a_camera_file_loads_scaled_and_saves_again(rig, server):
    wanted, place = camera_files.wandering_path(), folder(server, "colmap")
    camera_files.colmap(place, wanted)
    path = rig.add("PermaVidLoadCamera", file="permavid/colmap/images.txt", scale=2)
    rig.add("PermaVidSaveCamera", path=path, name="shots/first")
    rig.run()
    again = rig.value(rig.add("PermaVidLoadCamera", file="permavid/shots/first_00001_.txt [output]"))
    np.testing.assert_allclose(again, CameraPath.load(place / "images.txt").scaled(2).camera_to_world, atol=1e-6)


def test_the_video_reaches_save_video_frame_for_frame(rig, server):
    world = rig.looked_around()
    save = rig.add("SaveVideo", video=rig.add("PermaVidVideo", world=world))
    (shown,) = rig.run().outputs[save.id]["images"]
    played = np.stack(list(read_frames(server.file(shown))))
    assert played.shape == (17, 112, 192, 3) and difference(played, rig.video(world)) < 5


def test_saving_never_replaces_an_earlier_world(rig, server):
    move = rig.move(rig.sample(), rig.preview())
    rig.add("PermaVidSaveWorld", world=move, name="café 1")
    rig.run()
    rig.set(move, path=rig.path("hold for 7 frames")[0])
    rig.run()
    assert [len(World.load(place)) for place in sorted((server.output / "permavid").glob("café 1_*"))] == [5, 7]


@pytest.mark.parametrize(("kind", "listing"), [("nerfstudio", "transforms.json"), ("colmap", "sparse/0/images.txt")])
def test_the_splat_folder_has_a_pose_for_each_frame(rig, server, kind, listing):
    rig.add("PermaVidExportSplat", world=rig.looked_around(48, 32), name=kind, format=kind)
    rig.run()
    place = server.output / "permavid" / f"{kind}_00001_"
    assert len(CameraPath.load(place / listing)) == len(list((place / "images").iterdir())) == 17


@pytest.mark.parametrize("name", ["../escaped", "a/../../escaped", "ABSOLUTE", "", "a/..", "what?", "x" * 300])
@pytest.mark.parametrize("kind", ["PermaVidSaveWorld", "PermaVidExportSplat", "PermaVidEvaluate"])
def test_a_name_outside_the_output_folder_is_refused_when_queued(rig, tmp_path, kind, name):
    rig.add(kind, world=rig.sample(), name=name.replace("ABSOLUTE", str(tmp_path / "escaped")))
    with pytest.raises(Refused, match="no name inside output/permavid/"):
        rig.run()


def test_a_wired_name_is_checked_too(rig, server):
    rig.add("PermaVidSaveCamera", path=rig.path("hold"), name=rig.add("PrimitiveString", value="../escaped"))
    with pytest.raises(Failed, match="no name inside"):
        rig.run()
    assert not list(server.output.glob("escaped*"))


def test_nothing_is_read_from_outside_comfyuis_folders(rig, server, tmp_path):
    world = rig.value(rig.sample())
    world.save(tmp_path / "world")
    world.path.save(tmp_path / "poses.txt")
    write_image(tmp_path / "picture.png", world.view)
    for file in tmp_path.iterdir():
        (server.input / f"link-{file.name}").symlink_to(file)
    readers = {
        "world": lambda name: rig.add("PermaVidLoadWorld", name=name),
        "poses.txt": lambda name: rig.add("PermaVidLoadCamera", file=name),
        "picture.png": lambda name: rig.script(rig.sample(), rig.preview(), f'edit: image="{name}"'),
    }
    for file, read in readers.items():
        for name in (str(tmp_path / file), f"../../../../..{tmp_path / file}", f"link-{file}"):
            with pytest.raises((Refused, Failed), match="not in list|There is no"):
                rig.value(read(name))
        (server.input / f"link-{file}").unlink()


def test_a_damaged_or_newer_world_says_so(rig, server):
    rig.value(rig.sample()).save(place := folder(server, "from a stranger"))
    load = rig.add("PermaVidLoadWorld", name=name_of(server, place))
    assert len(rig.value(load)) == 1
    manifest = json.loads((place / "world.json").read_text())
    for change, message in [({"version": 99}, "newer"), ({"size": "big"}, "damaged")]:
        (place / "world.json").write_text(json.dumps(manifest | change))
        with pytest.raises(Failed, match=message):
            rig.value(load)


def test_footage_needs_no_path(rig):
    path = CameraPath.from_script("turn left 20 for 7 frames")
    images = Corridor().render(path, (192, 112))[0]
    depth = rig.batch(np.full((7, 112, 192, 3), 0.5, np.float32))
    world = rig.value(rig.add("PermaVidFootage", footage=rig.batch(images / np.float32(255)), depth=depth))
    turned = pose_errors(*world.path.camera_to_world[[0, -1]])[0]
    assert len(world) == 7 and 10 < turned < 25


def test_start_reads_the_lens_from_the_file_behind_load_image(rig, server):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 50
    Image.new("RGB", (128, 96), "teal").save(server.input / "fifty.jpg", exif=exif)
    world = rig.value(rig.add("PermaVidStart", image=rig.add("LoadImage", image="fifty.jpg")))
    assert field_of_view(world.path.intrinsics[0, 0]) == pytest.approx(38.2, abs=0.1)

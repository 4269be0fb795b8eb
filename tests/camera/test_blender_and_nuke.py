"""glTF and .chan. The files in blender/ are Blender's own, made by support/blender_side.py.

zoom.glb is from Blender 4.5, and the others from 3.4. seen.json says where Blender projects some points.
"""

import base64
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.camera_files import wandering_path

from permavid import CameraPath, InputError, Preview, World
from permavid.cli import main
from permavid.media.images import write_image
from permavid.story import tell
from permavid.world.camera_export import export_camera

WRITTEN = Path(__file__).parent / "blender"
HD = (1920, 1080)
SHOT = CameraPath.from_script("turn left 200 and tilt down 20 and forward 3, roll left 40 and zoom in 2", frames=9)


def pixels(path, points):
    """`points` are in Blender's axes."""
    seen = (path.world_to_camera @ np.array([(x, -z, y, 1) for x, y, z in points]).T).transpose(0, 2, 1)
    return (seen[..., :2] / seen[..., 2:3] * path.intrinsics[:, None, :2] + path.intrinsics[:, None, 2:]) * HD


def picture_world(**settings):
    return World.from_image(np.zeros((36, 64, 3), np.uint8), np.full((36, 64), 4.0), **settings)


@pytest.mark.parametrize("name", ["zoom.chan", "zoom_zxy.chan", "zoom.glb", "fixed.glb"])
def test_we_see_what_blender_saw(name):
    seen = json.loads((WRITTEN / "seen.json").read_text())
    path = CameraPath.load(WRITTEN / name, sensor=(36, 24) if name.endswith("chan") else None).for_picture(HD)
    np.testing.assert_allclose(pixels(path, seen["points"]), seen["zoom" if "zoom" in name else "fixed"], atol=0.02)
    assert path.notes.fps == (24 if name.endswith("glb") else None)


def test_a_chan_from_blenders_usual_sensor_says_so(caplog):
    CameraPath.load(WRITTEN / "zoom.chan")
    assert "30 mm lens on Blender's" in caplog.text and "sensor to 36x24 (--camera-sensor" in caplog.text


def blender(job, folder):
    """Debian's Blender finds its Python on PATH, and must not find the tests' own."""
    script, program = Path(__file__).parents[1] / "support" / "blender_side.py", shutil.which("blender")
    command = [program, "-b", "--factory-startup", "--python-exit-code", "1", "-P", script, "--", job, folder]
    subprocess.run(command, check=True, env={"PATH": os.defpath, "HOME": str(folder)})
    return json.loads((folder / "seen.json").read_text())


@pytest.mark.skipif(not shutil.which("blender"), reason="Blender is not on PATH")
def test_blenders_camera_is_followed_and_goes_back_within_half_a_pixel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    seen, back = blender("write", tmp_path), tmp_path / "back"
    write_image("start.png", np.random.default_rng(0).integers(0, 256, (72, 128, 3), np.uint8))
    np.save("depth.npy", np.full((72, 128), 5.0))
    (zoom,) = tmp_path.glob("zoom.*")
    sensor = ["--camera-sensor", "36x24"] * (zoom.suffix == ".chan")
    jobs = {
        "zoom": ([zoom.name, *sensor], [zoom.name, f"zoom_xyz{zoom.suffix}"]),
        "fixed": (["fixed.glb"], ["fixed.gltf", "fixed.glb --points"]),
    }
    for world, (camera, exports) in jobs.items():
        start = "generate start.png --depth depth.npy --size 112x64 --generator preview --camera-space world"
        assert main([*start.split(), "--out", world, "--camera", *camera]) == 0
        for export in exports:
            assert main(["export", world, "--out", *f"back/{export}".split()]) == 0
    found = blender("read", back)
    assert len(found) == 4
    for name, again in found.items():
        np.testing.assert_allclose(again["pixels"], seen["zoom" if "zoom" in name else "fixed"], atol=0.5, err_msg=name)
    first = CameraPath.load("fixed.glb").world_to_camera[0]
    np.testing.assert_allclose([first[2] @ (x, -z, y, 1) for x, y, z in found["fixed.glb"]["cloud"]], 5, atol=0.01)


@pytest.mark.parametrize(
    ("name", "how", "options"),
    [
        ("a.chan", {}, {}),
        ("a.chan", {"order": "xyz"}, {}),
        ("a_yzx.chan", {}, {}),
        ("a.chan", {"order": "zyx", "up": "z", "scale": 100}, {"order": "zyx", "up": "z"}),
        ("a.nk", {}, {}),
        ("a.glb", {"fps": 30000 / 1001}, {}),
        ("a.gltf", {"fps": 16, "points": (np.eye(3), np.eye(3, dtype=np.uint8))}, {}),
    ],
)
def test_a_saved_camera_loads_again(name, how, options, tmp_path):
    SHOT.save(tmp_path / name, **how)
    path = CameraPath.load(tmp_path / name, **options).scaled(1 / how.get("scale", 1))
    np.testing.assert_allclose(path.camera_to_world, SHOT.camera_to_world, atol=1e-5)
    np.testing.assert_allclose(path.intrinsics, SHOT.intrinsics, rtol=1e-4)
    assert path.notes.fps == how.get("fps") and [file.name for file in tmp_path.iterdir()] == [name]


def test_a_level_camera_has_the_same_angles_for_nuke_and_blender_and_they_never_jump(tmp_path):
    for order in ("zxy", "xyz"):
        SHOT[:9].save(tmp_path / f"{order}.chan")
        table = np.loadtxt(tmp_path / f"{order}.chan")
        np.testing.assert_allclose(
            table[:, :7], np.linspace((1, 0, 0, 0, 0, 0, 0), (9, 0, 0, -3, -20, 200, 0), 9), atol=1e-5
        )


def test_a_chan_as_nuke_writes_it(tmp_path):
    (tmp_path / "a.chan").write_text("1001\t1.0000\t2.0000\t3.0000\t0.0000\t90.0000\t90.0000\r\n1003 3 2 3 0 90 90\r\n")
    path = CameraPath.load(tmp_path)
    assert (len(path), path.has_lens) == (3, False)
    np.testing.assert_allclose(
        path.camera_to_world[1, :3].T, [(0, -1, 0), (0, 0, 1), (-1, 0, 0), (2, -2, -3)], atol=1e-9
    )


def keyed(folder, interpolation, values, uri="keys.bin"):
    """A still camera, and one that has two keys of translation a second apart."""
    data = np.float32([0, 1, *np.ravel(values)]).tobytes()
    (folder / "keys.bin").write_bytes(data)
    accessors = [(0, 2, "SCALAR"), (8, len(values), "VEC3")]
    document = {
        "asset": {"version": "2.0"},
        "nodes": [{"name": "Still", "camera": 0}, {"name": "Dolly", "camera": 0}],
        "cameras": [{"type": "perspective", "perspective": {"yfov": 1, "znear": 0.1}}],
        "buffers": [{"uri": uri or f"data:;base64,{base64.b64encode(data).decode()}", "byteLength": len(data)}],
        "bufferViews": [{"buffer": 0, "byteLength": len(data)}],
        "accessors": [
            {"bufferView": 0, "byteOffset": at, "componentType": 5126, "count": count, "type": kind}
            for at, count, kind in accessors
        ],
        "animations": [
            {
                "samplers": [{"input": 0, "output": 1, "interpolation": interpolation}],
                "channels": [{"sampler": 0, "target": {"node": 1, "path": "translation"}}],
            }
        ],
    }
    (folder / "keys.gltf").write_text(json.dumps(document))
    return folder / "keys.gltf"


@pytest.mark.parametrize(
    ("interpolation", "xs", "quarter"),
    [("LINEAR", (0, 1), 0.25), ("STEP", (0, 1), 0), ("CUBICSPLINE", (9, 0, 2, 0, 1, 9), 7 / 16)],
)
def test_an_animators_keys_are_filled_in(interpolation, xs, quarter, tmp_path):
    path = CameraPath.load(keyed(tmp_path, interpolation, np.outer(xs, (1, 0, 0))).parent)
    np.testing.assert_allclose(path.camera_to_world[[0, 6, 24], 0, 3], (0, quarter, 1), atol=1e-6)
    assert len(path) == 25 and len(CameraPath.load(tmp_path, camera="Still")) == 1


def test_a_bad_gltf_is_named_with_the_cause(tmp_path):
    (inner := tmp_path / "inner").mkdir()
    keyed(tmp_path, "LINEAR", np.eye(3)[:2])
    with pytest.raises(InputError, match="same folder"):
        CameraPath.load(keyed(inner, "LINEAR", np.eye(3)[:2], uri="../keys.bin"))
    with pytest.raises(InputError, match="choose from Dolly, Still"):
        CameraPath.load(keyed(inner, "LINEAR", np.eye(3)[:2], uri=None), camera="Crane")
    (tmp_path / "empty.gltf").write_text('{"asset": {"version": "2.0"}}')
    with pytest.raises(InputError, match="tick Include"):
        CameraPath.load(tmp_path / "empty.gltf")
    whole = (WRITTEN / "fixed.glb").read_bytes()
    for length in (0, 10, 30, len(whole) - 200):
        (tmp_path / "cut.glb").write_bytes(whole[:length])
        with pytest.raises(InputError, match="cut.glb"):
            CameraPath.load(tmp_path / "cut.glb")


@pytest.mark.parametrize(("name", "format"), [("a.FBX", "FBX"), ("a.usdz", "USD"), ("a.abc", "Alembic")])
def test_scene_formats_are_refused_with_the_way_round(name, format, tmp_path):
    for use in (CameraPath.load, SHOT.save):
        with pytest.raises(InputError, match=f"{format} is not supported.*Blender.*.glb or .chan"):
            use(tmp_path / name)


def test_an_animation_keeps_its_duration():
    path = CameraPath.load(WRITTEN / "zoom.glb")
    new, begun = picture_world().move(path, Preview()), picture_world().move(SHOT[:2], Preview()).move(path, Preview())
    assert (len(new), new.fps, len(begun), begun.fps) == (13, 24, 2 + 8, 16)
    np.testing.assert_allclose(new.path.camera_to_world[0], np.eye(4))
    assert begun.path.intrinsics[-1, 0] / begun.path.intrinsics[0, 0] == pytest.approx(1.5)


def test_a_picture_becomes_the_first_frame_of_a_path_in_the_worlds_coordinates(tmp_path):
    path = CameraPath.load(WRITTEN / "zoom.glb", in_world=True)
    picture_world(size=(256, 144), intrinsics=(0.9, 1.6, 0.5, 0.5)).move(path, Preview()).save(tmp_path)
    world = World.load(tmp_path)
    np.testing.assert_allclose(world.path.camera_to_world, path.camera_to_world, atol=1e-9)
    np.testing.assert_allclose(world.path.intrinsics, path.intrinsics)
    *_, risen = tell(world, "rise 1 for 2 frames", Preview())
    np.testing.assert_allclose(np.diff(risen.path.camera_to_world[-2:, :3, 3], axis=0), [(0, -1, 0)], atol=1e-9)


@pytest.mark.parametrize("name", ["a.txt", "a.chan", "a.glb"])
@pytest.mark.parametrize("turn", [(0, 0, 0), (180, 30, 0), (-90, 0, 40)])
def test_a_worlds_own_camera_comes_back_to_its_place_whichever_way_is_up(name, turn, tmp_path):
    origin = wandering_path(1).camera_to_world[0].copy()
    origin[:3, :3] = Rotation.from_euler("xyz", turn, degrees=True).as_matrix()
    path = CameraPath(
        origin @ CameraPath.from_script("forward 0.5 and turn left 20", 5).camera_to_world, (1, 2, 0.5, 0.5)
    )
    world = World.from_footage(np.zeros((5, 16, 32, 3), np.uint8), None, path)
    export_camera(world, tmp_path / name)
    again = world.move(CameraPath.load(tmp_path / name, in_world=True), Preview()).path
    np.testing.assert_allclose(again[-5:].camera_to_world, path.camera_to_world, atol=1e-5)
    np.testing.assert_allclose(again.intrinsics[-1], path.intrinsics[0], rtol=1e-5)
    assert np.linalg.norm(np.diff(again.camera_to_world[:, :3, 3], axis=0), axis=1).max() < 0.5
    if name != "a.txt":
        np.testing.assert_allclose(CameraPath.load(tmp_path / name).camera_to_world[:, 1, 1], 1, atol=1e-5)


def test_a_path_that_goes_on_from_the_current_view_gains_no_frame_and_a_far_one_is_refused(tmp_path):
    world = picture_world().move(SHOT[:5], Preview())
    SHOT[4:9].save(tmp_path / "on.chan")
    path = CameraPath.load(tmp_path / "on.chan", in_world=True)
    path = CameraPath(path.camera_to_world).noted(path.notes)
    np.testing.assert_allclose(world.move(path, Preview()).path.camera_to_world, SHOT[:9].camera_to_world, atol=1e-6)
    with pytest.raises(InputError, match="begins 1,498 m from"):
        world.move(path[:1].scaled(1000), Preview())


def test_an_off_centre_lens_lines_up_and_comes_back(tmp_path):
    path = CameraPath(SHOT[:3].camera_to_world, (0.9, 1.6, 0.49, 0.47))
    world = World.from_footage(np.zeros((3, 18, 32, 3), np.uint8), None, path)
    points = [(x, 5, z) for x in (-2, 0, 2) for z in (-1, 0, 1)]
    for name, off in (("a.nk", 1e-3), ("a.glb", 4), ("a.chan", 4)):  # Without the turn, the last two are 38 px off.
        export_camera(world, tmp_path / name)
        read = CameraPath.load(tmp_path / name, in_world=True)
        np.testing.assert_allclose(pixels(read.for_picture(HD)[0], points), pixels(path[0], points), atol=off)
        again = world.move(read, Preview()).path[-3:]
        np.testing.assert_allclose(again.camera_to_world, path.camera_to_world, atol=1e-5)
        np.testing.assert_allclose(again.intrinsics, path.intrinsics, atol=1e-5)


def test_an_exported_camera_has_the_crop_of_the_exported_picture(tmp_path):
    picture_world(size=(64, 32), intrinsics=(1, 2, 0.5, 0.5)).move(SHOT[:5], Preview()).save(tmp_path / "world")
    assert main(["export", str(tmp_path / "world"), "--size", "32x32", "--out", str(tmp_path / "a.glb")]) == 0
    lens = CameraPath.load(tmp_path / "a.glb").intrinsics[0]
    assert lens[0] == pytest.approx(lens[1], rel=0.02)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", " \n"])
def test_a_camera_node_as_nuke_writes_it(line_end, tmp_path):
    node = "Camera3 {\n inputs 0\n translate {{curve x1001 1 2} 2 {curve x1001 3 3}}\n focal 24.576\n name Camera1\n}\n"
    (tmp_path / "a.nk").write_bytes(("version 13.2 v4\n" + node).replace("\n", line_end).encode())
    path = CameraPath.load(tmp_path / "a.nk")
    np.testing.assert_allclose(path.camera_to_world[:, :3, 3], [(1, -2, -3), (2, -2, -3)])
    np.testing.assert_allclose(path.intrinsics[0], (1, 24.576 / 18.672, 0.5, 0.5))
    (tmp_path / "a.nk").write_text(node.replace("1 2}", "1 x1009 2}"))
    with pytest.raises(InputError, match="Bake it"):
        CameraPath.load(tmp_path / "a.nk")


def test_trailing_zeros_leave_a_chan_as_it_is_and_its_order_is_told(tmp_path, caplog):
    caplog.set_level("INFO")
    rows = np.array([(1, 0, 0, 0, 0, 0, 0, 40.5), (2, 0, 0, -1, 20, 40, 8, 40.5)])
    for name, style in (("six", "%.6f"), ("short", "%g")):
        np.savetxt(tmp_path / f"{name}.chan", rows, ["%d", *[style] * 7])
    six, short = (CameraPath.load(tmp_path / name).camera_to_world for name in ("six.chan", "short.chan"))
    assert np.array_equal(six, short) and "read as zxy" in caplog.text


def test_named_columns_are_found_in_any_order_among_velocities(tmp_path):
    names = [f"{stem}_{axis} [m]" for stem in ("v_RS_R", "p_RS_R") for axis in "zyx"]
    names += [f"q_RS_{axis} []" for axis in "zyxw"] + ["#timestamp"]
    rows = [
        (0.5, 0.5, 0.5, 3, 2, 1, *Rotation.from_euler("y", turn).as_quat()[[2, 1, 0, 3]], turn) for turn in (0, 0.5)
    ]
    np.savetxt(tmp_path / "a.csv", rows, delimiter=",", header=", ".join(names), comments="")
    path = CameraPath.load(tmp_path / "a.csv")
    np.testing.assert_allclose(Rotation.from_matrix(path.camera_to_world[1, :3, :3].copy()).as_rotvec(), (0, 0.5, 0))
    assert path.camera_to_world[1, :3, 3].tolist() == [1, 2, 3] and path.notes.times.tolist() == [0, 0.5]

import numpy as np
import pytest
from support.scene_checks import reprojection_errors

from permavid import CameraPath, World
from permavid.errors import InputError
from permavid.media.images import SKY
from permavid.scenes import LIGHTS, Scene, make_scene, sample_scene
from permavid.scenes.generator import SceneGenerator
from permavid.scenes.objects import Material, Part, SceneObject

SIZE = (96, 64)
EVERY_KIND = [(kind, style) for kind in ("room", "outdoor") for style in ("rich", "simple")]


def holding(shape, size, x=0.0, z=5.0):
    item = SceneObject(shape, (Part(shape, size, (0, 1.6 - size[1] / 2, 0), Material((200, 40, 40))),), x, z)
    return Scene("A test", "outdoor", "simple", (8, 8), (item,))


def test_a_box_has_the_depth_and_outline_that_geometry_gives():
    view = CameraPath(Scene.view(0, 0).camera_to_world, (0.5, 0.5, 0.5, 0.5))
    expected = np.full((64, 64), SKY, np.float32)
    expected[24:40, 16:48] = 4
    np.testing.assert_allclose(holding("box", (4, 2, 2)).render(view, (64, 64))[1][0], expected, rtol=1e-6)


def test_every_pixel_of_a_ball_lies_on_it():
    view = CameraPath(Scene.view(0, 0).camera_to_world, (0.5, 0.5, 0.5, 0.5))
    depth = holding("ball", (3, 3, 3), x=1).depths(view, (64, 64))[0]
    rows, columns = np.nonzero(depth < SKY)
    points = np.stack([(columns - 31.5) / 32, (rows - 31.5) / 32, np.ones(len(rows))]) * depth[rows, columns]
    assert len(rows) > 250
    np.testing.assert_allclose(np.linalg.norm(points.T - (1, 0, 5), axis=1), 1.5, atol=1e-4)


@pytest.mark.parametrize("nudge", [0, 1e-12, -1e-12])
def test_a_box_shows_from_the_plane_of_its_side(nudge):
    scene = holding("box", (3, 2, 2), x=1.5)
    masks = [scene.mask("box", scene.view(x, 0), SIZE) for x in (nudge, 1e-4)]
    assert masks[0].any() and np.array_equal(*masks)


def test_the_sample_shows_its_clock():
    scene = sample_scene()
    tower = scene.render(scene.start, (320, 184))[0][0, 30:55, 162:182]
    assert tower.min(axis=2).max() > 200 and tower.max(axis=2).min() < 110


@pytest.mark.parametrize(("kind", "style"), EVERY_KIND)
def test_depth_and_poses_reproject_exactly(kind, style):
    scene = make_scene(5, kind, style)
    path = CameraPath.concatenate([scene.view(0, 0, 10, -4), scene.view(0.3, 0.4, 24, 3)]).fitted(1.5)
    errors = reprojection_errors(path, scene.depths(path, (192, 128)), 0, 1)
    assert len(errors) > 3000 and np.quantile(errors, 0.9) < 1e-4


@pytest.mark.parametrize(("kind", "style"), EVERY_KIND)
def test_a_seed_decides_the_scene_and_leaves_the_start_free(kind, style):
    scene = make_scene(1, kind, style)
    assert scene == make_scene(1, kind, style) != make_scene(2, kind, style)
    assert scene.floor.clearance()[scene.floor.cells(np.zeros(2))] > 1


def test_frames_are_the_same_alone_and_in_a_batch():
    scene = make_scene(2, "outdoor", "simple")
    path = CameraPath.concatenate([scene.view(yaw / 200, 0, yaw) for yaw in range(0, 360, 45)])
    images, depths = scene.render(path, SIZE)
    for frame in range(len(path)):
        image, depth = scene.render(path[frame], SIZE)
        assert np.array_equal(image[0], images[frame]) and np.array_equal(depth[0], depths[frame])
    assert np.array_equal(depths, scene.depths(path, SIZE))


@pytest.mark.parametrize(("style", "lights"), [("simple", list(LIGHTS)), ("rich", ["day", "night"])])
def test_light_changes_the_look_and_the_caption_but_no_depth(style, lights):
    scenes = [make_scene(4, "outdoor", style, light) for light in lights]
    images, depths = zip(*(scene.render(scene.start, SIZE) for scene in scenes), strict=True)
    assert len({scene.description for scene in scenes}) == len(lights)
    assert all(np.array_equal(depth, depths[0]) for depth in depths)
    assert all(np.abs(image.astype(int) - images[0]).mean() > 10 for image in images[1:])


def test_the_scene_generator_films_what_the_scene_shows_from_there():
    scene = make_scene(3, "outdoor", "simple")
    (image,), (depth,) = scene.render(scene.start, SIZE)
    world = World.from_image(image, depth).move(CameraPath.from_script("right-9-5"), SceneGenerator(scene))
    yaw = np.degrees(np.arctan2(*world.path.camera_to_world[-1, ::2, 2][:2]))
    assert yaw > 30
    assert np.abs(world.view.astype(int) - scene.render(scene.view(0, 0, yaw), SIZE)[0][0]).mean() < 0.05


@pytest.mark.parametrize(
    ("arguments", "named"),
    [((-1,), "-1"), ((0, "cave"), "cave"), ((0, "room", "grand"), "grand"), ((0, "room", "simple", "noon"), "noon")],
)
def test_a_bad_argument_is_named(arguments, named):
    with pytest.raises(InputError, match=named):
        make_scene(*arguments)

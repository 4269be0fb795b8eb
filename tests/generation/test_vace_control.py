"""What the `vace` generator shows stock weights, on a procedural room and on made-up warps."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.tiny_models import StandInCodec

from permavid import CameraPath, World
from permavid.generation.conditioning import GRAY
from permavid.generation.control import control_video
from permavid.generation.generator import Plate
from permavid.generation.wan import Vace, control_for
from permavid.memory import Rendering
from permavid.memory.pictures import depth_pictures
from permavid.scenes import make_scene
from permavid.scenes.edits import local_edit
from permavid.scenes.generator import SceneGenerator

SIZE = (208, 128)
SCENE = make_scene(3, "room", "simple")
RIGHT, LEFT = (CameraPath.from_script(f"{way}-9-6.0") for way in ("right", "left"))


def filmed(scene, world, path):
    return scene.render(SceneGenerator(scene).locate(world.anchored(path)[1]), SIZE)[0]


def differ(first, second):
    return np.abs(first.astype(int) - second).max(axis=-1) > 24


def is_gray(pixels):
    return (pixels == pixels[..., :1]).all()


def specks(mask):
    """Holes too small to hold a 3×3 square."""
    return sum((frame != cv2.morphologyEx(frame, cv2.MORPH_OPEN, np.ones((3, 3)))).sum() for frame in mask.view("u1"))


@pytest.fixture(scope="module")
def start():
    images, depths = SCENE.render(SCENE.start, SIZE)
    return World.from_image(images[0], depths[0])


@pytest.fixture(scope="module")
def turned(start):
    return start.move(RIGHT, SceneGenerator(SCENE))


def test_a_turn_keeps_what_was_seen_and_leaves_the_rest_gray(start):
    control = control_for(start.request(RIGHT))
    assert np.array_equal(control.video[0], start.view) and not control.mask[0].any()
    assert (np.diff(control.mask[::4].mean(axis=(1, 2))) > 0).all()
    assert control.mask[-1, :, -40:].all() and (control.video[-1, :, -40:] == GRAY).all()
    assert differ(control.video, filmed(SCENE, start, RIGHT))[~control.mask].mean() < 0.01


def test_walking_forward_opens_no_pinholes(start):
    control = control_for(start.request(CameraPath.from_script("w-9-0.1")))
    assert control.mask.dtype == bool and control.mask.mean() < 0.1
    assert specks(control.mask) < 0.001 * control.mask.size


def is_depth(control):
    return control.mask & (control.video[..., 0] != GRAY)


def in_red(world):
    return world.edit(np.broadcast_to(np.uint8([200, 0, 0]), world.view.shape), scope="global")


def test_after_a_global_edit_the_old_look_is_gone_and_depth_spans_the_gray_range(turned):
    control = control_for(in_red(turned).request(LEFT))
    assert (control.video[~control.mask] == [200, 0, 0]).all()
    assert is_gray(control.video[control.mask]) and is_depth(control)[-1].mean() > 0.95
    shown = control.video[-1, ..., 0]
    assert np.corrcoef(shown.ravel(), 1 / turned.memory.depth(0).ravel())[0, 1] > 0.95
    assert all(np.ptp(frame) > 180 for frame in control.video[1:])


def test_a_model_with_another_hole_colour_keeps_all_colour_after_a_global_edit(turned):
    request = in_red(turned).request(LEFT)
    assert control_for(request).mask[4].all() and control_for(request, hole=(0, 255, 0)).mask[4].mean() < 0.5


def test_the_second_chunk_after_a_global_edit_has_depth_under_what_the_first_made(turned):
    half = CameraPath.from_script("left-9-3.0")
    world = in_red(turned).move(half, SceneGenerator(SCENE))
    control = control_for(world.request(half), overlap=1)
    assert world.render(half).known[-1].mean() > 0.5 and is_depth(control)[-1].mean() > 0.95
    assert not is_depth(control)[control.mask.mean(axis=(1, 2)) < 0.5].any()


def test_a_depth_frame_keeps_colour_that_only_older_memory_has_unless_the_model_cannot_mix():
    warp, carried = flat_warp(5), np.zeros((5, 480, 832), bool)
    warp.known[:, :, 600:], warp.sure[:, :, 600:], carried[:, :, 300:600] = False, False, True
    mixed, apart = (control_video(warp.rgb[0], warp, carried=carried, mixed=one) for one in (True, False))
    assert not mixed.mask[:, :, :290].any() and is_depth(mixed)[1:, :, 300:].all()
    assert is_depth(apart)[1:].all() and not apart.mask[0].any()


def test_a_mostly_coloured_frame_has_gray_holes_where_only_depth_is_known():
    warp = flat_warp()
    warp.known[:, 100:400, 200:600] = warp.sure[:, 100:400, 200:600] = False
    control = control_video(warp.rgb[0], warp)
    assert control.mask[1:, 100:400, 200:600].all() and not is_depth(control).any()


def test_a_region_of_unsure_colour_is_generated_and_a_speck_of_it_is_kept():
    warp = flat_warp()
    warp.sure[:, 100:200, 100:200] = warp.sure[:, 300:310, 300:310] = False
    mask = control_video(warp.rgb[0], warp).mask
    assert mask[1:, 100:200, 100:200].all() and not mask[:, 250:].any()
    assert not control_video(warp.rgb[0], warp, sure_only=False).mask.any()


def test_a_mask_holds_still_through_each_latent(start):
    mask = control_for(start.request(CameraPath.from_script("strafe right 1 for 9 frames"))).mask
    assert (mask[1:5] == mask[1]).all() and (mask[5:] == mask[5]).all() and (mask[1] != mask[5]).any()


def test_a_plate_is_shown_alone_at_its_own_size_with_holes_over_all_that_it_touches(turned):
    frames, touched = np.random.default_rng(0).integers(0, 255, (7, 48, 80, 3), np.uint8), np.zeros((7, 48, 80), bool)
    touched[:, 20:30, 30:40], touched[2, 5, 5] = True, True
    control = control_for(replace(turned.request(LEFT), plate=Plate(frames, touched)))
    assert control.video.shape == (9, 48, 80, 3) and control.mask[:7][touched].all() and control.mask.mean() < 0.06
    assert (control.video[:7] == frames)[~control.mask[:7]].all() and (control.video[control.mask] == GRAY).all()


@pytest.mark.parametrize("action", ["add", "remove", "recolour"])
def test_after_a_local_edit_the_old_object_is_gone(turned, action):
    view = SceneGenerator(SCENE).locate(turned.path[-1])
    edited = local_edit(SCENE, view, 1, action).scene
    images, depths = edited.render(view, SIZE)
    world = turned.edit(images[0], differ(images[0], turned.view), "local", depth=depths[0])
    control = control_for(world.request(LEFT))
    old, new = filmed(SCENE, world, LEFT), filmed(edited, world, LEFT)
    changed = differ(old, new)
    stale = changed & ~control.mask & ~differ(control.video, old) & differ(control.video, new)
    assert changed[1:].sum() > 500 and stale.sum() <= 0.005 * changed.sum()
    assert is_gray(control.video[control.mask]) and control.mask.mean() < 0.2


def test_depth_only_keeps_no_colour_after_the_first_frame(turned):
    control = control_for(turned.request(LEFT), depth_only=True, overlap=1)
    assert np.array_equal(control.video[0], turned.view)
    assert control.mask[1:].all() and is_gray(control.video[1:]) and control.video[1:].std() > 10


def flat_warp(frames=3):
    shape = (frames, 480, 832)
    return Rendering(
        np.full((*shape, 3), [10, 200, 90], np.uint8), np.ones(shape, np.float32), *np.ones((2, *shape), bool)
    )


def test_pinholes_cracks_and_specks_are_filled_and_real_holes_grow():
    warp = flat_warp()
    for hole in (np.s_[:, ::7, ::9], np.s_[:, :, 100:102], np.s_[:, 50:62, 600:612], np.s_[:, 200:260, 400:460]):
        warp.rgb[hole], warp.depth[hole], warp.known[hole], warp.sure[hole] = 0, 0, False, False
    control = control_video(flat_warp().rgb[0], warp)
    rows, columns = np.nonzero(control.mask[1])
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == pytest.approx((195, 264, 395, 464), abs=1)
    assert (control.video[~control.mask] == [10, 200, 90]).all()
    assert (control.video[control.mask] == GRAY).all()


def test_a_stray_near_pixel_sets_no_gray_range(turned):
    def guide(world):
        return control_for(world.request(CameraPath.from_script("hold for 5 frames")), depth_only=True).video[-1]

    depth = turned.memory.depth(0)
    plain = World.from_image(turned.frame(0), depth)
    depth[60, 100] = 0.01
    assert np.abs(guide(World.from_image(plain.view, depth)).mean() - guide(plain).mean()) < 1
    assert depth_pictures([depth])[0].mean() == pytest.approx(depth_pictures([plain.memory.depth(0)])[0].mean(), abs=1)


def test_the_gray_range_changes_smoothly_when_a_near_thing_comes_into_view():
    warp = flat_warp(17)
    warp.depth[:] = np.linspace(2, 8, 832)
    warp.depth[9:, :100, :100], warp.depth[:, 300:, 500:] = 1, 0
    video = control_video(warp.rgb[0], warp, depth_only=True).video[1:, ..., 0].astype(int)
    wall = video[:, 200, 100]
    assert wall[0] - wall[-1] > 80 and np.abs(np.diff(wall)).max() < 0.3 * (wall[0] - wall[-1])
    assert (video[:, 300:, 500:] == GRAY).all() and (video[:, :300] != GRAY).all()


def test_a_push_in_keeps_magnified_colour():
    wall = World.from_image(np.full((128, 208, 3), [10, 200, 90], np.uint8), np.full((128, 208), 4.0))
    control = control_for(wall.request(CameraPath.from_script("forward 3 for 9 frames")))
    assert not control.mask.any() and (control.video == [10, 200, 90]).all()


def test_the_model_gets_a_binary_mask_and_no_camera(start):
    conditioning = Vace(StandInCodec()).condition(start.request(RIGHT))
    assert conditioning.context[:, 32:].unique().tolist() == [0, 1]
    assert (conditioning.references, conditioning.path, conditioning.size) == (0, None, SIZE)

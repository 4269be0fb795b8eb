"""Edits, and the nodes that show memory."""

import re

import cv2
import numpy as np
import pytest
from support.comfy_rig import difference
from support.comfy_server import Failed

from permavid.evaluate import Footage, evaluate

pytestmark = pytest.mark.comfyui

LOOK_RIGHT = "turn right 100 for 9 frames"


def edited(rig, world, name, **inputs):
    return rig.add("PermaVidEdit", world=world, image=rig.add("PermaVidSampleEdit", world=world, edit=name), **inputs)


def test_a_local_edit_is_found_shown_and_stays(rig):
    world = rig.looked_around()
    edit = edited(rig, world, "bench")
    back = rig.script(edit, rig.preview(), "turn right 100, turn left 100")
    before, after, (mask,), decision, back = rig.values(world, edit, edit[1], edit[2], back)
    mask = mask > 0
    assert "local" in decision and 0 < mask.mean() < 0.15 and np.array_equal(mask, after.edits[-1].mask)
    assert after.prompt == before.prompt and not before.edits
    assert difference(back.view[mask], after.view[mask]) < difference(back.view[mask], before.view[mask]) / 3


def test_a_global_edit_leaves_depth_references_and_no_old_colour(rig):
    edit, path = edited(rig, rig.looked_around(), "night", prompt="a square at night"), rig.path(LOOK_RIGHT)
    retrieve, banks = rig.add("PermaVidRetrieve", world=edit, path=path), rig.add("PermaVidBanks", world=edit, limit=5)
    warp = rig.add("PermaVidWarp", world=edit, path=path)
    world, references, listed, rgb, depth = rig.values(edit, retrieve, retrieve[1], banks, banks[1])
    assert (world.edits[-1].scope, world.prompt, len(rgb), len(depth)) == ("global", "a square at night", 1, 5)
    assert listed.count("as depth") == len(references) > 0 and not np.ptp(references, axis=3).any()
    control, masks = rig.values(warp, warp[1])
    assert control.shape == (9, 112, 192, 3) and not masks[0].any() and masks[-1].all()
    assert not np.ptp(control[-1], axis=2).any() and control[-1].std() > 0.05


def test_the_entangled_setting_gives_the_old_colour_back(rig):
    edit, retrieval = edited(rig, rig.looked_around(), "night"), rig.add("PermaVidRetrieval", memory="entangled")
    listed = rig.value(rig.add("PermaVidRetrieve", world=edit, path=rig.path(LOOK_RIGHT), retrieval=retrieval)[1])
    assert "as rgb" in listed and "as depth" not in listed


def test_a_grade_recolours_what_was_seen_before_it(rig):
    world = rig.looked_around()
    earlier = rig.move(world, rig.preview(), LOOK_RIGHT)
    graded = rig.move(edited(rig, world, "dusk", scope="grade"), rig.preview(), LOOK_RIGHT)
    by_day, at_dusk, (wanted,) = rig.values(earlier, graded, rig.add("PermaVidSampleEdit", world=earlier, edit="dusk"))
    assert difference(at_dusk.view, 255 * wanted) < 5 < 20 < difference(at_dusk.view, by_day.view)


def test_a_grade_is_refused_for_a_picture_that_is_not_one(rig):
    world = rig.sample(192, 112)
    flipped = rig.add("ImageFlip", image=rig.add("PermaVidView", world=world))
    with pytest.raises(Failed, match="grade"):
        rig.value(rig.add("PermaVidEdit", world=world, image=flipped, scope="grade"))


def test_the_users_scope_mask_and_geometry_overrule(rig):
    world, mask = rig.looked_around(), np.zeros((1, 56, 96), np.float32)
    mask[:, 25:50, 30:70] = 0.8
    forced = edited(rig, world, "bench", scope="global")
    masked = edited(rig, world, "bench", mask=rig.batch(mask), geometry="unchanged")
    blank = edited(rig, world, "bench", mask=rig.add("LoadImage", image="example.png")[1], geometry="changed")
    forced, masked, blank = rig.values(forced, masked, blank)
    assert forced.edits[-1].scope == "global"
    assert masked.edits[-1].mask[50:100, 60:140].all() and masked.memory.index.depth_valid.all()
    assert blank.edits[-1].scope == "local" and not blank.memory.index.depth_valid.all()


def test_an_editors_other_size_is_taken_and_no_change_is_said(rig):
    world = rig.sample(192, 112)
    larger = cv2.resize(rig.value(world).view, (384, 224), interpolation=cv2.INTER_CUBIC)
    edit = rig.add("PermaVidEdit", world=world, image=rig.batch(larger[None]))
    after, decision = rig.values(edit, edit[2])
    assert "no change" in decision and after.size == (192, 112)
    with pytest.raises(Failed, match="a batch of 2"):
        rig.value(rig.add("PermaVidEdit", world=world, image=rig.batch(np.stack([larger] * 2))))


def test_view_and_frames_give_the_videos_own_frames(rig):
    world = rig.looked_around(48, 32)
    view = rig.add("PermaVidView", world=world, frame=8)
    some = rig.add("PermaVidFrames", world=world, start=-9, count=99, every=4)
    whole, image, depth, prompt, poses, count, some = rig.values(world, *(view[at] for at in range(5)), some)
    assert np.array_equal(np.rint(255 * image[0]), whole.frame(8)) and (prompt, count) == (whole.prompt, 17)
    assert np.array_equal(np.rint(255 * some), [whole.frame(frame) for frame in (8, 12, 16)])
    assert np.array_equal(poses, whole.path.camera_to_world)
    assert depth[0].flat[3 * whole.memory.depth(8).argmin()] > 0.99
    with pytest.raises(Failed, match="no frame 17"):
        rig.value(rig.add("PermaVidView", world=world, frame=17))


def test_the_inspector_shows_two_pictures_and_a_summary(rig, server):
    inspect = rig.add("PermaVidInspect", world=edited(rig, rig.looked_around(), "bench"), path=rig.path(LOOK_RIGHT))
    shown = [cv2.imread(str(server.file(image))) for image in rig.run().outputs[inspect.id]["images"]]
    assert len(shown) == 2 and all(picture.std() > 10 for picture in shown)
    counts, edit, references = rig.value(inspect[2]).splitlines()
    assert counts.startswith("17 frames") and "local" in edit and "as rgb" in references


def figure(table, name):
    return float(re.search(rf"{name}\s+([\d.]+)", table)[1])


def test_evaluate_scores_a_revisit_and_writes_a_report(rig, server):
    node = rig.add("PermaVidEvaluate", world=rig.looked_around(), name="scores")
    table, worst = rig.values(node, node[1])
    assert figure(table, "PSNR") > 35
    assert worst.std() > 0.05 and "PSNR" in (server.output / "permavid/scores_00001_.html").read_text(encoding="utf-8")


def test_the_node_gives_the_librarys_ssim_without_scikit_image(rig):
    world = rig.script(rig.looked_around(64, 48), rig.wan(), "turn right 100 for 5 frames")
    table, world = rig.values(rig.add("PermaVidEvaluate", world=world, name="ssim"), world)
    expected = evaluate(Footage.from_world(world), ["ssim"]).scores["recall.ssim"].value
    assert expected < 0.98 and figure(table, "SSIM") == pytest.approx(expected, abs=6e-4)

import cv2
import numpy as np
import pytest

from permavid.errors import InputError
from permavid.scenes import Scene, make_scene, sample_scene
from permavid.scenes.edits import global_edit, local_edit
from permavid.scenes.sample import sample_bench

SIZE = (104, 60)


@pytest.mark.parametrize("action", ["add", "remove", "recolour"])
@pytest.mark.parametrize("seed", range(3))
def test_a_local_edit_changes_its_mask_and_nothing_else(action, seed):
    scene = make_scene(seed, "outdoor", "simple")
    edit = local_edit(scene, scene.start, seed, action)
    (old, old_depth), (new, new_depth) = (one.render(scene.start, SIZE) for one in (scene, edit.scene))
    mask, changed = edit.mask(scene.start, SIZE)[0], (old != new).any(axis=3)[0]
    assert edit.scope == "local" and 0.015 <= mask.mean() <= 0.35
    assert changed[mask].mean() > 0.95
    assert not changed[cv2.dilate(mask.view(np.uint8), np.ones((3, 3))) == 0].any()
    assert np.array_equal((old_depth != new_depth)[0], mask & edit.geometry)


def test_a_global_edit_always_picks_another_light():
    scene = make_scene(0, "outdoor", "simple", "dusk")
    edits = [global_edit(scene, seed) for seed in range(20)]
    assert all(edit.scene.light != "dusk" and edit.scene.objects == scene.objects for edit in edits)
    assert len({edit.prompt for edit in edits}) > 3 and edits[0].mask(scene.start, SIZE).all()


def test_edits_return_new_scenes_and_captions_follow():
    scene = sample_scene()
    added = scene.add(sample_bench())
    name = added.objects[-1].name
    assert name == "bench 2" and added.mask(name, scene.start, SIZE).any()
    assert "a red bench" in added.description and "a blue bench" in added.recolour(name, "blue").description
    assert added.remove(name) == scene == sample_scene()


def test_an_edit_that_cannot_be_made_says_why():
    scene = make_scene(0, "outdoor", "simple")
    with pytest.raises(InputError, match="no 'piano'.*box 2"):
        scene.remove("piano")
    with pytest.raises(InputError, match="mauve"):
        scene.recolour("box", "mauve")
    with pytest.raises(InputError, match="nothing of a fair size to remove"):
        local_edit(scene, Scene.view(0, 0, pitch=89), 0, "remove")

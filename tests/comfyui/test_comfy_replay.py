import numpy as np
import pytest
from support.comfy_rig import difference

pytestmark = pytest.mark.comfyui


def test_an_edit_after_a_cut_is_replayed_from_the_first_frame(rig):
    shot = rig.looked_around()
    cut = rig.add("PermaVidCut", world=shot, frame=-1)
    edit = rig.add("PermaVidEdit", world=cut, image=rig.add("PermaVidSampleEdit", world=cut, edit="bench"))
    shot, edited, again = rig.values(shot, edit, rig.add("PermaVidReplay", world=edit, generator=rig.preview()))
    mask = edited.edits[-1].mask
    assert len(again) == len(shot) == len(edited) - 1
    assert difference(again.view[mask], edited.view[mask]) < difference(again.view[mask], shot.view[mask]) / 3
    assert np.mean(again.view == shot.view) > 0.8

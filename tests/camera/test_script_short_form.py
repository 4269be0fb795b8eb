import json

import numpy as np
import pytest

from permavid import CameraPath
from permavid.camera.script import EditStep, ScriptError, parse_script


def rows_of(path):
    return np.hstack([path.intrinsics, np.zeros((len(path), 2)), path.world_to_camera[:, :3].reshape(-1, 12)])


@pytest.mark.golden
def test_scripts_give_the_authors_poses(golden):
    cases = json.loads((golden / "actions.json").read_text())
    kept = [case for case in cases if not case["name"].startswith("quirk_") or case["name"].endswith("_stick")]
    assert len(kept) > 10
    for case in kept:
        chunks = [np.array(step["rows"])[:, 1:] for step in case["steps"] if "rows" in step]
        expected = np.concatenate([chunks[0][:1], *(chunk[1:] for chunk in chunks)])
        path = CameraPath.from_script(case["script"], frames=case["default_frames"])
        np.testing.assert_allclose(rows_of(path), expected, atol=1e-9, rtol=0, err_msg=case["name"])


@pytest.mark.golden
def test_the_evaluation_scripts_end_each_chunk_where_the_authors_do(golden):
    for run in json.loads((golden / "retrieval_runs.json").read_text()):
        rows = rows_of(CameraPath.from_script(run["script"]))
        assert len(rows) == run["chunks"][-1]["last_row"][0] + 1
        for chunk in run["chunks"]:
            frame, *expected = chunk["last_row"]
            np.testing.assert_allclose(rows[int(frame)], expected, atol=1e-9, rtol=0)


def test_the_length_in_three_fields_counts_and_carries_over():
    path = CameraPath.from_script("w-13-0.2, d", frames=5)
    assert len(path) == 25
    np.testing.assert_allclose(path.camera_to_world[-1, :3, 3], (2.4, 0, 2.4))
    assert not path.has_lens


def test_edits_add_no_poses():
    assert len(CameraPath.from_script("edit: snow, w-5, edit: rain, s-5")) == 9
    assert parse_script("Edit: Snow") == (EditStep("Snow"),)


@pytest.mark.parametrize("script", ["q", "w, in", "leftup", "w-0.3", "w-1", "w-49-0.1-3", "w-", "left 30", "w-5, v-9"])
def test_what_the_authors_skip_or_misread_is_an_error(script):
    with pytest.raises(ScriptError):
        CameraPath.from_script(script)

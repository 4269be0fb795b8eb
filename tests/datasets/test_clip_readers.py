import csv
import io
import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file

from permavid.cli import main
from permavid.errors import InputError
from permavid.media.playback import Player
from permavid.media.video import write_video
from permavid.train.clips import find_clips

HEADER = ["video", "prompt", "vace_reference_image", "poses", "depth", "original_pose_height", "original_pose_width"]
PROMPT = 'A café; it says "open", all night'


def write_numbered(file, frames):
    """Every pixel of a frame is its number."""
    write_video(file, (np.full((16, 32, 3), number, np.uint8) for number in range(frames)), crf=0)


def numbers(frames):
    return frames[:, 0, 0, 0].tolist()


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.fixture
def ue_mem(tmp_path, golden):
    """Two clips as published, and the rows of their table."""
    rows = [HEADER]
    for name in ("Town/Town_ep0_1712", "Town/Town_ep1_1713"):
        write_numbered(tmp_path / name / "rgb.mp4", 10)
        shutil.copy(tmp_path / name / "rgb.mp4", tmp_path / name / "depth.mp4")
        shutil.copy(golden / "ue_pose.json", tmp_path / name / "pose.json")
        rows.append([f"{name}/rgb.mp4", PROMPT, "", f"{name}/pose.json", f"{name}/depth.mp4", 480, 832])
    (tmp_path / "clips.csv").write_text(as_csv(rows, lineterminator="\n"), encoding="utf-8")
    return rows


@pytest.fixture
def spatialvid(tmp_path, golden):
    """Five poses for 150 frames. Gives the folder of annotations."""
    folder = tmp_path / "annotations/group_0001/abc"
    folder.mkdir(parents=True)
    write_numbered(tmp_path / "videos/group_0001/abc.mp4", 150)
    np.save(folder / "poses.npy", load_file(golden / "spatialvid.safetensors")["poses"])
    np.save(folder / "intrinsics.npy", np.tile([0.6, 1.2, 0.5, 0.5], (5, 1)))
    (folder / "indexes.txt").write_text("# total 5 indexes\n0 0\n1 6\n2 12\n3 100\n4 146\n")
    (folder / "caption.json").write_text(json.dumps({"SceneDescription": "A street"}))
    return folder


def test_ue_mem_is_read_with_the_authors_rotations(ue_mem, tmp_path, golden):
    catalogue = find_clips(tmp_path)
    clip = catalogue.clips[1]
    assert (len(catalogue.clips), catalogue.bad, len(clip), clip.caption) == (2, {}, 10, PROMPT)
    np.testing.assert_allclose(clip.path.world_to_camera[:, :3, :3], np.load(golden / "ue_w2c.npy")[..., :3], atol=1e-5)
    assert numbers(clip.frames([7, 2, 7])) == [7, 2, 7] and numbers(clip.depth_pictures([9])) == [9]
    assert clip.frames([0], (64, 48)).shape == (1, 48, 64, 3) and clip.depths([0]) is None


def windows_paths(rows):
    return [[str(cell).replace("/", "\\") for cell in row] for row in rows]


SAVED = {
    "Excel's CSV UTF-8": lambda rows: as_csv(rows).encode("utf-8-sig"),
    "semicolons": lambda rows: as_csv(rows, delimiter=";").encode(),
    "Unicode text": lambda rows: as_csv(rows, delimiter="\t").encode("utf-16"),
    "Windows-1252": lambda rows: as_csv(rows).encode("cp1252"),
    "a sep line": lambda rows: ("sep=;\r\n" + as_csv(rows, delimiter=";")).encode(),
    "old Mac line ends": lambda rows: as_csv(rows, lineterminator="\r").encode(),
    "everything quoted": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL).encode(),
    "backslashes": lambda rows: as_csv(windows_paths(rows)).encode(),
    "empty rows and columns": lambda rows: as_csv([[], *(["", *row, ""] for row in rows), [""] * 9]).encode(),
    "a retyped header": lambda rows: as_csv([[f" {name.title()} " for name in HEADER], *rows[1:]]).encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(way, ue_mem, tmp_path):
    def read():
        return [(clip.name, clip.caption, clip.video, clip.depth_video) for clip in find_clips(tmp_path).clips]

    clean = read()
    (tmp_path / "clips.csv").write_bytes(SAVED[way](ue_mem))
    assert read() == clean


@pytest.mark.parametrize(("prompt", "encoding"), [("一条街道", "gbk"), ("Улица", "cp1251")])
def test_another_code_page_is_refused_and_not_misread(prompt, encoding, ue_mem, tmp_path):
    (tmp_path / "clips.csv").write_bytes(as_csv(ue_mem).replace("A café", prompt).encode(encoding))
    with pytest.raises(InputError, match="Line 2 .* not UTF-8"):
        find_clips(tmp_path)


DAMAGE = {
    "does not exist": lambda folder: (folder / "rgb.mp4").unlink(),
    "rgb.mp4": lambda folder: (folder / "rgb.mp4").write_bytes((folder / "rgb.mp4").read_bytes()[:-150]),
    "pose.json": lambda folder: (folder / "pose.json").write_text('{"CineCameraActor": {"0": {"posi'),
    "has 4 frames": lambda folder: write_numbered(folder / "depth.mp4", 4),
    "fewer than two": lambda folder: write_numbered(folder / "rgb.mp4", 1),
}


@pytest.mark.parametrize("reason", DAMAGE)
def test_a_bad_clip_is_named_and_counted(reason, ue_mem, tmp_path, caplog):
    name = ue_mem[1][0]
    DAMAGE[reason]((tmp_path / name).parent)
    catalogue = find_clips(tmp_path / "clips.csv")
    assert [clip.name for clip in catalogue.clips] == [ue_mem[2][0]] and reason in catalogue.bad[name]
    assert name in caplog.text and "1 of 2 clips are bad" in caplog.text


def test_spatialvid_pairs_each_pose_with_its_own_frame(spatialvid, tmp_path, golden):
    (clip,) = find_clips(tmp_path).clips
    assert numbers(clip.frames(range(5))) == [0, 6, 12, 100, 146] and clip.caption == "A street"
    expected = load_file(golden / "spatialvid.safetensors")["w2c"]
    np.testing.assert_allclose(clip.path.world_to_camera[:, :3], expected, atol=1e-5)
    np.testing.assert_allclose(clip.path.intrinsics[3], (0.6, 1.2, 0.5, 0.5))


def test_spatialvids_own_table_lies_below_its_root(spatialvid, tmp_path):
    table = tmp_path / "data/train/metadata.csv"
    table.parent.mkdir(parents=True)
    table.write_text("id,video path,annotation path\nabc,videos/group_0001/abc.mp4,annotations/group_0001/abc/\n")
    assert numbers(find_clips(table).clips[0].frames([1])) == [6]


def test_a_video_cut_down_to_its_posed_frames_is_paired_in_order(spatialvid, tmp_path):
    write_numbered(tmp_path / "videos/group_0001/abc.mp4", 5)
    assert numbers(find_clips(tmp_path).clips[0].frames(range(5))) == [0, 1, 2, 3, 4]


def test_poses_are_never_paired_by_guess(spatialvid, tmp_path):
    (spatialvid / "indexes.txt").unlink()
    with pytest.raises(InputError, match="no usable clip.*5 poses for 150 frames"):
        find_clips(tmp_path)


def test_annotations_without_a_video_count_as_a_bad_clip(spatialvid, tmp_path):
    shutil.copytree(spatialvid, spatialvid.with_name("lost"))
    assert list(find_clips(tmp_path).bad) == ["videos/group_0001/lost.mp4"]


def test_a_late_frame_is_decoded_from_its_keyframe(spatialvid, tmp_path, monkeypatch):
    (clip,) = find_clips(tmp_path).clips
    restart, decoded = Player._restart, []

    def counting(player, key):
        restart(player, key)
        player._decoder = (decoded.append(frame) or frame for frame in player._decoder)

    monkeypatch.setattr(Player, "_restart", counting)
    assert numbers(clip.frames([4])) == [146] and 0 < len(decoded) <= 48


def test_damaged_depth_and_a_later_format_are_reported(tmp_path):
    assert main(["dataset", "--preset", "miniature", "--frames", "5", "--clips", "3", "--out", str(tmp_path)]) == 0
    first, second, _ = sorted(tmp_path.glob("outdoor/*"))
    (first / "depth.zip").write_bytes(b"PK")
    (second / "clip.json").write_text('{"format": 2}')
    damaged, later = find_clips(tmp_path).bad.values()
    assert "depth.zip is damaged" in damaged and "format 2" in later


def test_what_is_no_dataset_is_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        find_clips(tmp_path / "nothing")
    with pytest.raises(InputError, match="neither a CSV"):
        find_clips(tmp_path)
    (tmp_path / "a.csv").write_text("file,text\na.mp4,hello\n")
    with pytest.raises(InputError, match="'poses' and 'video'"):
        find_clips(tmp_path)
    (tmp_path / "b.csv").touch()
    with pytest.raises(InputError, match="a.csv, b.csv"):
        find_clips(tmp_path)

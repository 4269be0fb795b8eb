"""Taking a thing out of a clip, and filling in what lay behind it."""

import cv2
import numpy as np
import pytest
from support.measures.moving import Walking, is_walker
from support.measures.removal import Composite, homography_fill, psnr
from support.worlds import ROOM, script

from permavid import InputError, Preview, World
from permavid.engine.finished_frames import Tally, frame_ranges
from permavid.evaluate import Footage
from permavid.generation.generator import Chunk
from permavid.generation.wan import control_for
from permavid.media.filters import grow
from permavid.media.video import write_video
from permavid.scenes import sample_scene
from permavid.scenes.generator import SceneGenerator

SIZE, COUNT = (160, 96), 14
PATH = script(f"right-{COUNT}-0.3").starting_at(ROOM.start).fitted(SIZE[0] / SIZE[1])
CLEAN, DEPTHS = ROOM.render(PATH, SIZE)


def with_walker():
    """A striped block that crosses the room, with a shadow at its foot: frames, depth, and the masks of both."""
    frames, depths, (walker, shadow) = CLEAN.copy(), DEPTHS.copy(), np.zeros((2, *DEPTHS.shape), bool)
    for number, left in enumerate(range(12, 12 + 8 * COUNT, 8)):
        walker[number, 30:62, left : left + 14], shadow[number, 62:72, left + 2 : left + 20] = True, True
        frames[number, 30:62, left : left + 14] = np.where(
            np.arange(32)[:, None, None] % 8 < 4, (255, 0, 255), (0, 255, 0)
        )
    frames[shadow] //= 2
    depths[walker] = 0.5 * np.median(DEPTHS)
    return frames, depths, walker, shadow


FRAMES, WALKER_DEPTHS, WALKER, SHADOW = with_walker()


@pytest.fixture(scope="module")
def clip():
    return World.from_footage(FRAMES, WALKER_DEPTHS, PATH, camera_scale=1)


class Green:
    """As stock VACE at its best: it keeps what it is told to, and paints the rest green."""

    inpaints = True

    def __init__(self):
        self.plates = []

    def generate(self, request):
        control = control_for(request)
        self.plates.append(request.plate)
        return Chunk(np.where(control.mask[..., None], np.uint8([0, 255, 0]), control.video))


@pytest.mark.parametrize("pick", ["masks", "click", "box", "one mask", "painted out"])
def test_a_walker_goes_with_its_shadow_however_it_is_picked(clip, pick, tmp_path):
    removed = {
        "masks": lambda: clip.remove(WALKER),
        "click": lambda: clip.remove(frame=6, points=[(67 / 160, 46 / 96)]),
        "box": lambda: clip.remove(frame=6, box=(56 / 160, 26 / 96, 78 / 160, 64 / 96)),
        "one mask": lambda: clip.remove(WALKER[6], frame=6),
        "painted out": lambda: clip.cut_to(6).edit(CLEAN[6]),
    }[pick]()
    removed.save(tmp_path)
    again = World.load(tmp_path).replay(generator := Green())
    frames, gone = np.array(list(again.frames())), WALKER | SHADOW
    assert removed.edits[-1].scope == "removal" and psnr(frames[gone], CLEAN[gone]) > 28 and not generator.plates
    far = np.array([cv2.distanceTransform((~one).view(np.uint8), cv2.DIST_L2, 5) > 12 for one in gone])
    assert np.array_equal(frames[far], FRAMES[far])
    assert (
        str(Tally.of_replay(again.memory.records))
        == "Changed frames 0 to 13. 100% of the fill is real, from other frames."
    )
    assert not removed.undo().edits


def test_the_model_gets_a_window_once_and_what_it_makes_is_remembered(tmp_path):
    still, logo = script("hold 12").starting_at(ROOM.start).fitted(16 / 9), np.zeros((720, 1280), bool)
    (picture,), depth = ROOM.render(still[0], (320, 180))
    write_video(tmp_path / "clip.mov", [cv2.resize(picture, (1280, 720))] * 12, prores=True)
    world = World.from_footage(tmp_path / "clip.mov", [depth[0]] * 12, still, size=(320, 180), camera_scale=1)
    logo[100:160, 1000:1100] = True
    again = world.remove(logo, frame=3).replay(generator := Green(), chunk_frames=5)
    (plate,) = generator.plates
    assert plate.frames.shape[1] == plate.frames.shape[2] and 0.02 < plate.touched.mean() < 0.06
    assert all(frame[30:36, 256:270, 1].min() > 200 > frame[30:36, 256:270, 0].max() for frame in again.frames())
    assert Tally.of_replay(again.memory.records).real_share == 0


@pytest.mark.parametrize(("rows", "modelled"), [(np.s_[40:52], False), (np.s_[10:86], True)], ids=["speck", "wire"])
def test_a_speck_that_no_frame_saw_is_not_worth_the_model_but_a_wire_is(rows, modelled):
    still = script("hold 4").starting_at(ROOM.start).fitted(SIZE[0] / SIZE[1])
    frames, depths = ROOM.render(still, SIZE)
    masks = np.zeros(depths.shape, bool)
    masks[:2, rows, 60:80], masks[2:, rows, 79:100] = True, True
    again = World.from_footage(frames, depths, still, camera_scale=1).remove(masks).replay(generator := Green())
    assert Tally.of_replay(again.memory.records).real_share < 1 and bool(generator.plates) == modelled
    assert modelled or psnr(np.array(list(again.frames()))[masks], frames[masks]) > 28


@pytest.mark.parametrize(
    ("pick", "message"),
    [
        ({}, "in one way"),
        ({"mask": WALKER[:3]}, "3 masks for 14 frames"),
        ({"mask": WALKER[0], "frame": 14}, "no frame 14"),
        ({"mask": WALKER & False}, "empty"),
        ({"points": [(40, 30)]}, "fractions"),
        ({"points": [(0.05, 0.05)], "frame": 6}, "Nothing moves"),
    ],
)
def test_a_bad_pick_says_why(clip, pick, message):
    with pytest.raises(InputError, match=message):
        clip.remove(**pick)


def test_a_real_figure_on_a_real_clip_is_filled_better_than_by_homographies(real_data):
    clip = Composite.of(real_data / "predicted", "tower", count=16)
    frames = list(clip.world().remove(clip.masks).replay(Preview()).frames())
    assert clip.psnr(frames) > clip.psnr(homography_fill(clip.frames, clip.masks)) + 1.5
    assert not clip.changed_far_away(frames)


def test_the_shadow_of_a_slow_walker_goes_although_only_its_edges_seem_to_move():
    path, size, town = script("strafe left 0.3 and turn left 6 for 25 frames"), (400, 224), sample_scene()
    frames, depths = Walking(town).film(path, 0, size)
    clean, _ = town.render(SceneGenerator(town).locate(path), size)
    walker = np.array([grow(mask, 3) for mask in is_walker(frames)])
    shadow = (np.abs(frames.astype(int) - clean).max(axis=3) > 14) & ~walker
    world = World.from_footage(frames, depths, path, camera_scale=1).remove(walker)
    removed = np.array([world.removed(frame) for frame in range(len(world))])
    assert removed[shadow].mean() > 0.97 and (removed & ~walker).sum() < 1.5 * shadow.sum()


def test_sam_follows_a_mask_both_ways(clip, segmenter):
    removed = clip.rewind(3).remove(WALKER[1], frame=1, segmenter=segmenter)
    assert all(removed.removed(n)[WALKER[n]].all() and removed.removed(n).mean() < 0.15 for n in range(3))


def test_a_mask_with_colour_channels_is_one_mask(clip):
    mask = np.zeros((*clip.size[::-1], 3), np.uint8)
    mask[4:14, 4:14] = 255
    assert clip.remove(mask).removed(len(clip) - 1)[4:14, 4:14].all()


def test_a_removal_is_evaluated_as_a_local_edit(clip):
    removed = clip.remove(box=(0.1, 0.1, 0.2, 0.2))
    assert [edit.scope for edit in Footage.from_world(removed).edits] == ["local"]


def test_frames_are_listed_in_words():
    listed = map(frame_ranges, ([], [4], [3, 4, 5, 9, 11, 12]))
    assert list(listed) == ["no frame", "frame 4", "frames 3 to 5, 9 and 11 to 12"]


@pytest.mark.parametrize(("painted", "warned"), [("on the walker", True), ("on the wall", False), ("out", False)])
def test_paint_that_cannot_follow_a_moving_thing_is_pointed_out(clip, caplog, painted, warned):
    picture = CLEAN[6] if painted == "out" else FRAMES[6].copy()
    if painted != "out":
        picture[WALKER[6] if painted == "on the walker" else np.s_[10:30, 110:140]] = (255, 200, 0)
    clip.cut_to(6).edit(picture)
    assert ("will not follow it" in caplog.text) == warned

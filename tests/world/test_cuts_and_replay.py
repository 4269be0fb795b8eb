import numpy as np
import pytest
from support.measures import replay
from support.truth import Footage
from support.worlds import ROOM, Counter, begin, box, filmed, fingerprint, is_magenta, night, painted, script

from permavid import InputError, Preview, World
from permavid.generation.generator import Chunk
from permavid.generation.wan import control_for
from permavid.media.images import write_image
from permavid.scenes.generator import SceneGenerator
from permavid.story import tell


@pytest.fixture(scope="module")
def shot():
    return filmed("turn left 150 for 25 frames")


@pytest.fixture(scope="module")
def marked(shot):
    cut = shot.cut_to(4)
    return cut.edit(painted(cut, box(cut)), box(cut), geometry=False)


class Copying:
    """As stock VACE at its best: it keeps what it is told to, and paints the rest green."""

    def __init__(self):
        self.frames = 0

    def generate(self, request):
        control = control_for(request)
        self.frames += len(request.path)
        return Chunk(np.where(control.mask[..., None], np.uint8([0, 255, 0]), control.video))


def test_a_cut_is_one_frame_of_that_view_as_memory_now_has_it(shot, marked, tmp_path):
    cut = shot.cut_to(4)
    assert len(cut) == 26 and np.array_equal(cut.view, shot.frame(4))
    assert np.array_equal(cut.path.camera_to_world[-1], shot.path.camera_to_world[4])
    assert is_magenta(marked.cut_to(2).view).sum() > 0.8 * box(shot).sum() and not is_magenta(marked.frame(2)).any()
    assert len(control_for(cut.request(script("hold for 5 frames"))).video) == 5
    marked.save(tmp_path)
    assert fingerprint(World.load(tmp_path)) == fingerprint(marked) and len(marked.undo().undo()) == 25
    with pytest.raises(InputError, match="no frame 25"):
        shot.cut_to(25)


@pytest.mark.parametrize("generator", [Preview(), Copying()], ids=["preview", "model"])
def test_a_replay_changes_only_what_the_edit_touched(shot, marked, generator):
    again = marked.replay(generator)
    assert (
        len(again) == 25 and not again.edits and np.array_equal(again.path.camera_to_world, shot.path.camera_to_world)
    )
    assert all(is_magenta(again.frame(frame)).sum() > 0.7 * box(shot).sum() for frame in range(9))
    changed = (np.stack(list(again.frames())) != np.stack(list(shot.frames()))).any(axis=3).mean(axis=(1, 2))
    assert changed.max() < 0.15 and not changed[16:].any() and getattr(generator, "frames", 0) <= 17


def test_a_grade_replays_without_a_generator_and_a_global_edit_films_outwards(shot):
    dusk = shot.edit(night(shot), scope="grade").replay(None)
    assert np.abs(dusk.frame(0) - shot.frame(0) * (0.2, 0.25, 0.45)).mean() < 3
    dark, cut = SceneGenerator(ROOM.relight("night")), shot.cut_to(10)
    true = dark.scene.render(dark.locate(shot.path), shot.size)[0]
    again = cut.edit(true[10], scope="global").replay(dark)
    assert np.abs(np.stack(list(again.frames())).astype(int) - true).mean() < 0.5


def test_a_replay_after_a_global_edit_corrects_drift():
    class Dimming:
        def generate(self, request):
            chunk = dark.generate(request)
            first = request.first_frame.mean() / chunk.frames[0].mean()
            gains = first * np.linspace(1, 0.9, len(chunk.frames))[:, None, None, None]
            return Chunk((chunk.frames * gains).clip(0, 255).astype(np.uint8), chunk.depth)

    shot, dark = filmed("left-41-0.3", size=(64, 40)), SceneGenerator(ROOM.relight("dusk"))
    true = dark.scene.render(dark.locate(shot.path), shot.size)[0]
    again = shot.edit(true[-1], scope="global").replay(Dimming(), chunk_frames=9)
    assert again.frame(0).mean() / true[0].mean() > 0.95


def test_a_global_edit_of_a_cut_to_the_only_frame_replays():
    world = begin().cut_to(0)
    again = world.edit(night(world), scope="global").replay(Preview())
    assert len(again) == 1 and np.abs(again.view.astype(int) - night(world)).mean() < 1


def test_a_replay_keeps_every_shot_and_no_cut_that_only_served_an_edit(marked, tmp_path):
    world = marked.cut_to(20).move(script("left-5-1"), SceneGenerator(ROOM))
    world.replay(Preview()).save(tmp_path)
    again = World.load(tmp_path)
    assert (len(again), again.memory.cuts) == (30, {25}) and is_magenta(again.frame(4)).any()
    assert np.array_equal(again.view, world.view)
    with pytest.raises(InputError, match="nothing to undo"):
        again.undo()


def test_the_backpack_is_gone_from_the_whole_lounge(real_data):
    footage = Footage.recorded(real_data / "rgbd" / "lounge")
    left, unchanged, _ = replay.compare(footage, replay.without_backpack(footage).replay(Preview()))
    assert left < 0.02 and unchanged > 0.98


def test_a_grade_fades_in_and_then_holds(shot, tmp_path):
    hold, scene = script("hold for 9 frames"), SceneGenerator(ROOM)
    fading = shot.edit(night(shot), fade=12)
    assert np.array_equal(fading.view, shot.view) and fading.request(hold).prompt == shot.prompt != fading.prompt
    with pytest.raises(InputError, match="4 more frames"):
        fading.move(hold, scene).edit(night(shot))
    later = fading.move(hold, scene).move(hold, scene).move(hold, Preview())
    later.save(tmp_path)
    levels = np.array([frame.mean() for frame in World.load(tmp_path).frames()])[24:]
    assert np.abs(levels - np.interp(np.arange(25), (0, 12), (shot.view.mean(), night(shot).mean()))).max() < 1.5


def test_a_script_cuts_fades_and_changes_its_prompt_and_resumes(shot, tmp_path):
    write_image(tmp_path / "dusk.png", night(shot.cut_to(3)))
    text = 'prompt: "rain, wind", hold 5, cut to frame 3, edit: dusk.png fade=4, hold 5, prompt: snow'
    *_, end = tell(shot, text, Preview(), folder=tmp_path)
    assert (len(end), end.prompt, end.edits[0].fade) == (34, "snow", 4)
    assert end.memory.records[2].recipe.prompt == "rain, wind"
    again = list(tell(shot, text, Preview(), folder=tmp_path, takes=[end]))
    assert len(again) == 2 and again[-1].memory.records == end.memory.records and again[-1].prompt == "snow"
    with pytest.raises(InputError, match="before a grade has faded in"):
        next(tell(shot, "edit: dusk.png fade=9, hold 5, edit: dusk.png", Preview(), folder=tmp_path))


def test_an_interrupted_replay_generates_no_chunk_twice(tmp_path):
    class Failing(Counter):
        identity, most = "one model", 1

        def generate(self, request):
            if len(self.requests) == self.most:
                raise KeyboardInterrupt
            return super().generate(request)

    world = filmed("left-25-0.5")
    world, generator = world.edit(night(world), scope="global"), Failing()
    with pytest.raises(KeyboardInterrupt):
        world.replay(generator, chunk_frames=9, journal=tmp_path)
    generator.most = None
    resumed = world.replay(generator, chunk_frames=9, journal=tmp_path)
    assert len(generator.requests) == 3
    assert np.array_equal(list(resumed.frames()), list(world.replay(generator, chunk_frames=9).frames()))

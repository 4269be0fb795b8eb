"""`World.replay` with the preview generator, for 481 frames of 832×480 that all show one local edit.

The camera sways in front of a wall of the procedural town, on which the last frame gets a poster. The baseline is the
replay of the same world before that edit, which only reads and writes the frames.
"""

from collections.abc import Iterator
from tempfile import TemporaryDirectory

import numpy as np

from permavid import CameraPath, Preview, World
from permavid.engine.finished_frames import Tally
from permavid.scenes import make_scene
from permavid.scenes.generator import SceneGenerator

from . import Options, Row, timed
from .support.walks import gone_on

SIZE, FRAMES, CHUNK = (832, 480), 481, 48


def measure(options: Options) -> Iterator[Row]:
    sway = CameraPath.from_script(f"strafe right 0.6 and turn left 10 for {CHUNK + 1} frames")
    scene = make_scene(5, "outdoor")
    images, depths = scene.render(SceneGenerator(scene).locate(sway), SIZE)
    with TemporaryDirectory() as scratch:
        world = World.from_footage(images[:1], depths[:1], sway[:1], scratch=scratch)
        for number in range(FRAMES // CHUNK):
            order = np.arange(len(sway))[:: -1 if number % 2 else 1]
            world = gone_on(world, sway[order], images[order], depths[order])
        picture = world.view
        picture[130:250, 340:500] = np.random.default_rng(0).integers(0, 256, (6, 8, 3)).repeat(20, 0).repeat(20, 1)
        edited, replays = world.edit(picture), []
        seconds = timed(lambda: replays.append(edited.replay(Preview())), 1)
        yield Row(
            work=f"Replaying {len(world)} frames of 832×480 after a local edit",
            seconds=seconds,
            baseline="with no edit",
            baseline_seconds=timed(lambda: world.replay(Preview()), 1),
            note=str(Tally.of_replay(replays[0].memory.records)),
        )

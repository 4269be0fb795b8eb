"""A tiny clip of the built-in scene, for the workflows and the player."""

import numpy as np

from permavid.demo import sample_world
from permavid.media.video import write_video
from permavid.scenes import sample_scene
from permavid.scenes.generator import SceneGenerator
from permavid.story import tell

SIZE = (128, 96)


def write_clip(video, depth):
    filmed = next(tell(sample_world(SIZE, None), "right-5-1", SceneGenerator(sample_scene())))
    write_video(video, filmed.frames(), 30)
    np.save(depth, np.stack([filmed.memory.depth(frame) for frame in range(len(filmed))]))

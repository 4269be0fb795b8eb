"""A generator may miss a zoom, as it misses a turn."""

from dataclasses import dataclass

import cv2
import numpy as np
import pytest
from support.flaws import as_predicted
from support.truth import Footage, pose_errors

from permavid import CameraPath, World
from permavid.generation.generator import Chunk
from permavid.scenes import Scene, make_scene
from permavid.scenes.generator import SceneGenerator
from permavid.story import tell

SIZE = (208, 128)


@dataclass
class HalfHearted:
    """Makes a share of each zoom that it is sent on."""

    scene: Scene
    share: float

    def generate(self, request):
        lenses = request.path.intrinsics[0] * (request.path.intrinsics / request.path.intrinsics[0]) ** self.share
        path = CameraPath(request.path.camera_to_world, lenses)
        return Chunk(*self.scene.render(SceneGenerator(self.scene).locate(path), SIZE))


def test_a_missed_zoom_is_stored_as_it_is_and_made_up_later(tmp_path):
    scene = make_scene(1, "room")
    start = World.from_image(*(maps[0] for maps in scene.render(scene.start, SIZE)))
    first, second = tell(start, "zoom in 2 for 9 frames, hold 9", HalfHearted(scene, 0.6), chunk_frames=9)
    zooms = second.path.intrinsics[:, 0] / start.path.intrinsics[0, 0]
    assert zooms[8] == pytest.approx(2**0.6, rel=0.03) and zooms[-1] > 1.1 * zooms[8]
    assert np.abs(second.path.camera_to_world[:, :3, 3]).max() < 0.05
    assert not first.following().faithful and "% of the focal length" in str(first.following())
    second.save(tmp_path)
    assert World.load(tmp_path).asked_path.intrinsics[-1, 0] == pytest.approx(2 * start.path.intrinsics[0, 0])


def zoomed(picture, lens, zoom, interpolation):
    centre = lens[2:] * picture.shape[1::-1] - 0.5
    matrix = np.column_stack([np.eye(2) * zoom, centre * (1 - zoom)])
    return cv2.warpAffine(picture, matrix, picture.shape[1::-1], flags=interpolation)


def zoom_errors(footage, first, share, predicted, frames=9, zoom=1.5):
    """The share by which the last focal length is off, and the metres by which the last pose is."""
    some, rng = slice(first, first + frames), np.random.default_rng(0)
    true, made = footage.path[some], np.geomspace(1, zoom**share, frames)
    lens = true.intrinsics[0]
    depths = [as_predicted(depth, rng) if predicted else depth for depth in footage.depths[some]]
    images = np.stack(
        [zoomed(one, lens, by, cv2.INTER_CUBIC) for one, by in zip(footage.images[some], made, strict=True)]
    )
    depths = np.stack([zoomed(one, lens, by, cv2.INTER_NEAREST) for one, by in zip(depths, made, strict=True)])
    asked = CameraPath(true.camera_to_world, lens * zoom ** np.outer(np.linspace(0, 1, frames), (1, 1, 0, 0)))
    world = World.from_footage(images[:1], depths[:1], true[:1]).remember(
        asked, Chunk(images, depths), match_colour=False
    )
    metres = pose_errors(world.path.camera_to_world[-1], true.camera_to_world[-1])[1]
    return abs(world.path.intrinsics[-1, 0] / (lens[0] * made[-1]) - 1), metres


@pytest.mark.parametrize("share", [0, 1])
def test_a_zoom_is_told_from_a_walk_in_real_footage(real_data, share):
    focal, metres = zoom_errors(Footage.recorded(real_data / "rgbd" / "lounge-walk"), 20, share, predicted=True)
    assert focal < 0.06 and metres < 0.15

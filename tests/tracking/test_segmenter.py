"""DETR and SAM 2.1 tiny, on their real weights."""

import numpy as np
from skimage import data

from permavid import World
from permavid.media.video import read_frames
from permavid.tracking.segmenter import Sam


def test_the_person_in_a_start_picture_is_free_to_move(segmenter):
    moving = World.from_image(data.astronaut(), segmenter=segmenter).moving(0)
    face, suit, flag = moving[80:160, 190:260], moving[300:400, 120:220], moving[10:150, 10:70]
    assert face.all() and suit.mean() > 0.95 and not flag.any()


def test_a_click_on_a_car_takes_all_of_it_and_none_of_the_truck_beside_it(real_data, segmenter):
    frame = list(read_frames(real_data / "predicted" / "highway" / "video.mp4"))[20]
    size = np.array(frame.shape[1::-1])
    taken = segmenter.outline(frame, np.array([[0.3, 0.76]]) * size).any(axis=0)
    rows, columns = np.nonzero(taken)
    corners = np.array([[columns.min(), rows.min()], [columns.max(), rows.max()]]) / size
    np.testing.assert_allclose(corners, [[0.25, 0.72], [0.355, 0.885]], atol=0.02)


def test_nothing_loads_until_it_is_needed():
    assert Sam("nobody/nothing").identity[0] == "nobody/nothing"
    assert not World.from_image(np.zeros((32, 32, 3), np.uint8)).moving(0).any()

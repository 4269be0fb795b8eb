import cv2
import numpy as np
import pytest
from support.synthetic_edits import distort, recolour

from permavid import InputError
from permavid.edits.analysis import analyse_edit
from permavid.edits.grade import Grade
from permavid.scenes import make_scene

LOOKS = {
    "dusk": lambda image: recolour(image, (0.9, 0.6, 0.45), 1.3),
    "almost black": lambda image: recolour(image, (0.08, 0.1, 0.16), 1.4),
    "bright": lambda image: recolour(image, 1.2, 0.7),
    "gray": lambda image: recolour(image, saturation=0),
    "sepia": lambda image: cv2.transform(image, np.array([[0.39, 0.77, 0.19], [0.35, 0.69, 0.17], [0.27, 0.53, 0.13]])),
    "contrast": lambda image: np.uint8(127.5 - 127.5 * np.cos(image / 255 * np.pi)),
    "faded": lambda image: np.uint8(image * 0.6 + (80, 85, 90)),
}


@pytest.fixture(scope="module")
def elsewhere():
    scene = make_scene(5, "room")
    return scene.render(scene.view(0, 0, 40, 0), (160, 96))[0][0]


@pytest.mark.parametrize("look", LOOKS)
def test_a_grade_carries_over_to_colours_of_another_place(day, elsewhere, look):
    grade = analyse_edit(day, LOOKS[look](day), scope="grade").grade
    assert cv2.absdiff(grade.apply(day), LOOKS[look](day)).mean() < 1.5
    assert cv2.absdiff(grade.apply(elsewhere), LOOKS[look](elsewhere)).mean() < 3


@pytest.mark.parametrize("seed", range(3))
def test_an_editors_distortions_are_no_reason_to_refuse(day, seed):
    dusk = LOOKS["dusk"](day)
    found = analyse_edit(day, distort(np.random.default_rng(seed), dusk), scope="grade")
    assert (found.scope, found.geometry, found.mask.all()) == ("grade", False, True)
    assert cv2.absdiff(found.grade.apply(day), dusk).mean() < 5


def test_lights_that_come_on_at_night_leave_the_grade_alone(day):
    night = recolour(day, (0.15, 0.2, 0.35), 1.2)
    lit = np.uint8(night * np.linspace(0.85, 1.15, len(day))[:, None, None])
    lit[30:70, 200:260] = recolour(day[30:70, 200:260], (1, 0.8, 0.4))
    assert cv2.absdiff(analyse_edit(day, lit, scope="grade").grade.apply(day), night).mean() < 3


def test_each_refusal_gives_its_reason(day, bench, films):
    reasons = {
        r'only \d.*% of the picture changed. Use the scope "local"': bench,
        "the same shapes and textures": day[:, ::-1],
        "from place to place": films["dusk"][0],
        "also added or removed": LOOKS["dusk"](bench),
    }
    for reason, edited in reasons.items():
        with pytest.raises(InputError, match=f"not a grade: .*{reason}"):
            analyse_edit(day, edited, scope="grade")


def test_a_stored_grade_is_checked():
    with pytest.raises(InputError, match="matrix must be 3×4"):
        Grade(np.full((3, 4), np.nan), np.zeros((256, 3)))

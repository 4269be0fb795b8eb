import cv2
import numpy as np
import pytest
from PIL import Image, ImageFilter
from support.synthetic_edits import KINDS, distort, make_case, recolour

from permavid import InputError
from permavid.edits.analysis import analyse_edit
from permavid.edits.registration import register
from permavid.limits import SCOPES
from permavid.media.filters import grow
from permavid.media.images import resize
from permavid.media.video import read_frames
from permavid.scenes import make_scene
from permavid.scenes.edits import local_edit

SMALL_SIZES = ((320, 192), (224, 128))


def as_an_editor_returns(image, seed=0):
    return distort(np.random.default_rng(seed), image)


def difference(first, second):
    return cv2.absdiff(first, second).max(axis=2)


def assert_understood(case):
    found = analyse_edit(case.before, case.edited, depth=case.depth)
    assert found.scope == case.scope
    if case.scope == "local":
        assert found.mask[case.region].mean() >= 0.95
        assert case.kind == "large" or found.mask.mean() < 0.08


@pytest.mark.parametrize("seed", range(len(KINDS)), ids=KINDS)
def test_each_kind_of_edit(seed):
    assert_understood(make_case(seed, sizes=SMALL_SIZES))


@pytest.mark.parametrize("kind", ["paste", "erase", "stain", "evening", "subtle", "nothing"])
def test_edits_of_real_footage(real_data, kind):
    for seed in (2, 3):
        assert_understood(make_case(seed, real_data / "rgbd" / "lounge", [(320, 240)], kind))


@pytest.mark.parametrize("gain", [1, 0.08])
def test_a_shift_and_zoom_are_undone_by_day_and_by_night(day, gain):
    lit = recolour(day, gain)
    matrix = np.array([[1.02, 0, -5], [0, 1.02, 2.5]])
    moved = cv2.warpAffine(lit, matrix, day.shape[1::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    after = register(day, moved)
    assert difference(lit, after.image)[after.valid].mean() < 0.25 * difference(lit, moved).mean()


def test_an_unrelated_picture_is_not_bent_to_fit(day):
    other = np.ascontiguousarray(day[::-1, ::-1])
    found = analyse_edit(day, other)
    assert found.scope == "global"
    np.testing.assert_array_equal(found.image, other)


@pytest.mark.parametrize(
    "reshape",
    [
        lambda image: resize(image, (1024, 608)),
        lambda image: resize(image, (512, 512)),
        lambda image: resize(image[:, 32:-32], (512, 384)),
        lambda image: np.pad(image, ((64, 64), (0, 0), (0, 0))),
    ],
    ids=["larger", "stretched", "cropped", "padded"],
)
def test_other_sizes(day, bench, reshape):
    found = analyse_edit(day, reshape(bench))
    assert found.scope == "local"
    assert found.mask[difference(day, bench) > 8].mean() > 0.95
    assert difference(found.image, bench).mean() < 1.5


def test_sides_cropped_from_a_global_edit_are_the_old_ones_in_the_new_light(day):
    dusk = recolour(day, (0.8, 0.5, 0.4))
    found = analyse_edit(day, dusk[:, 64:-64])
    assert (found.scope, found.grade) == ("global", None)
    assert difference(found.image, dusk)[:, :60].mean() < 3


def test_a_local_edit_keeps_every_other_pixel_and_loses_the_editors_tint(day, bench):
    found = analyse_edit(day, recolour(bench, (1.04, 1, 0.96)))
    outside = ~grow(found.mask, 3)
    np.testing.assert_array_equal(found.image[outside], day[outside])
    assert difference(found.image, bench)[found.mask].mean() < 1.5


def test_an_edit_on_its_side_is_refused(day, bench):
    with pytest.raises(InputError, match="192×320 but the image is 320×192. Rotate"):
        analyse_edit(day, np.rot90(bench))


def test_an_edit_that_changes_nothing_says_so(day):
    for edited in (day, *(as_an_editor_returns(day, seed) for seed in range(5))):
        for scope in ("auto", "local"):
            found = analyse_edit(day, edited, scope=scope)
            assert (found.scope, found.mask.any()) == ("none", False)
            np.testing.assert_array_equal(found.image, day)


def test_the_user_overrules_scope_and_region(day, bench):
    assert analyse_edit(day, bench, scope="global").mask.all()
    assert analyse_edit(day, recolour(day, 0.5), scope="local").scope == "local"
    mask = np.zeros((96, 160))
    mask[:48] = 0.6
    found = analyse_edit(day, recolour(day, 0.5), mask=mask)
    assert (found.scope, found.mask[:96].all(), found.mask[96:].any()) == ("local", True, False)
    assert difference(found.image, recolour(day, 0.5))[:96].max() == 0
    assert analyse_edit(day, bench, mask=np.ones((9, 15))).scope == "global"


@pytest.mark.parametrize(
    ("options", "message"), [({"scope": "all"}, "not 'all'"), ({"mask": np.zeros((9, 15))}, "empty")]
)
def test_bad_options(day, options, message):
    with pytest.raises(InputError, match=message):
        analyse_edit(day, day, **options)


@pytest.mark.parametrize("adding", [True, False])
def test_depth_is_guessed_for_an_object_that_comes_or_goes(films, adding):
    (before, old), (after, new) = (films[name] for name in ("day", "bench")[:: 1 if adding else -1])
    found = analyse_edit(before, as_an_editor_returns(after), depth=old)
    moved = np.abs(new / old - 1) > 0.05
    assert found.geometry
    assert np.median(np.abs(found.depth / new - 1)[moved]) < 0.5 * np.median(np.abs(old / new - 1)[moved])
    np.testing.assert_array_equal(found.depth[~found.mask], old[~found.mask])


def test_paint_leaves_geometry(films):
    before, depth = films["day"]
    painted = before.copy()
    painted[150:180, 40:90] = recolour(before[150:180, 40:90], (1, 0.5, 0.5))
    found = analyse_edit(before, as_an_editor_returns(painted), depth=depth)
    assert (found.scope, found.geometry) == ("local", False)
    np.testing.assert_array_equal(found.depth, depth)


def test_a_darkened_stroke_is_no_shadow_of_a_new_thing(real_data):
    (before,) = read_frames(real_data / "predicted" / "tower" / "video.mp4", [20])
    corners = np.array([(240, 290), (280, 350), (320, 290)])
    stroke = cv2.polylines(np.zeros(before.shape[:2], np.uint8), [corners], False, 1, 20) > 0
    darkened = np.where(stroke[..., None], recolour(before, 0.6), before)
    assert not analyse_edit(before, darkened, mask=grow(stroke, 4)).geometry


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(8, 8), (16, 16), (32, 24), (16, 400)])
def test_tiny_and_featureless_pictures(shape):
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    black, white, dot = np.zeros_like(noise), np.full_like(noise, 255), np.zeros_like(noise)
    dot[2:5, 2:5] = 255
    for before, edited in ((black, white), (noise, black), (black, dot), (white, noise), (noise, noise[:1, :1])):
        for scope in SCOPES:
            try:
                found = analyse_edit(before, edited, depth=np.ones(shape), scope=scope)
            except InputError:
                assert scope == "grade"
            else:
                assert (found.image.shape, found.mask.shape, found.mask.any()) == (before.shape, shape, True)


def test_a_black_border_and_its_halo_are_no_edit(day):
    shifted = Image.fromarray(day).rotate(0, translate=(4, 3))
    assert analyse_edit(day, shifted.filter(ImageFilter.UnsharpMask(2, 150))).scope == "none"


@pytest.mark.parametrize("seed", [2, 5, 7])
def test_a_plain_picture_that_lines_up_is_not_moved(seed):
    scene = make_scene(seed, "outdoor", "simple")
    edited = local_edit(scene, scene.start, seed).scene
    assert not register(*(one.render(scene.start, (256, 128))[0][0] for one in (scene, edited))).moved


def test_a_new_object_on_a_plain_background_keeps_its_contrast():
    rng = np.random.default_rng(0)
    before = rng.normal(150, 0.7, (240, 320, 3)).astype(np.uint8)
    edited = before + 1
    edited[80:160, 120:200] = cv2.resize(rng.integers(20, 230, (10, 10, 3), np.uint8), (80, 80))
    assert np.abs(analyse_edit(before, edited).image[90:150, 130:190].astype(int) - edited[90:150, 130:190]).max() <= 3


@pytest.mark.parametrize("zoom", [0.87, 1.06, 1.2])
def test_a_reframed_local_edit_stays_local(zoom):
    case = make_case(3, None, [(416, 240)], "paste")
    reframed = cv2.warpAffine(
        case.clean, cv2.getRotationMatrix2D((190, 130), 0, zoom), (416, 240), borderMode=cv2.BORDER_REFLECT
    )
    analysis = analyse_edit(case.before, reframed)
    assert analysis.scope == "local" and analysis.mask.mean() < 0.08


def test_a_removal_of_half_the_picture_is_local():
    after = make_case(3, None, [(416, 240)], "nothing").before
    before = after.copy()
    before[40:220, 60:340] = cv2.resize(np.random.default_rng(0).integers(0, 255, (6, 9, 3), np.uint8), (280, 180))
    analysis = analyse_edit(before, after)
    assert analysis.scope == "local" and analysis.geometry


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_a_dissolve_from_day_to_night_is_a_grade(share):
    scene = make_scene(8, "outdoor")
    day, night = (one.render(scene.start, (416, 240))[0][0] for one in (scene, scene.relight("night")))
    assert analyse_edit(day, cv2.addWeighted(night, share, day, 1 - share, 0), scope="grade").scope == "grade"


@pytest.mark.parametrize("size", [(64, 32), (256, 144)])
def test_new_hues_are_not_taken_for_a_shift(size):
    for seed in range(12):
        scene = make_scene(seed, "room", "simple")
        (before,), _ = scene.render(scene.start, size)
        swapped = np.ascontiguousarray(before[..., [1, 2, 0]])
        assert np.abs(register(before, swapped).image.astype(int) - swapped).mean() < 1.5

import numpy as np
import pytest
from PIL import Image

from permavid.errors import InputError
from permavid.story.painting import read_painting
from permavid.studio.painting import painted, with_poster

VIEW = np.random.default_rng(0).integers(0, 255, (16, 24, 3), np.uint8)


def saved(file, rgb, alpha):
    Image.fromarray(np.dstack([rgb, alpha]).astype(np.uint8)).save(file)
    return file


@pytest.mark.parametrize("blank", [0, 255])
def test_a_layer_is_laid_over_the_view(tmp_path, blank):
    layer, alpha, expected = np.full_like(VIEW, blank), np.zeros((16, 24)), VIEW.copy()
    layer[4:8, 4:8], alpha[4:8, 4:8], expected[4:8, 4:8] = (9, 99, 199), 255, (9, 99, 199)
    image, mask = read_painting(saved(tmp_path / "layer.png", layer, alpha), VIEW)
    assert (image == expected).all() and mask is None


@pytest.mark.parametrize(("name", "paint"), [("renamed.png", (200, 0, 0)), ("clipspace-painted-masked-7.png", 0)])
def test_what_is_painted_under_a_mask_stays(tmp_path, name, paint):
    picture, alpha = VIEW.copy(), np.full((16, 24), 255)
    picture[4:8, 4:8], alpha[4:8, 4:8] = paint, 0
    image, mask = read_painting(saved(tmp_path / name, picture, alpha), VIEW)
    assert (image == picture).all() and (mask == (alpha == 0)).all()


def test_strokes_become_a_mask_and_mistyped_ones_are_refused():
    mask = painted("[[0.1, [[0.2, 0.5], [0.6, 0.5]]], [0.1, [[0.9, 0.1]]]]", (100, 50))
    assert mask[22:29, 20:61].all() and mask[5, 90] and not mask[35:].any() and painted(" ", (100, 50)) is None
    with pytest.raises(InputError, match="strokes"):
        painted("[[0.1, [[200, 300]]]]", (100, 50))


def test_a_poster_is_upright_between_four_dots_and_needs_four():
    poster, dots = np.zeros((8, 8, 3), np.uint8), np.zeros((16, 24), bool)
    poster[:4, :4], dots[[2, 3, 12, 13], [4, 18, 18, 4]] = 255, True
    laid, covered = with_poster(VIEW, poster, dots)
    assert (laid[4, 6] == 255).all() and (laid[10, 16] == 0).all() and (laid[~covered] == VIEW[~covered]).all()
    with pytest.raises(InputError, match="four corners"):
        with_poster(VIEW, poster, dots & (np.arange(24) < 10))

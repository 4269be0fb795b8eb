"""HDR, HEIC and very large photos."""

import sys

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageCms
from skimage.color import rgb2lab
from support.clips import write_hdr
from support.depth_files import room

from permavid import InputError, World
from permavid.camera.lens import exif_field_of_view
from permavid.media import photos
from permavid.media.images import as_image, read_image, resize
from permavid.media.photos import open_photo
from permavid.media.text import as_cell, read_rows
from permavid.media.video import read_frames

VIEW, DEPTH = room()


def delta_e(one, other):
    return np.linalg.norm(rgb2lab(one) - rgb2lab(other), axis=2).mean()


@pytest.mark.parametrize("transfer", ["hlg", "pq"])
def test_hdr_keeps_its_colours_and_its_highlights(tmp_path, transfer):
    light = (VIEW / 255) ** 2.4
    light[:16] = np.repeat([1, 1.5, 2.5, 4], 40)[:, None]
    (frame,) = read_frames(write_hdr(tmp_path / "a.mov", light, transfer))
    assert delta_e(frame[24:], VIEW[24:]) < 4
    sky = frame[4, 20::40, 1].astype(int)
    assert sky[0] > 220 and (np.diff(sky) > 0).all()


def test_heic_is_upright_and_keeps_its_lens(tmp_path, monkeypatch):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 50
    pillow_heif.register_heif_opener()
    Image.fromarray(np.rot90(VIEW)).save(file := tmp_path / "IMG_1.HEIC", exif=exif.tobytes(), quality=95)
    assert delta_e(read_image(file), VIEW) < 4
    assert exif_field_of_view(open_photo(file), VIEW) == pytest.approx(38.2, abs=0.1)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match="pip install pillow-heif"):
        read_image(file)


@pytest.mark.parametrize(
    ("mode", "name"),
    [*((mode, "a.png") for mode in ("RGBA", "P", "L", "I;16", "1")), ("RGB", "a.jpg"), ("RGB", "a.webp")],
)
def test_a_huge_photo_is_scaled_down_with_its_turn_and_its_lens(tmp_path, monkeypatch, mode, name):
    exif, names = Image.Exif(), ExifTags.Base
    exif[names.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.Exif).update({names.FocalLength: 35.0, names.FocalPlaneXResolution: 120.0})
    photo = Image.fromarray(VIEW[..., 0] * np.uint16(257)) if mode == "I;16" else Image.fromarray(VIEW).convert(mode)
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    photo.save(file := tmp_path / name, quality=100, exif=exif, icc_profile=profile)
    whole, angle = read_image(file), exif_field_of_view(open_photo(file), read_image(file))
    monkeypatch.setattr(photos, "_HUGE", 1000)
    small = as_image(photo := open_photo(file, 70))
    assert small.shape == (80, 60, 3) and np.abs(small - resize(whole, (60, 80)).astype(int)).mean() < 2
    assert exif_field_of_view(photo, small) == pytest.approx(angle)


def test_a_portrait_and_its_depth_fit_any_size():
    image, depth = np.rot90(VIEW), np.rot90(DEPTH)
    assert World.from_image(image, depth, size=(64, 32)).memory.depth(0).shape == (32, 64)
    with pytest.raises(InputError, match="is 160×120 but the image is 120×160"):
        World.from_image(image, DEPTH, size=(64, 32))


@pytest.mark.parametrize("text", ["=1+1", "-a room", "@home", "'=quoted", "'tis a room", "a room"])
def test_a_caption_stays_text_in_a_table(tmp_path, text):
    (tmp_path / "a.csv").write_text(f"text\n{as_cell(text)}\n")
    assert as_cell(text)[0] not in "=+-@" and read_rows(tmp_path / "a.csv", {"text"})[2]["text"] == text

import sys

import numpy as np
import pytest
from PIL import Image

from capcheck.core.errors import BadImage, CapcheckError
from capcheck.core.text import digest
from capcheck.datasets.images import decode_image, picture_of
from tests.datasets.layouts import dicom, dicom_reports, encoded, pixels, png, read

GREY = np.arange(256, dtype=np.uint8).reshape(16, 16)


def shown(data):
    return np.asarray(decode_image(data))


def test_exif_rotation():
    exif = Image.Exif()
    exif[0x0112] = 6
    for kind, settings in (("PNG", {}), ("TIFF", {}), ("WEBP", {"lossless": True})):
        data = encoded(Image.fromarray(pixels(0)), kind, exif=exif, **settings)
        assert (shown(data) == np.rot90(pixels(0), -1)).all()


def test_alpha_is_laid_on_white():
    palette = Image.new("P", (2, 2), 0)
    palette.putpalette([0, 0, 0])
    assert (shown(encoded(palette, transparency=0)) == 255).all()
    assert (shown(encoded(Image.new("LA", (2, 2), (0, 0)))) == 255).all()
    assert shown(encoded(Image.new("RGBA", (2, 2), (255, 0, 0, 128))))[0, 0].tolist() == [
        255,
        127,
        127,
    ]


def test_cmyk_and_the_first_frame_of_an_animation():
    red, blue = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    for data in (
        encoded(red.convert("CMYK"), "JPEG"),
        encoded(red, "GIF", save_all=True, append_images=[blue]),
    ):
        assert np.abs(shown(data) - np.array([255, 0, 0])).max() <= 2


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (GREY, "PNG"),
        (GREY.astype(np.uint16) * 257, "PNG"),
        (GREY.astype(">u2") * np.array(257, ">u2"), "TIFF"),
        ((GREY / 255 * 4095).round().astype(np.uint16), "PNG"),
        (GREY.astype(np.float32) / 255, "TIFF"),
    ],
)
def test_deep_images_are_scaled_to_eight_bits(values, kind):
    assert (shown(encoded(Image.fromarray(values), kind)) == GREY[..., None]).all()


def test_dicom_is_rescaled_then_windowed_then_inverted():
    stored = np.array([[0, 450, 500, 550, 4000]], np.uint16)
    tags = {
        "RescaleSlope": 2,
        "RescaleIntercept": -1000,
        "WindowCenter": [0.5, 9],
        "WindowWidth": [511, 9],
    }
    upright = shown(dicom(stored, bits=12, **tags))[0, :, 0].tolist()
    inverted = shown(dicom(stored, "MONOCHROME1", 12, **tags))[0, :, 0].tolist()
    assert upright == pytest.approx([0, 77.5, 127.5, 177.5, 255], abs=0.5)
    assert inverted == pytest.approx([255, 177.5, 127.5, 77.5, 0], abs=0.5)


@pytest.mark.parametrize("scope", ["Shared", "PerFrame"])
def test_enhanced_dicom_is_windowed_by_its_functional_groups(scope):
    import pydicom

    def item(**tags):
        (found := pydicom.Dataset()).update(tags)
        return [found]

    def groups(centre):
        return item(
            PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=-1024),
            FrameVOILUTSequence=item(WindowCenter=centre, WindowWidth=400),
        )

    tags = {"SharedFunctionalGroupsSequence": groups(900)}
    tags[f"{scope}FunctionalGroupsSequence"] = groups(40) + groups(700) * (scope == "PerFrame")
    frame = np.array([[-1000, -160, 40, 239, 2000]]) + 1024
    data = dicom(np.stack([frame, frame]).astype(np.uint16), **tags)
    assert shown(data)[0, :, 0].tolist() == pytest.approx([0, 0, 128, 255, 255], abs=1)


def test_dicom_without_a_window_shows_the_first_frame_over_its_range():
    frames = np.stack([GREY.astype(np.int16) * 4 - 300, np.zeros((16, 16), np.int16)])
    assert (shown(dicom(frames)) == GREY[..., None]).all()


def test_dicom_without_the_extra_gives_the_install_command(tmp_path, monkeypatch):
    table = dicom_reports(tmp_path)
    monkeypatch.setitem(sys.modules, "pydicom", None)
    with pytest.raises(CapcheckError, match=r"pip install 'capcheck\[dicom\]'"):
        read(table)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty image"),
        (b"<html>Not found</html>", "unreadable image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "unreadable image"),
        (png(0)[:150], "truncated image"),
        (encoded(Image.fromarray(pixels(0)), "JPEG")[:-30], "truncated image"),
        (b"P5 10000 10000 255 ", "oversized image"),
        (b"P5 90000 90000 255 ", "oversized image"),
        (b"P5 1 60000 255 ", "image too narrow"),
        (dicom(GREY, Rows=60000, Columns=60000), "oversized image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_images_give_their_cause(data, cause):
    with pytest.raises(BadImage, match=f"^{cause}"):
        decode_image(data)


def test_a_picture_is_named_by_its_bytes_and_may_be_decoded_smaller():
    data = encoded(Image.new("RGB", (1600, 1100)), "JPEG")
    assert picture_of(data).key == digest(data)
    assert picture_of(data).load().size == (800, 550)
    assert decode_image(data).size == (1600, 1100)

"""Decode an image by its content, as a viewer shows it."""

import io
import threading
import warnings
from contextlib import suppress
from functools import cache, partial

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from capcheck.core.errors import BadImage
from capcheck.core.text import digest
from capcheck.core.types import Picture
from capcheck.datasets import dicom
from capcheck.datasets.limits import MAX_ASPECT_RATIO, MAX_IMAGE_BYTES, MAX_PIXELS

# The largest input among the default models.
MODEL_SIDE = 512
# Pillow reads more, but some of the rest start other programs (EPS) or match almost any bytes.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "JPEG2000", "PPM")
# Scanners store 10 or 12 bits in 16-bit files, which would look black on the full scale.
BIT_DEPTHS = (8, 10, 12, 16)

_warning_filters = threading.Lock()


def picture_of(data: bytes) -> Picture:
    return Picture(digest(data), partial(decode_image, data, MODEL_SIDE), _is_turned(data))


def decode_image(data: bytes, min_side: int | None = None) -> Image.Image:
    """The image in RGB. A JPEG may come smaller, with a shorter side of at least `min_side`."""
    if not data:
        raise BadImage("empty image")
    check_bytes(len(data))
    try:
        if dicom.is_dicom(data):
            return Image.fromarray(dicom.render(data, _check_shape)).convert("RGB")
        image = _open(data)
        _check_shape(*image.size)
        if min_side:
            image.draft(None, (min_side, min_side))
        return as_shown(image)
    except BadImage:
        raise
    except UnidentifiedImageError:
        raise BadImage("unreadable image: not in a known image format") from None
    except Image.DecompressionBombError:
        raise BadImage(f"oversized image: more than {MAX_PIXELS:,} pixels") from None
    except Exception as error:  # Decoders raise every kind of error on damaged files.
        cause = "truncated image" if "truncated" in str(error).lower() else "unreadable image"
        raise BadImage(f"{cause}: {' '.join(str(error).split())}") from error


def has_image_header(data: bytes) -> bool:
    try:
        return dicom.is_dicom(data) or bool(_open(data))
    except Image.DecompressionBombError:
        return True
    except Exception:
        return False


def check_bytes(size: int) -> None:
    if size > MAX_IMAGE_BYTES:
        raise BadImage(f"oversized image: {size:,} bytes, over the limit of {MAX_IMAGE_BYTES:,}")


def as_shown(image: Image.Image) -> Image.Image:
    """An upright 8-bit RGB copy on a white ground, without metadata."""
    _check_shape(*image.size)
    image.load()
    with suppress(Exception):  # A viewer shows the pixels even if the EXIF block is damaged.
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(to_eight_bits(np.asarray(image)))
    elif image.mode == "CMYK" and image.info.get("icc_profile"):
        image = _through_profile(image)
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode != "RGB":
        image = image.convert("RGB")
    image.info = {}
    return image


def to_eight_bits(pixels: np.ndarray) -> np.ndarray:
    """Scale from the range that the values were evidently meant to have."""
    if pixels.dtype == np.uint8:
        return pixels
    values = np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    scales = [1] * (pixels.dtype.kind in "fb") + [2**bits - 1 for bits in BIT_DEPTHS]
    if low >= 0 and high <= scales[-1]:
        low, high = 0, next(scale for scale in scales if high <= scale)
    values -= low
    values *= 255 / ((high - low) or 1)
    return values.round(out=values).astype(np.uint8)


@cache
def _formats() -> list[str]:
    Image.init()
    return [name for name in FORMATS if name in Image.OPEN]


def _open(data: bytes) -> Image.Image:
    # Pillow warns of sizes that are refused just after, and of metadata that is never used.
    with _warning_filters, warnings.catch_warnings(action="ignore"):
        return Image.open(io.BytesIO(data), formats=_formats())


def _is_turned(data: bytes) -> bool:
    """Whether an EXIF tag turns the image. Training code that ignores the tag sees another one."""
    with suppress(Exception):
        image = _open(data)
        if image.format != "PNG" or "exif" in image.info:  # To look further would decode it.
            return image.getexif().get(ExifTags.Base.Orientation) in range(2, 9)
    return False


def _check_shape(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise BadImage(f"oversized image: {width} x {height}, more than {MAX_PIXELS:,} pixels")
    if not width or not height:
        raise BadImage("empty image")
    if max(width, height) > MAX_ASPECT_RATIO * min(width, height):
        raise BadImage(f"image too narrow: {width} x {height}, beyond {MAX_ASPECT_RATIO} to 1")


def _through_profile(image: Image.Image) -> Image.Image:
    """Print colours are far off without their profile."""
    from PIL import ImageCms

    with suppress(ImageCms.PyCMSError):
        profile, screen = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(image, profile, screen, outputMode="RGB") or image
    return image

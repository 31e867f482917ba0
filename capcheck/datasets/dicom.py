"""DICOM pixels as a radiologist's viewer shows them: rescale, then window, then invert."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np

from capcheck.core.errors import BadImage

# Old files have no preamble, and begin with an element of group 0002 or 0008.
_BARE_STARTS = (b"\x02\x00\x00\x00", b"\x08\x00\x00\x00", b"\x08\x00\x05\x00", b"\x08\x00\x08\x00")


def is_dicom(data: bytes) -> bool:
    return data[128:132] == b"DICM" or data.startswith(_BARE_STARTS)


def render(data: bytes, check_shape: Callable[[int, int], None]) -> np.ndarray:
    """The first frame in 8 bits, grey or RGB."""
    try:
        import pydicom
        from pydicom import pixels
    except ImportError:
        raise BadImage("DICOM support is not installed: pip install 'capcheck[dicom]'") from None

    file = pydicom.dcmread(io.BytesIO(data), force=True)
    if "Rows" not in file:
        raise BadImage("unreadable image: the DICOM file holds no pixels")
    check_shape(file.Columns, file.Rows)
    if "TransferSyntaxUID" not in file.file_meta:
        file.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    frame = pixels.pixel_array(file, index=0)
    _lift_functional_groups(file)
    if file.PhotometricInterpretation == "PALETTE COLOR":
        frame = pixels.apply_color_lut(frame, file)[..., :3]
        shown = frame / np.iinfo(frame.dtype).max
    elif frame.ndim == 3:
        shown = frame / (2**file.BitsStored - 1)
    else:
        shown = _windowed(pixels.apply_modality_lut(frame, file), file)
        if file.PhotometricInterpretation == "MONOCHROME1":
            shown = 1 - shown
    return (np.clip(shown, 0, 1) * 255).round().astype(np.uint8)


def _lift_functional_groups(file: Any) -> None:
    """Enhanced CT and MR give the rescale and the window for all frames, or for each."""
    for scope in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for groups in (file.get(scope) or [])[:1]:
            for name in ("PixelValueTransformationSequence", "FrameVOILUTSequence"):
                for tags in (groups.get(name) or [])[:1]:
                    file.update(tags)


def _windowed(values: np.ndarray, file: Any) -> np.ndarray:
    """Brightness, with black at 0 and white at 1."""
    from pydicom.pixels import apply_voi

    centre, width = (_first(file.get(name)) for name in ("WindowCenter", "WindowWidth"))
    if centre is not None and width:
        offsets = values.astype(np.float32) - centre
        function = file.get("VOILUTFunction")
        if function == "SIGMOID":
            return (1 + np.tanh(2 * offsets / width)) / 2
        if function == "LINEAR_EXACT" or width <= 1:
            return offsets / width + 0.5
        return (offsets + 0.5) / (width - 1) + 0.5
    if file.get("VOILUTSequence"):
        bits = file.VOILUTSequence[0].LUTDescriptor[2]
        return apply_voi(values.astype(np.int32), file) / (2**bits - 1)
    if values.dtype == np.uint8:
        return values / 255
    low, high = float(values.min()), float(values.max())
    return (values.astype(np.float32) - low) / ((high - low) or 1)


def _first(value: Any) -> float | None:
    """A file may offer several windows, of which viewers open the first."""
    return None if value in (None, "") else float(np.ravel(value)[0])

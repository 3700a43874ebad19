"""DICOM's greyscale pipeline (PS3.3 C.11): modality, then values of interest, then presentation."""

from typing import Any

import numpy as np
import pydicom
from pydicom.multival import MultiValue
from pydicom.pixels import apply_modality_lut, apply_voi
from scipy.special import expit

from .dicom_tags import for_frame
from .pixels import Scale, Unscaled, finished, window


def display(
    values: np.ndarray, tags: pydicom.Dataset, page: int, scale: Scale = window
) -> np.ndarray | Unscaled:
    """One frame's stored values in 8 bits, as a viewer shows them."""
    modality = for_frame(tags, page, 'PixelValueTransformationSequence')
    voi = for_frame(tags, page, 'FrameVOILUTSequence')
    # INVERSE on a MONOCHROME1 image only states the same inversion again.
    inverted = 'MONOCHROME1' in tags.PhotometricInterpretation
    inverted |= tags.get('PresentationLUTShape') == 'INVERSE'
    padding = _padding(values, tags)
    centre, width = (_first(voi.get(key)) for key in ('WindowCenter', 'WindowWidth'))
    if centre is not None and width:
        function = voi.get('VOILUTFunction')
        shown = _windowed(apply_modality_lut(values, modality), centre, width, function, scale)
    elif voi.get('VOILUTSequence'):
        whole = np.rint(apply_modality_lut(values, modality)).astype(np.int64)
        shown = scale(apply_voi(whole, voi), 0, 2 ** voi.VOILUTSequence[0].LUTDescriptor[2] - 1)
    elif values.dtype.kind == 'u' and tags.BitsStored < 16:
        # Many writers declare 16 bits whatever the sensor gave, so only fewer are believed.
        shown = scale(values, 0, 2**tags.BitsStored - 1)
    else:
        return Unscaled(values, inverted, padding)
    return finished(shown, inverted, padding)


def _windowed(
    values: np.ndarray, centre: float, width: float, function: Any, scale: Scale
) -> np.ndarray:
    if function == 'SIGMOID':
        return scale(expit(4 * (values - centre) / width), 0, 1)
    low = centre - width / 2
    return scale(values, low, low + width - (function != 'LINEAR_EXACT'))


def _padding(values: np.ndarray, tags: pydicom.Dataset) -> np.ndarray | None:
    if not isinstance(first := tags.get('PixelPaddingValue'), int):
        return None
    last = tags.get('PixelPaddingRangeLimit')
    low, high = sorted([first, last if isinstance(last, int) else first])
    return (low <= values) & (values <= high)


def _first(value: Any) -> float | None:
    value = value[0] if isinstance(value, MultiValue) else value
    return None if value in (None, '') else float(value)

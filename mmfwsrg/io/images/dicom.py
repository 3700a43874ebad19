"""DICOM files. No tag that names a patient leaves this module."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from PIL import Image
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, pixel_array

from mmfwsrg.io.limits import check_frames, check_pixels
from mmfwsrg.structures import Frame

from .greyscale import display
from .headers import Header, Size, check_size, same_shape
from .pixels import Unscaled, window

CENTIMETRES = 3


def read_header(path: Path) -> Header:
    tags = pydicom.dcmread(path, stop_before_pixels=True)
    if kind := _other_kind(tags):
        return Header({}, content=kind)
    if 'Rows' not in tags:
        raise ValueError('its header is incomplete')
    check_frames(pages := max(int(tags.get('NumberOfFrames') or 1), 1), path)
    size, patient = _shown_size(tags), str(tags.get('PatientID') or tags.get('PatientName') or '')
    return Header(
        dict.fromkeys(range(pages), size),
        acquisition=_acquisition(tags),
        spacing=_spacing(tags),
        stored=(tags.Columns, tags.Rows),
        patient=hash(patient) if patient else None,
    )


def read_page(frame: Frame, at_least: int | None) -> Image.Image | Unscaled:
    """As stored, at full size."""
    tags = pydicom.dcmread(frame.path, stop_before_pixels=True)
    if not same_shape(_shown_size(tags), (frame.width, frame.height)):
        check_size(frame, (tags.Columns, tags.Rows))
    check_pixels(tags.Columns, tags.Rows, frame.path)
    pixels = _pixels(frame.path, tags, frame.page)
    return pixels if isinstance(pixels, Unscaled) else Image.fromarray(pixels)


def _other_kind(tags: pydicom.Dataset) -> str | None:
    """The name of a standard kind of object that is no picture of the patient."""
    kind = tags.get('SOPClassUID') or tags.file_meta.get('MediaStorageSOPClassUID')
    is_known = kind and kind.name != kind
    return kind.name if kind and is_known and not re.search('Image|US Volume', kind.name) else None


def _shown_size(tags: pydicom.Dataset) -> Size:
    """With square pixels. A file that gives their spacing keeps its own grid."""
    ratio = tags.get('PixelAspectRatio')
    if not isinstance(ratio, MultiValue) or len(ratio) != 2 or min(ratio) <= 0 or _spacing(tags):
        return tags.Columns, tags.Rows
    high, wide = ratio
    return round(tags.Columns * max(1, wide / high)), round(tags.Rows * max(1, high / wide))


def _acquisition(tags: pydicom.Dataset) -> tuple[Any, ...]:
    """Sort keys, the most telling first, with None for those that the file lacks."""

    def moment(prefix: str) -> str | None:
        time = tags.get(f'{prefix}Time')
        return f'{tags.get(f"{prefix}Date") or ""}{time}' if time else None

    def number(keyword: str) -> int | None:
        value = tags.get(keyword)
        return value if isinstance(value, int) else None

    acquired = str(tags.get('AcquisitionDateTime') or '') or moment('Acquisition')
    return acquired, moment('Content'), number('SeriesNumber'), number('InstanceNumber')


def _spacing(tags: pydicom.Dataset) -> tuple[float, float] | None:
    """None if the file gives none, or several that differ."""
    groups = [
        *tags.get('SharedFunctionalGroupsSequence', ()),
        *tags.get('PerFrameFunctionalGroupsSequence', ()),
    ]
    holders = [tags, *(x for group in groups for x in group.get('PixelMeasuresSequence', ()))]
    pairs = [x.get('PixelSpacing') or x.get('ImagerPixelSpacing') for x in holders]
    # The standard gives the distance between rows first, and an ultrasound region's in cm.
    stated = {(x[1], x[0]) for x in pairs if isinstance(x, MultiValue) and len(x) == 2} or {
        (10 * abs(x.get('PhysicalDeltaX') or 0), 10 * abs(x.get('PhysicalDeltaY') or 0))
        for x in tags.get('SequenceOfUltrasoundRegions', ())
        if x.get('PhysicalUnitsXDirection') == x.get('PhysicalUnitsYDirection') == CENTIMETRES
    }
    if len(stated) != 1 or not all(isinstance(x, float) and 0 < x < np.inf for x in min(stated)):
        return None
    across, down = stated.pop()
    return float(across), float(down)


def _pixels(path: Path, tags: pydicom.Dataset, page: int) -> np.ndarray | Unscaled:
    # Given a path, pydicom reads that page alone, but it cannot seek in a deflated file.
    deflated = tags.file_meta.TransferSyntaxUID == pydicom.uid.DeflatedExplicitVRLittleEndian
    values = pixel_array(pydicom.dcmread(path) if deflated else path, index=page)
    if tags.PhotometricInterpretation == 'PALETTE COLOR':
        return Unscaled(apply_color_lut(values, tags)[..., :3])
    if values.ndim == 2:
        return display(values, tags, page)
    return window(values, 0, 2**tags.BitsStored - 1) if tags.BitsStored < 16 else Unscaled(values)

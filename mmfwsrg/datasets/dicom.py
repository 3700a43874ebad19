"""DICOM files. Only the pixels, their size, spacing and order ever leave this module."""

from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from PIL import Image
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, apply_modality_lut, pixel_array

from mmfwsrg.structures import Frame

from .headers import Header, check_size
from .limits import check_frames
from .pixels import to_8_bits, window

CENTIMETRES = 3


def read_header(path: Path) -> Header:
    tags = pydicom.dcmread(path, stop_before_pixels=True)
    check_frames(pages := _page_count(tags), path)
    sizes = {page: (tags.Columns, tags.Rows) for page in range(pages)}
    return Header(sizes, 1, _acquisition(tags) if pages else (0, 0, 0, 0), _spacing(tags))


def read_page(frame: Frame, at_least: int | None) -> Image.Image:
    """Always at full size."""
    tags = pydicom.dcmread(frame.path, stop_before_pixels=True)
    check_size(frame, (tags.Columns, tags.Rows))
    return Image.fromarray(_pixels(frame.path, tags, frame.page)).convert('RGB')


def _page_count(tags: pydicom.Dataset) -> int:
    """Zero for the indexes and documents that come on a disc with the images."""
    kind = tags.file_meta.get('MediaStorageSOPClassUID')
    if 'Rows' in tags:
        return max(int(tags.get('NumberOfFrames') or 1), 1)
    if kind and 'Image' not in kind.name:
        return 0
    raise ValueError('its header is incomplete')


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


def _pixels(path: Path, tags: pydicom.Dataset, page: int) -> np.ndarray:
    """The page in 8 bits, as a viewer shows it."""
    # Given a path, pydicom reads that page alone, but it cannot seek in a deflated file.
    deflated = tags.file_meta.TransferSyntaxUID == pydicom.uid.DeflatedExplicitVRLittleEndian
    values = pixel_array(pydicom.dcmread(path) if deflated else path, index=page)
    if tags.PhotometricInterpretation == 'PALETTE COLOR':
        return to_8_bits(apply_color_lut(values, tags)[..., :3])
    shown = _display(values, tags)
    return 255 - shown if tags.PhotometricInterpretation == 'MONOCHROME1' else shown


def _display(values: np.ndarray, tags: pydicom.Dataset) -> np.ndarray:
    centre, width = (_first(tags.get(key)) for key in ('WindowCenter', 'WindowWidth'))
    if values.ndim == 2 and centre is not None and width:
        low = centre - width / 2
        return window(apply_modality_lut(values, tags), low, low + width - 1)
    # Many writers declare 16 bits whatever the sensor gave, so only a smaller depth is believed.
    if values.dtype.kind == 'u' and tags.BitsStored < 16:
        return window(values, 0, 2**tags.BitsStored - 1)
    return to_8_bits(values)


def _first(value: Any) -> float | None:
    value = value[0] if isinstance(value, MultiValue) else value
    return None if value in (None, '') else float(value)

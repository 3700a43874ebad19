"""DICOM files."""

from pathlib import Path

import numpy as np
import pydicom
from PIL import Image
from pydicom import uid
from pydicom.pixels import apply_color_lut, pixel_array

from mmfwsrg.structures import Frame

from ..limits import check_frames, check_pixels
from .dicom_tags import acquisition, other_kind, page_facts, patient_of, shown_size
from .greyscale import display
from .headers import Header, check_size, same_shape
from .pixels import Scale, Unscaled, window

BY_ENCODING = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


def read_tags(path: Path, with_pixels: bool = False) -> pydicom.Dataset:
    """Old archives hold files without the preamble and its transfer syntax."""
    tags = pydicom.dcmread(path, stop_before_pixels=not with_pixels, force=True)
    if not tags.file_meta.get('TransferSyntaxUID'):
        tags.file_meta.TransferSyntaxUID = BY_ENCODING.get(tags.original_encoding)  # type: ignore[arg-type,assignment]
    return tags


def read_header(path: Path) -> Header:
    tags = read_tags(path)
    patient, study = patient_of(tags), str(tags.get('StudyInstanceUID') or '') or None
    if kind := other_kind(tags):
        return Header({}, is_dicom=True, patient=patient, study=study, content=kind)
    if 'Rows' not in tags:
        raise ValueError('its DICOM header is incomplete')
    check_frames(pages := max(int(tags.get('NumberOfFrames') or 1), 1), path)
    facts = page_facts(tags, pages)
    return Header(
        dict.fromkeys(facts, shown_size(tags)),
        acquisition=acquisition(tags),
        facts=facts,
        stored=(tags.Columns, tags.Rows),
        is_dicom=True,
        patient=patient,
        study=study,
        accession=str(tags.get('AccessionNumber') or '') or None,
    )


def read_page(frame: Frame, at_least: int | None, scale: Scale = window) -> Image.Image | Unscaled:
    """As stored, at full size."""
    tags = read_tags(frame.path)
    if not same_shape(shown_size(tags), (frame.width, frame.height)):
        check_size(frame, (tags.Columns, tags.Rows))
    check_pixels(tags.Columns, tags.Rows, frame.path)
    pixels = _pixels(frame.path, tags, frame.page, scale)
    return pixels if isinstance(pixels, Unscaled) else Image.fromarray(pixels)


def _pixels(path: Path, tags: pydicom.Dataset, page: int, scale: Scale) -> np.ndarray | Unscaled:
    syntax = tags.file_meta.TransferSyntaxUID
    if syntax.is_compressed:
        from . import dicom_codecs  # noqa: F401
    # Given a path, pydicom reads that page alone, but only from a plain, standard file.
    is_plain = getattr(tags, 'preamble', None) and not syntax.is_deflated
    alone = is_plain and int(tags.get('NumberOfFrames') or 1) > 1
    values = pixel_array(path if alone else read_tags(path, with_pixels=True), index=page)
    if tags.PhotometricInterpretation == 'PALETTE COLOR':
        return Unscaled(apply_color_lut(values, tags)[..., :3])
    if values.ndim == 2:
        return display(values, tags, page, scale)
    return window(values, 0, 2**tags.BitsStored - 1) if tags.BitsStored < 16 else Unscaled(values)

"""TIFF, as scanners and microscopes write it."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffFile

from mmfwsrg.structures import Frame

from ..limits import check_frames
from .headers import Header, Size, check_size
from .orientation import ORIENTATION, turned, upright_size
from .pixels import Unscaled

PLAIN = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
SLIDE_EXTRAS = ('Thumbnail', 'Label', 'Macro')


def read_header(path: Path) -> Header:
    """Thumbnails, a slide's label and the coarser levels of a pyramid are no frames."""
    with TiffFile(path) as file:
        check_frames(count := _stacked(file) or len(file.pages), path)
        if _stacked(file):
            return Header(dict.fromkeys(range(count), _size(file.pages.first)))
        pages = [file.pages.get(index).aspage() for index in range(count)]
        extras = _slide_extras(file)
        sizes = {i: _size(x) for i, x in enumerate(pages) if not x.is_reduced and i not in extras}
        return Header(sizes or {0: _size(pages[0])})


def read_page(frame: Frame, at_least: int | None) -> Image.Image | Unscaled:
    with TiffFile(frame.path) as file:
        page = file.pages.get(0 if _stacked(file) else frame.page).aspage()
        check_size(frame, _size(page))
        if page.photometric not in PLAIN or page.bitspersample < 8:
            return _by_pillow(frame)
        if _stacked(file):
            values = file.asarray(out='memmap').reshape(-1, *page.shape)[frame.page]
        else:
            values = page.asarray()
        values = turned(_channels(values, page), page.tags.valueof(ORIENTATION, 1))
        inverted = page.photometric == PHOTOMETRIC.MINISWHITE
    if values.dtype == np.uint8:
        return Image.fromarray(~values if inverted else values)
    return Unscaled(values, inverted)


def _stacked(file: TiffFile) -> int:
    """The frames of an ImageJ stack that describes only its first."""
    if len(file.pages) > 1 or not (file.is_imagej or file.is_shaped):
        return 0
    return file.series[0].size // file.pages.first.size if file.series[0].is_truncated else 0


def _slide_extras(file: TiffFile) -> set[Any]:
    if not (file.is_svs or file.is_ndpi or file.is_qpi):
        return set()
    levels = (x for own in file.series for x in own.levels[own.name not in SLIDE_EXTRAS :])
    return {page.index for level in levels for page in level.pages if page}


def _size(page: Any) -> Size:
    return upright_size((page.imagewidth, page.imagelength), page.tags.valueof(ORIENTATION, 1))


def _channels(values: np.ndarray, page: Any) -> np.ndarray:
    """Grey or RGB, without alpha. Two or three channels of a microscope become colours."""
    if page.imagedepth > 1:
        raise ValueError('it is a volume in one page, so save it as a stack of pages')
    if 'S' not in page.axes:
        return values
    values = np.moveaxis(values, page.axes.index('S'), -1)
    alphas = sum(kind != EXTRASAMPLE.UNSPECIFIED for kind in page.extrasamples)
    count = 3 if page.photometric == PHOTOMETRIC.RGB else values.shape[-1] - alphas
    if count > 3:
        raise ValueError(f'it has {count} channels, so save each as a page, or merge them to RGB')
    return (
        values[..., 0]
        if count == 1
        else np.pad(values[..., :count], [(0, 0)] * 2 + [(0, 3 - count)])
    )


def _by_pillow(frame: Frame) -> Image.Image:
    """It knows palettes, CMYK, YCbCr and fax coding, and turns the page itself."""
    # Given a path, Pillow maps a plain TIFF into memory, and scrambles it if it is rotated.
    with frame.path.open('rb') as file, Image.open(file, formats=['TIFF']) as image:
        image.seek(frame.page)
        image.load()
        return image.copy()

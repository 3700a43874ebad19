"""The image formats that Pillow reads."""

from pathlib import Path

import numpy as np
from PIL import Image

from mmfwsrg.structures import Frame

from ..limits import check_frames
from .headers import Header, check_size
from .orientation import ORIENTATION, TURNS, turned, upright_size
from .pixels import Unscaled

FORMATS = ('JPEG', 'PNG', 'BMP', 'WEBP', 'GIF', 'JPEG2000')
PNG_DEPTH = 24
"""Where a PNG file states its bits a channel."""


def read_header(path: Path) -> Header:
    with Image.open(path, formats=FORMATS) as image:
        orientation = _orientation(image)
        # A camera's JPEG may hold a preview as a second picture.
        pages = 1 if image.format == 'MPO' else getattr(image, 'n_frames', 1)
        check_frames(pages, path)
        sizes = dict.fromkeys(range(pages), upright_size(image.size, orientation))
    return Header(sizes, orientation)


def read_page(frame: Frame, at_least: int | None) -> Image.Image | Unscaled:
    with Image.open(frame.path, formats=FORMATS) as image:
        image.seek(frame.page)
        orientation = _orientation(image)
        check_size(frame, upright_size(image.size, orientation))
        if at_least:
            image.draft(None, (at_least, 1) if image.width > image.height else (1, at_least))
        if image.mode.startswith(('I', 'F')):
            return Unscaled(turned(np.asarray(image), orientation))
        if image.format == 'PNG' and image.mode != 'L' and _is_deep_png(frame.path):
            return Unscaled(turned(_deep_colours(frame.path), orientation))
        image.load()
        return image.transpose(TURNS[orientation]) if orientation in TURNS else image


def _orientation(image: Image.Image) -> int:
    # The PNG override of this method decodes the whole picture.
    orientation = Image.Image.getexif(image).get(ORIENTATION, 1)
    return orientation if orientation in TURNS else 1


def _is_deep_png(path: Path) -> bool:
    with path.open('rb') as file:
        return file.read(PNG_DEPTH + 1)[PNG_DEPTH] == 16


def _deep_colours(path: Path) -> np.ndarray:
    """Pillow keeps only their high byte, which leaves 12-bit values nearly black."""
    from imagecodecs import png_decode

    values = png_decode(path.read_bytes())
    return values[..., :3] if values.shape[-1] > 2 else values[..., 0]

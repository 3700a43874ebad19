"""The image formats that Pillow reads."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image, ImageFile

from mmfwsrg.io.limits import check_frames
from mmfwsrg.structures import Frame

from .headers import Header, Size, check_size
from .pixels import Unscaled

FORMATS = ('JPEG', 'PNG', 'TIFF', 'BMP', 'WEBP', 'GIF', 'JPEG2000')
SUFFIXES = {'.jpg', '.jpeg', '.jpe', '.jfif', '.png', '.tif', '.tiff', '.bmp', '.webp', '.gif'}
SUFFIXES |= {'.jp2', '.j2k', '.jpx', '.jpf'}
ORIENTATION, SUBFILE_TYPE, BITS, PHOTOMETRIC, PLANAR = 274, 254, 258, 262, 284
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_header(path: Path) -> Header:
    with Image.open(path, formats=FORMATS) as image:
        orientation = _orientation(image)
        pages = getattr(image, 'n_frames', 1) if image.format == 'TIFF' else 1
        check_frames(pages, path)
        sizes: dict[int, Size] = {}
        thumbnails: dict[int, Size] = {}
        for page in range(pages):
            image.seek(page)
            is_thumbnail = pages > 1 and image.getexif().get(SUBFILE_TYPE, 0) & 1
            (thumbnails if is_thumbnail else sizes)[page] = _upright_size(image, orientation)
    return Header(sizes or thumbnails, orientation)


def read_page(frame: Frame, at_least: int | None) -> Image.Image | Unscaled:
    with _open_page(frame) as opened:
        orientation = _orientation(opened)
        check_size(frame, _upright_size(opened, orientation))
        if at_least:
            opened.draft(None, (at_least, 1) if opened.width > opened.height else (1, at_least))
        if deep := _deep_pixels(opened, frame):
            return replace(deep, values=_turned(deep.values, orientation))
        opened.load()
        return opened.transpose(TURNS[orientation]) if orientation in TURNS else opened


def _turned(values: np.ndarray, orientation: int) -> np.ndarray:
    values = values.swapaxes(0, 1) if orientation >= 5 else values
    values = values[:, ::-1] if orientation in (2, 3, 6, 7) else values
    return values[::-1] if orientation in (3, 4, 7, 8) else values


def _orientation(image: Image.Image) -> int:
    if image.format == 'TIFF':
        return 1  # Pillow turns these itself.
    # The PNG override of this method decodes the whole picture.
    orientation = Image.Image.getexif(image).get(ORIENTATION, 1)
    return orientation if orientation in TURNS else 1


def _upright_size(image: Image.Image, orientation: int) -> Size:
    return (image.height, image.width) if orientation >= 5 else image.size


@contextmanager
def _open_page(frame: Frame) -> Iterator[ImageFile.ImageFile]:
    # Given a path, Pillow maps a plain TIFF into memory, and scrambles it if it is rotated.
    with frame.path.open('rb') as file, Image.open(file, formats=FORMATS) as image:
        image.seek(frame.page)
        yield image


def _deep_pixels(image: ImageFile.ImageFile, frame: Frame) -> Unscaled | None:
    tags = getattr(image, 'tag_v2', {})
    if image.mode.startswith(('I', 'F')):
        return Unscaled(np.asarray(image), inverted=tags.get(PHOTOMETRIC) == 0)
    if tags.get(PLANAR) == 2 and max(tags.get(BITS, [8])) > 8:  # Pillow scrambles these.
        planes = np.moveaxis(tifffile.imread(frame.path, key=frame.page), 0, -1)
        return Unscaled(_turned(planes[..., :3], tags.get(ORIENTATION, 1)))
    if image.tile and re.search(r'RGB.?;16', str(image.tile[0].args)):
        return Unscaled((np.asarray(image).astype(np.uint16) << 8 | _low_bytes(frame))[..., :3])
    return None


def _low_bytes(frame: Frame) -> np.ndarray:
    """Pillow keeps only the high byte of 16-bit colour: told the other byte order, the low one."""

    def swap(args: Any) -> Any:
        if isinstance(args, tuple):
            return swap(args[0]), *args[1:]
        return args[:-1] + ('L' if args.endswith('B') else 'B')

    with _open_page(frame) as image:
        image.tile = [tile._replace(args=swap(tile.args)) for tile in image.tile]
        return np.asarray(image)

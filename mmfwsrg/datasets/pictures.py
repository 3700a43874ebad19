"""The image formats that Pillow reads."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFile

from mmfwsrg.structures import Frame

from .headers import Header, Size, check_size
from .limits import check_frames
from .pixels import to_8_bits

FORMATS = ('JPEG', 'PNG', 'TIFF', 'BMP', 'WEBP', 'GIF')
SUFFIXES = {'.jpg', '.jpeg', '.jpe', '.jfif', '.png', '.tif', '.tiff', '.bmp', '.webp', '.gif'}
ORIENTATION, SUBFILE_TYPE = 274, 254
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
        sizes = {0: _upright_size(image, orientation)}
        pages = getattr(image, 'n_frames', 1) if image.format == 'TIFF' else 1
        check_frames(pages, path)
        for page in range(1, pages):
            image.seek(page)
            is_thumbnail = image.getexif().get(SUBFILE_TYPE, 0) & 1
            if not is_thumbnail:
                sizes[page] = image.size
    return Header(sizes, orientation)


def read_page(frame: Frame, at_least: int | None) -> Image.Image:
    with _open_page(frame) as opened:
        orientation = _orientation(opened)
        check_size(frame, _upright_size(opened, orientation))
        if at_least:
            opened.draft(None, (at_least, 1) if opened.width > opened.height else (1, at_least))
        image = _decode(opened, frame)
    if orientation in TURNS:
        image = image.transpose(TURNS[orientation])
    image.info = {}  # Pillow warns when it converts a palette that has transparency.
    return image if image.mode == 'RGB' else image.convert('RGB')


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


def _decode(image: ImageFile.ImageFile, frame: Frame) -> Image.Image:
    if image.mode.startswith(('I', 'F')):
        return Image.fromarray(to_8_bits(np.asarray(image)))
    if image.tile and re.search(r'RGB.?;16', str(image.tile[0].args)):
        deep = np.asarray(image).astype(np.uint16) << 8 | _low_bytes(frame)
        return Image.fromarray(to_8_bits(deep[..., :3]))
    image.load()
    return image


def _low_bytes(frame: Frame) -> np.ndarray:
    """Pillow keeps only the high byte of 16-bit colour: told the other byte order, the low one."""

    def swap(args: Any) -> Any:
        if isinstance(args, tuple):
            return swap(args[0]), *args[1:]
        return args[:-1] + ('L' if args.endswith('B') else 'B')

    with _open_page(frame) as image:
        image.tile = [tile._replace(args=swap(tile.args)) for tile in image.tile]
        return np.asarray(image)

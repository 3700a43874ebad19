"""The one image reader, for training and for inference."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFile

from mmfwsrg.errors import UserError
from mmfwsrg.structures import Case, Frame

from .limits import check_frames, check_pixels, too_many_pixels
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
Size = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Header:
    sizes: dict[int, Size]
    """The upright size of each page."""
    orientation: int = 1
    """The EXIF code: from 5 on, the stored width is the upright height."""
    acquisition: tuple[Any, ...] = ()


def natural_key(name: str) -> tuple[list[Any], str]:
    parts = re.split(r'([0-9]{1,30})', name.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def page_name(file_name: str, page: int | None) -> str:
    return file_name if page is None else f'{file_name}#{page}'


def same_shape(a: Size, b: Size) -> bool:
    """Whether one could be a resized copy of the other, allowing for rounding."""
    return abs(a[0] * b[1] - a[1] * b[0]) <= max(*a, *b)


def is_image(path: Path) -> bool:
    if path.name.startswith('.') or path.is_dir():
        return False
    return path.suffix.lower() in SUFFIXES or _is_dicom(path)


def read_header(path: Path) -> Header:
    with _blaming(path):
        header = _dicom_header(path) if _is_dicom(path) else _picture_header(path)
    for size in set(header.sizes.values()):
        check_pixels(*size, path)
    return header


def frame_order(names: Sequence[str], headers: Sequence[Header]) -> list[int]:
    """Indices in acquisition order, as far as every file states it, and then in natural order."""
    stated = [column for column in zip(*(h.acquisition for h in headers)) if None not in column]
    return sorted(
        range(len(names)), key=lambda i: ([column[i] for column in stated], natural_key(names[i]))
    )


def find_case(path: Path) -> Case:
    """The case that a folder of frames or a single image file holds. Reads headers only."""
    if not path.exists():
        raise UserError(f'{path} does not exist. Give a folder of frames or an image file.')
    files = [file for file in path.iterdir() if is_image(file)] if path.is_dir() else [path]
    check_frames(len(files), path)
    headers = [read_header(file) for file in files]
    check_frames(sum(len(header.sizes) for header in headers), path)
    frames = []
    for i in frame_order([file.name for file in files], headers):
        for page, size in headers[i].sizes.items():
            name = page_name(files[i].name, page if len(headers[i].sizes) > 1 else None)
            frames.append(Frame(name, files[i], *size, page, annotated=False))
    if not frames:
        raise UserError(
            f'{path} holds no image ({", ".join(FORMATS)} or DICOM). '
            f'If each folder in it is a case, give {path / "*"}.'
        )
    return Case(Path(os.path.abspath(path)).name if path.is_dir() else path.stem, tuple(frames))


def read_frame(frame: Frame, at_least: int | None = None) -> Image.Image:
    """The upright frame in 8-bit RGB, without the file's metadata.

    It has the frame's size unless `at_least` is given. Then it has the frame's shape, and a JPEG
    is decoded at the smallest scale whose long side is still that long.
    """
    with _blaming(frame.path):
        image = _read_dicom(frame) if _is_dicom(frame.path) else _read_picture(frame, at_least)
    image.info = {}
    if at_least is None and image.size != (frame.width, frame.height):
        return image.resize((frame.width, frame.height))
    return image


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise too_many_pixels(path) from None
    except ModuleNotFoundError as error:
        raise UserError(f'Reading {path} needs {error.name}. Install it with pip.') from error
    except Exception as error:  # Decoders raise nearly every kind of exception on a damaged file.
        raise UserError(f'Cannot read the image {path}: {error}. Replace or remove it.') from error


def _is_dicom(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in SUFFIXES or not path.is_file():
        return False
    # Scanners name their files IM0001 or by a dotted identifier, so the suffix does not tell.
    with path.open('rb') as file:
        return suffix == '.dcm' or file.read(132)[128:] == b'DICM'


def _dicom_header(path: Path) -> Header:
    from . import dicom

    tags = dicom.read_tags(path)
    pages = dicom.page_count(tags)
    check_frames(pages, path)
    sizes = {page: (tags.Columns, tags.Rows) for page in range(pages)}
    return Header(sizes, acquisition=dicom.acquisition(tags) if pages else (0, 0, 0, 0))


def _picture_header(path: Path) -> Header:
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


def _orientation(image: Image.Image) -> int:
    if image.format == 'TIFF':
        return 1  # Pillow turns these itself.
    # The PNG override of this method decodes the whole picture.
    orientation = Image.Image.getexif(image).get(ORIENTATION, 1)
    return orientation if orientation in TURNS else 1


def _upright_size(image: Image.Image, orientation: int) -> Size:
    return (image.height, image.width) if orientation >= 5 else image.size


def _check_size(frame: Frame, size: Size) -> None:
    check_pixels(*size, frame.path)
    if not same_shape(size, (frame.width, frame.height)):
        raise UserError(
            f'{frame.path} is {size[0]} x {size[1]} when upright, but its boxes were drawn on '
            f'{frame.width} x {frame.height} and would miss. Use the image that was annotated; '
            'if it is only rotated by its EXIF tag, run `mmfwsrg convert coco` on the export.'
        )


def _read_dicom(frame: Frame) -> Image.Image:
    from . import dicom

    tags = dicom.read_tags(frame.path)
    _check_size(frame, (tags.Columns, tags.Rows))
    return Image.fromarray(dicom.read_page(frame.path, tags, frame.page)).convert('RGB')


@contextmanager
def _open_page(frame: Frame) -> Iterator[ImageFile.ImageFile]:
    # Given a path, Pillow maps a plain TIFF into memory, and scrambles it if it is rotated.
    with frame.path.open('rb') as file, Image.open(file, formats=FORMATS) as image:
        image.seek(frame.page)
        yield image


def _read_picture(frame: Frame, at_least: int | None) -> Image.Image:
    with _open_page(frame) as opened:
        orientation = _orientation(opened)
        _check_size(frame, _upright_size(opened, orientation))
        if at_least:
            opened.draft(None, (at_least, 1) if opened.width > opened.height else (1, at_least))
        image = _decode(opened, frame)
    if orientation in TURNS:
        image = image.transpose(TURNS[orientation])
    image.info = {}  # Pillow warns when it converts a palette that has transparency.
    return image if image.mode == 'RGB' else image.convert('RGB')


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

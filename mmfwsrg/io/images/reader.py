"""The one image reader, for training and for inference."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from threading import Condition
from types import ModuleType
from typing import Any

from cachetools import LRUCache, cached
from PIL import Image

from mmfwsrg.errors import UserError, some
from mmfwsrg.files import walk_files
from mmfwsrg.io.limits import check_frames, check_pixels, too_many_pixels
from mmfwsrg.progress import progress
from mmfwsrg.structures import Case, Frame

from . import pictures
from .headers import Header, same_shape
from .pictures import FORMATS, SUFFIXES
from .pixels import Extremes, Unscaled

CLUTTER = ('thumbs.db', 'desktop.ini')


def natural_key(name: str) -> tuple[list[Any], str]:
    parts = re.split(r'([0-9]{1,30})', name.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def page_name(file_name: str, page: int | None) -> str:
    return file_name if page is None else f'{file_name}#{page}'


def is_image(path: Path) -> bool:
    if path.name.startswith('.') or path.is_dir():
        return False
    return path.suffix.lower() in SUFFIXES or _is_dicom(path)


def read_header(path: Path) -> Header:
    with _blaming(path):
        header: Header = _format(path).read_header(path)
    for size in set(header.sizes.values()):
        check_pixels(*size, path)
    return header


def read_spacing(path: Path, size: tuple[int, int]) -> tuple[float, float] | None:
    """For a frame of this size. Only DICOM has one: a picture's dots per inch are for printing."""
    with suppress(UserError):  # Reading its pixels names the fault.
        if _is_dicom(path) and (header := read_header(path)).spacing and header.sizes:
            scale = header.sizes[0][0] / size[0]
            return header.spacing[0] * scale, header.spacing[1] * scale
    return None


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
    files = _files_of(path) if path.is_dir() else {path.name: path}
    skipped = {x: 'not an image' for x in files if path.is_dir() and not is_image(files[x])}
    check_frames(len(files) - len(skipped), path)
    headers = {name: read_header(file) for name, file in files.items() if name not in skipped}
    skipped |= {name: f'no picture: {x.content}' for name, x in headers.items() if not x.sizes}
    names = [name for name in headers if name not in skipped]
    check_frames(sum(len(header.sizes) for header in headers.values()), path)
    if not names and (kinds := [header.content for header in headers.values()]):
        raise UserError(f'{path} holds no picture, but only {some(kinds)}. Give the images.')
    if not names:
        raise UserError(
            f'{path} holds no image ({", ".join(FORMATS)} or DICOM). '
            f'If each folder in it is a case, give {path / "*"}.'
        )
    if len({header.patient for header in headers.values()} - {None}) > 1:
        raise UserError(f'{path} holds images of several patients. Give each its own folder.')
    frames = []
    for name in (names[i] for i in frame_order(names, [headers[name] for name in names])):
        header = headers[name]
        for page, size in header.sizes.items():
            own = page_name(name, page if len(header.sizes) > 1 else None)
            frames.append(Frame(own, files[name], *size, page, False, spacing=header.spacing))
    id_ = Path(os.path.abspath(path)).name if path.is_dir() else path.stem
    return Case(id_, together(frames), source=str(path), skipped=tuple(sorted(skipped.items())))


def _files_of(folder: Path) -> dict[str, Path]:
    """With those of its subfolders. Without images of its own it is likely a folder of cases."""
    if not any(map(is_image, folder.iterdir())):
        return {}
    names = (name for name in walk_files(folder) if Path(name).name.lower() not in CLUTTER)
    return {name: folder / name for name in names}


def together(frames: Sequence[Frame]) -> tuple[Frame, ...]:
    """The frames of one case, each knowing the others."""
    companions = tuple(frames) if len(frames) > 1 else ()
    return tuple(replace(frame, companions=companions) for frame in frames)


def read_frame(frame: Frame, at_least: int | None = None) -> Image.Image:
    """The upright frame in 8-bit RGB, without the file's metadata.

    It has the frame's size unless `at_least` is given. Then it has the frame's shape, and a JPEG
    is decoded at the smallest scale whose long side is still that long.
    """
    with _blaming(frame.path):
        image = _format(frame.path).read_page(frame, at_least)
    if isinstance(image, Unscaled):
        lows, highs = zip(image.extremes(), *_extremes(frame.companions)[1])
        image = Image.fromarray(image.to_8_bits(min(lows), max(highs)))
    image.info = {}  # Pillow also warns when it converts a palette that has transparency.
    image = image if image.mode == 'RGB' else image.convert('RGB')
    size = frame.width, frame.height
    if image.size != size and (at_least is None or not same_shape(image.size, size)):
        return image.resize(size)
    return image


@cached(LRUCache(256), key=id, condition=Condition())
def _extremes(frames: Sequence[Frame]) -> tuple[Sequence[Frame], list[Extremes]]:
    """Once for each opening of a case. The result holds `frames`, so that their id stays theirs."""
    found = []
    for frame in frames:
        with suppress(UserError), _blaming(frame.path):  # Reading that frame names its fault.
            if isinstance(pixels := _format(frame.path).read_page(frame, 1), Unscaled):
                found.append(pixels.extremes())
    return frames, found


def read_resized(frame: Frame, size: tuple[int, int], resample: Image.Resampling) -> Image.Image:
    """The frame at this width and height."""
    scale = max(size[0] / frame.width, size[1] / frame.height)
    image = read_frame(frame, math.ceil(scale * max(frame.width, frame.height)))
    return image.resize(size, resample)


def unreadable(frames: Sequence[Frame]) -> dict[str, str]:
    """Decodes them all, and gives the fault of each that fails."""

    def fault(frame: Frame) -> str | None:
        try:
            read_frame(frame, at_least=1)
        except UserError as error:
            return str(error)
        return None

    pool = ThreadPoolExecutor(4)
    try:
        faults = progress(pool.map(fault, frames), 'Decoding', total=len(frames))
        return {frame.name: text for frame, text in zip(frames, faults) if text}
    finally:
        pool.shutdown(cancel_futures=True)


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


def _format(path: Path) -> ModuleType:
    # pydicom is slow to import.
    return import_module('.dicom', __package__) if _is_dicom(path) else pictures


def _is_dicom(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in SUFFIXES or not path.is_file():
        return False
    # Scanners name their files IM0001 or by a dotted identifier, so the suffix does not tell.
    with path.open('rb') as file:
        return suffix == '.dcm' or file.read(132)[128:] == b'DICM'

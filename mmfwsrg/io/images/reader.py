"""The one image reader, for training and for inference."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from threading import Condition
from types import ModuleType

import numpy as np
from cachetools import LRUCache, cached
from PIL import Image

from mmfwsrg.errors import UserError
from mmfwsrg.progress import progress
from mmfwsrg.structures import Frame

from ..limits import check_pixels, too_many_pixels
from . import arrays
from .headers import Header, same_shape
from .pixels import Extremes, Unscaled, linear, window

SUFFIXES = {'.jpg', '.jpeg', '.jpe', '.jfif', '.png', '.bmp', '.webp', '.gif'}
SUFFIXES |= {'.jp2', '.j2k', '.jpx', '.jpf'}
SUFFIXES |= {'.tif', '.tiff', '.btf', '.tf8', '.svs', '.ndpi', '.qptiff', '.lsm'}
TIFF_STARTS = (b'II*\0', b'MM\0*', b'II+\0', b'MM\0+')
BARE_DICOM_STARTS = tuple(b'\x08\0%c\0' % element for element in (0, 5, 8, 0x16))
"""The first tag of a file that has no preamble."""


def is_image(path: Path) -> bool:
    if path.name.startswith('.') or path.is_dir():
        return False
    return path.suffix.lower() in SUFFIXES or is_dicom(path)


def is_dicom(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in SUFFIXES or not path.is_file():
        return False
    # Scanners name their files IM0001 or by a dotted identifier, so the suffix does not tell.
    start = b'' if suffix == '.dcm' else _start(path)
    return suffix == '.dcm' or start[128:] == b'DICM' or start.startswith(BARE_DICOM_STARTS)


def read_header(path: Path) -> Header:
    with blaming(path):
        header: Header = _format(path).read_header(path)
    for size in set(header.sizes.values()):
        check_pixels(*size, path)
    return header


def version_of(frame: Frame) -> Hashable:
    """For caches: it changes whenever the frame's pixels may have."""
    # A deep frame's scale depends on its companions.
    if frame.picture:
        return frame.picture.digest, *(x.picture.digest for x in frame.companions)
    status = frame.path.stat()
    return frame.path, frame.page, status.st_mtime_ns, status.st_size, len(frame.companions)


def read_frame(frame: Frame, at_least: int | None = None) -> Image.Image:
    """The upright frame in 8-bit RGB, without the file's metadata.

    It has the frame's size unless `at_least` is given. Then it has the frame's shape, and a JPEG
    is decoded at the smallest scale whose long side is still that long.
    """
    image = _read_page(frame, at_least)
    if isinstance(image, Unscaled):
        image = Image.fromarray(image.to_8_bits(*_case_extremes(frame, image)))
    image.info = {}  # Pillow also warns when it converts a palette that has transparency.
    image = image if image.mode == 'RGB' else image.convert('RGB')
    size = frame.width, frame.height
    if image.size != size and (at_least is None or not same_shape(image.size, size)):
        return image.resize(size)
    return image


def read_unclipped(frame: Frame) -> Image.Image:
    """For a viewer's window. As `read_frame`, but deep grey values are neither rounded nor cut
    off at 0 and 255, and the size is the file's own."""
    with blaming(frame.path):
        given = {'scale': linear} if is_dicom(frame.path) else {}
        image = _format(frame.path).read_page(frame, None, **given)
    if isinstance(image, Unscaled):
        scale = linear if image.values.ndim == 2 else window
        return Image.fromarray(image.to_8_bits(*_case_extremes(frame, image), scale))
    image.info = {}
    return image if image.mode in ('F', 'L', 'RGB') else image.convert('RGB')


def _case_extremes(frame: Frame, pixels: Unscaled) -> Extremes:
    lows, highs = zip(pixels.extremes(), *_extremes(frame.companions)[1])
    return min(lows), max(highs)


def read_values(frame: Frame) -> np.ndarray:
    """At the file's own size, and before any scale that depends on the case's other frames."""
    if isinstance(image := _read_page(frame, None), Unscaled):
        return image.values
    image.info = {}
    return np.asarray(image.convert('RGB'))


@cached(LRUCache(256), key=id, condition=Condition())
def _extremes(frames: Sequence[Frame]) -> tuple[Sequence[Frame], list[Extremes]]:
    """Once for each opening of a case. The result holds `frames`, so that their id stays theirs."""
    found = []
    for frame in frames:
        with suppress(UserError):  # Reading that frame names its fault.
            if isinstance(pixels := _read_page(frame, 1), Unscaled):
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

    return {frame.name: text for frame, text in map_frames(fault, frames, 'Decoding').items()}


def map_frames[Value](
    function: Callable[[Frame], Value | None], frames: Sequence[Frame], label: str
) -> dict[Frame, Value]:
    """In threads, which stop at once if it is interrupted. It leaves out each None."""
    pool = ThreadPoolExecutor(4)
    try:
        values = progress(pool.map(function, frames), label, total=len(frames))
        return {frame: value for frame, value in zip(frames, values) if value is not None}
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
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


def _read_page(frame: Frame, at_least: int | None) -> Image.Image | Unscaled:
    with blaming(frame.path):
        return (arrays if frame.picture else _format(frame.path)).read_page(frame, at_least)


def _format(path: Path) -> ModuleType:
    """Imported on demand, as pydicom and tifffile are slow to import."""
    is_tiff = _start(path).startswith(TIFF_STARTS)
    name = '.dicom' if is_dicom(path) else '.tiff' if is_tiff else '.pictures'
    return import_module(name, __package__)


def _start(path: Path) -> bytes:
    with path.open('rb', buffering=0) as file:
        return file.read(132)

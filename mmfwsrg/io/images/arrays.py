"""Frames that a program hands in as arrays or PIL images."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from mmfwsrg.errors import UserError
from mmfwsrg.structures import Frame

from ..limits import check_pixels
from .pixels import Unscaled


@dataclass(frozen=True)
class Picture:
    """A copy of the caller's pixels, which the caller may go on to change."""

    values: np.ndarray
    digest: bytes


def is_picture(value: Any) -> bool:
    return isinstance(value, Image.Image) or hasattr(value, '__array__')


def frame_in_memory(name: str, given: Any) -> Frame:
    values = _from_pillow(name, given) if isinstance(given, Image.Image) else np.asarray(given)
    shape = values.shape
    if len(shape) not in (2, 3) or shape[2:] not in ((), (1,), (3,), (4,)) or not values.size:
        raise UserError(
            f'Frame {name} has the shape {shape}. Give (height, width) or (height, width, 3) in '
            'RGB order, and several frames as a list.'
        )
    if values.dtype.kind not in 'buif':
        raise UserError(f'Frame {name} holds {values.dtype}, and not numbers. Give its pixels.')
    check_pixels(shape[1], shape[0], f'Frame {name}')
    values = values[..., 0] if shape[2:] == (1,) else values[..., :3] if shape[2:] else values
    if values.dtype == bool:
        values = values * np.uint8(255)
    values = np.array(values, order='C')
    digest = sha256(f'{values.shape}{values.dtype}'.encode() + values.tobytes()).digest()
    picture = Picture(values, digest)
    return Frame(name, Path(name), shape[1], shape[0], annotated=False, picture=picture)


def read_page(frame: Frame, at_least: int | None) -> Image.Image | Unscaled:
    values = frame.picture.values
    return Image.fromarray(values) if values.dtype == np.uint8 else Unscaled(values)


def _from_pillow(name: str, image: Image.Image) -> np.ndarray:
    check_pixels(*image.size, f'Frame {name}')
    image = ImageOps.exif_transpose(image)
    image.info = {}
    return np.asarray(image if image.mode.startswith(('I', 'F')) else image.convert('RGB'))

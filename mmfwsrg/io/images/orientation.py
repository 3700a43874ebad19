"""The EXIF codes for how stored pixels are turned to stand upright."""

import numpy as np
from PIL import Image

from .headers import Size

ORIENTATION = 274
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def turned(values: np.ndarray, orientation: int) -> np.ndarray:
    values = values.swapaxes(0, 1) if 5 <= orientation <= 8 else values
    values = values[:, ::-1] if orientation in (2, 3, 6, 7) else values
    return values[::-1] if orientation in (3, 4, 7, 8) else values


def upright_size(size: Size, orientation: int) -> Size:
    return size[::-1] if 5 <= orientation <= 8 else size

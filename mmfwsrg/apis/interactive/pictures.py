"""Any part of a frame, at any size and in any window, for a viewer."""

import io
from threading import Condition

import numpy as np
from cachetools import LRUCache, cached
from PIL import Image, ImageOps

from mmfwsrg.errors import UserError
from mmfwsrg.io.images.pixels import window
from mmfwsrg.io.images.reader import read_frame, read_unclipped, version_of
from mmfwsrg.structures import Box, Frame

KEPT_PIXELS = 100_000_000
"""Of the frames that were zoomed into last. A pixel takes four bytes."""


def frame_picture(
    frame: Frame, side: int, box: Box | None = None, levels: tuple[float, float] | None = None
) -> tuple[bytes, str]:
    """The file's content and media type. It is never enlarged, and lossless unless it is reduced.

    `levels` are the grey levels to show as black and white, where 0 and 255 give the plain frame.
    """
    if box is None and levels is None:
        image, longest = read_frame(frame, side), max(frame.width, frame.height)
        if longest > side:
            image = ImageOps.contain(image, (side, side))
    else:
        x1, y1, x2, y2 = box or (0, 0, frame.width, frame.height)
        if not (0 <= x1 < x2 <= frame.width and 0 <= y1 < y2 <= frame.height):
            raise UserError(f'{box} does not lie in {frame.name}.')
        whole, longest = _unclipped(frame), round(max(x2 - x1, y2 - y1))
        across, down = whole.width / frame.width, whole.height / frame.height
        width, height = (max(1, round(x * side / max(side, longest))) for x in (x2 - x1, y2 - y1))
        area = x1 * across, y1 * down, min(x2 * across, whole.width), min(y2 * down, whole.height)
        part = whole.resize((width, height), Image.Resampling.BILINEAR, area)
        image = Image.fromarray(window(np.asarray(part), *(levels or (0, 255))))
    kind = 'jpeg' if longest > side else 'png'
    image.save(content := io.BytesIO(), kind, quality=90, compress_level=1)
    return content.getvalue(), f'image/{kind}'


@cached(LRUCache(KEPT_PIXELS, lambda x: x.width * x.height), key=version_of, condition=Condition())
def _unclipped(frame: Frame) -> Image.Image:
    return read_unclipped(frame)

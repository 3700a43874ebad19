"""Boxes drawn on a frame, and the colours of diseases."""

import zlib
from collections.abc import Iterable, Sequence

from PIL import Image, ImageDraw, ImageFont, ImageOps

from mmfwsrg.structures import Box

READABLE_SIDE = 512
# All light, so that they show on a dark frame and black text reads on them.
PALETTE = (
    '#5cc8ff',
    '#ffb454',
    '#6fe3a1',
    '#ff8fc7',
    '#f2e55c',
    '#b69cff',
    '#ff8470',
    '#4fe0dc',
    '#b5e061',
    '#8aa9ff',
    '#e0b995',
    '#e88cff',
)


def disease_colour(disease: str, taken: Iterable[str] = ()) -> str:
    """The same colour in every run, unless that one is `taken` and another is still free."""
    start = zlib.crc32(disease.encode()) % len(PALETTE)
    used = set(taken)
    free = (colour for colour in PALETTE[start:] + PALETTE[:start] if colour not in used)
    return next(free, PALETTE[start])


def draw_boxes(image: Image.Image, boxes: Sequence[tuple[Box, str]]) -> Image.Image:
    """A copy of the image, enlarged if it is small, with each box labelled by its disease."""
    side = max(READABLE_SIDE, *image.size)
    canvas = ImageOps.contain(image.convert('RGB'), (side, side))
    pen = ImageDraw.Draw(canvas)
    stroke, font = side // 256, ImageFont.load_default(side // 30)
    scale = side / max(image.size)
    for box, disease in boxes:
        x1, y1, x2, y2 = (scale * value for value in box)
        colour, label = disease_colour(disease), ' '.join(disease.split())
        pen.rectangle((x1, y1, x2, y2), outline=colour, width=stroke)
        width, height = font.getlength(label) + 4 * stroke, side // 23
        x, y = max(0, min(x1, canvas.width - width)), max(0, y1 - height)
        pen.rectangle((x, y, x + width, y + height), fill=colour)
        pen.text((x + width / 2, y + height / 2), label, fill='black', font=font, anchor='mm')
    return canvas

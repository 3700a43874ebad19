"""Boxes drawn on a frame, and the colour that a disease has in every picture and page."""

import colorsys
import zlib
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from mmfwsrg.structures import Box

SMALLEST_SIDE = 512


def disease_colour(disease: str) -> str:
    """A light colour, so that it shows on a dark frame and black text reads on it."""
    hue = zlib.crc32(disease.encode()) / 2**32
    return '#' + bytes(round(255 * x) for x in colorsys.hls_to_rgb(hue, 0.68, 0.9)).hex()


def draw_boxes(image: Image.Image, boxes: Sequence[tuple[Box, str]]) -> Image.Image:
    """A copy of the image, enlarged if it is small, with each box labelled by its disease."""
    scale = max(1, SMALLEST_SIDE / max(image.size))
    size = round(image.width * scale), round(image.height * scale)
    canvas = image.convert('RGB').resize(size, Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(canvas)
    for box, disease in boxes:
        x1, y1, x2, y2 = (scale * value for value in box)
        pen.rectangle((x1, y1, x2, y2), outline=disease_colour(disease), width=2)
        pen.text(
            (x1, y1 - 14), disease, fill=disease_colour(disease), font=ImageFont.load_default(13)
        )
    return canvas

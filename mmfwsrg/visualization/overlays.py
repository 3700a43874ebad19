"""Boxes drawn on a frame."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont, ImageOps

from mmfwsrg.structures import Box

from .colours import Colours

READABLE_SIDE = 512


def draw_boxes(
    image: Image.Image, boxes: Sequence[tuple[Box, str]], colours: Colours
) -> Image.Image:
    """A copy of the image, enlarged if it is small, with each box labelled by its disease."""
    side = max(READABLE_SIDE, *image.size)
    canvas = ImageOps.contain(image.convert('RGB'), (side, side))
    pen = ImageDraw.Draw(canvas)
    stroke, font = side // 256, ImageFont.load_default(side // 30)
    scale = side / max(image.size)
    for box, disease in boxes:
        x1, y1, x2, y2 = (scale * value for value in box)
        colour, label = colours.get(disease, 'white'), ' '.join(disease.split())
        pen.rectangle((x1, y1, x2, y2), outline=colour, width=stroke)
        width, height = font.getlength(label) + 4 * stroke, side // 23
        x, y = max(0, min(x1, canvas.width - width)), max(0, y1 - height)
        pen.rectangle((x, y, x + width, y + height), fill=colour)
        pen.text((x + width / 2, y + height / 2), label, fill='black', font=font, anchor='mm')
    return canvas

"""Moves boxes from the image that a tool showed to the upright file."""

from dataclasses import replace
from typing import Literal

from mmfwsrg.errors import UserError
from mmfwsrg.structures import Box, TrueBox

from ..conversion_log import ConversionLog
from ..images.headers import Header, Size, same_shape
from .annotations import Entry
from .shapes import corners

DrawnOn = Literal['upright', 'stored'] | None
"""Whether the annotation tool showed EXIF-rotated images turned, where that is known."""


def placed_boxes(
    entry: Entry, size: Size, header: Header, log: ConversionLog, drawn_on: DrawnOn
) -> list[TrueBox]:
    """The entry's boxes in the pixels of the upright file."""
    if not entry.boxes:
        return []
    orientation = header.orientation
    stored = size[::-1] if orientation >= 5 else size
    turn = orientation if drawn_on == 'stored' else 1
    if orientation > 1:
        log.add(f'Rotated frames whose boxes count as {drawn_on or "upright"}', entry.file_name)
    if entry.in_shares:
        return [replace(box, bbox=_move(box.bbox, (1, 1), size, turn)) for box in entry.boxes]
    stated = entry.size or (stored if drawn_on == 'stored' else size)
    fits = same_shape(stated, size) or stated == header.stored
    if not fits and not (drawn_on and same_shape(stated, stored)):
        raise UserError(_misfit(entry.file_name, stated, size, same_shape(stated, stored)))
    if stated not in (size, stored):
        log.add('Frames whose boxes were scaled to the size of the file', entry.file_name)
    upright = stated if fits or drawn_on == 'stored' else stated[::-1]
    return [
        replace(
            box, bbox=_move(box.bbox, upright if box in entry.rectangles else stated, size, turn)
        )
        for box in entry.boxes
    ]


def _move(box: Box, stated: Size, size: Size, orientation: int) -> Box:
    xs, ys = [x / stated[0] for x in box[::2]], [y / stated[1] for y in box[1::2]]
    if orientation >= 5:
        xs, ys = ys, xs
    xs = [(1 - x if orientation in (2, 3, 6, 7) else x) * size[0] for x in xs]
    ys = [(1 - y if orientation in (3, 4, 7, 8) else y) * size[1] for y in ys]
    return corners(xs[0], ys[0], xs[1], ys[1])


def _misfit(name: str, stated: Size, size: Size, is_turned: bool) -> str:
    remedy = (
        'Its EXIF tag turns it. Add --drawn-on upright if the annotation tool showed it the right '
        'way up, or --drawn-on stored if it showed it on its side.'
        if is_turned
        else 'It was cropped or replaced since: use the image that was annotated.'
    )
    return (
        f'{name} is {size[0]} x {size[1]}, but the annotations give {stated[0]} x {stated[1]}, '
        f'so its boxes could miss. {remedy}'
    )

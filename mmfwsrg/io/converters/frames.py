"""Turns listed images into cases, holding each against its file's header."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from mmfwsrg.errors import UserError, some
from mmfwsrg.io.folder import group_entries
from mmfwsrg.io.images.headers import Header, Size, same_shape
from mmfwsrg.io.images.reader import frame_order, is_image, page_name, read_header
from mmfwsrg.io.labels.coco import Entry, tidy_boxes
from mmfwsrg.io.labels.shapes import corners
from mmfwsrg.io.ledger import Ledger
from mmfwsrg.io.limits import LimitError, check_frames
from mmfwsrg.io.sources import SourceFiles
from mmfwsrg.progress import progress
from mmfwsrg.structures import Box, Case, Frame, TrueBox

DrawnOn = Literal['upright', 'stored'] | None
"""Whether the annotation tool showed EXIF-rotated images turned, where that is known."""


def gather_cases(
    entries: Sequence[Entry],
    described: Mapping[str, Case],
    source: SourceFiles,
    ledger: Ledger,
    drawn_on: DrawnOn = None,
) -> list[Case]:
    """Every entry has its case, and as `file_name` its path under the source if it is there."""
    present = set(source.names)
    if not any(entry.file_name in present for entry in entries):
        raise UserError(
            f'None of the listed images ({some(e.file_name for e in entries)}) is in '
            f'{source.root}, which holds {some(source.names)}. Give the folder that has them.'
        )
    grouped = group_entries(entries, ledger)
    cases = []
    for id_ in progress({**described, **grouped}, 'Reading headers'):
        found = list(_with_headers(grouped.get(id_, []), source.root, present, ledger))
        frames = [f for e, h in _in_order(found) for f in _frames(e, h, source, ledger, drawn_on)]
        check_frames(len(frames), f'The case {id_}')
        if not frames:
            ledger.add('Cases dropped for having no frame', id_)
            continue
        cases.append(replace(described.get(id_, Case(id_, ())), frames=tuple(frames)))
    for name in sorted(present.difference(entry.file_name for entry in entries)):
        if is_image(source.root / name):
            ledger.add('Images on disk that are not listed, and not used', name)
    return cases


def _with_headers(
    entries: Sequence[Entry], root: Path, present: set[str], ledger: Ledger
) -> Iterator[tuple[Entry, Header]]:
    for entry in entries:
        header = _header(root / entry.file_name) if entry.file_name in present else None
        if header and header.sizes:
            yield entry, header
            continue
        fault = 'unreadable' if entry.file_name in present else 'not on disk'
        ledger.add(f'Frames dropped as {fault}', entry.file_name)
        for _ in entry.boxes:
            ledger.add('Boxes dropped with their frame', entry.file_name)


def _header(path: Path) -> Header | None:
    try:
        return read_header(path)
    except UserError as error:
        if isinstance(error, LimitError) or isinstance(error.__cause__, ImportError):
            raise
        return None


def _in_order(found: Sequence[tuple[Entry, Header]]) -> list[tuple[Entry, Header]]:
    if all(entry.frame_index is not None for entry, _ in found):
        return sorted(found, key=lambda pair: pair[0].frame_index or 0)
    names = [page_name(entry.file_name, entry.page) for entry, _ in found]
    return [found[i] for i in frame_order(names, [header for _, header in found])]


def _frames(
    entry: Entry, header: Header, source: SourceFiles, ledger: Ledger, drawn_on: DrawnOn
) -> Iterator[Frame]:
    several = len(header.sizes) > 1
    unplaced = entry.page is None and several and entry.boxes
    if unplaced or (entry.page or 0) not in header.sizes:
        raise UserError(
            f'{entry.file_name} holds {len(header.sizes)} frames. Say which one its boxes are on: '
            'give its entry in `images` a "page", counting from 0.'
        )
    for page in header.sizes if entry.page is None else [entry.page]:
        name, size = page_name(entry.file_name, page if several else None), header.sizes[page]
        boxes = tidy_boxes(_placed(entry, size, header, ledger, drawn_on), size, name, ledger)
        yield Frame(name, source.root / entry.file_name, *size, page, entry.vouches(boxes), boxes)


def _placed(
    entry: Entry, size: Size, header: Header, ledger: Ledger, drawn_on: DrawnOn
) -> list[TrueBox]:
    """The entry's boxes in the pixels of the upright file."""
    if not entry.boxes:
        return []
    orientation = header.orientation
    stored = size[::-1] if orientation >= 5 else size
    stated = entry.size or (stored if drawn_on == 'stored' else size)
    fits = same_shape(stated, size) or stated == header.stored
    if not fits and not (drawn_on and same_shape(stated, stored)):
        raise UserError(_misfit(entry.file_name, stated, size, same_shape(stated, stored)))
    if orientation > 1:
        ledger.add(f'Rotated frames whose boxes count as {drawn_on or "upright"}', entry.file_name)
    if stated not in (size, stored):
        ledger.add('Frames whose boxes were scaled to the size of the file', entry.file_name)
    turn = orientation if drawn_on == 'stored' else 1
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

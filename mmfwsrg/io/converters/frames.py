"""Turns listed images into cases, holding each against its file's header."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from mmfwsrg.errors import UserError, some
from mmfwsrg.progress import progress
from mmfwsrg.structures import Case, Frame

from ..conversion_log import ConversionLog
from ..folder import group_entries
from ..images.headers import Header
from ..images.reader import is_dicom, is_image
from ..labels.annotations import Entry, tidy_boxes
from ..labels.placing import DrawnOn, placed_boxes
from ..limits import check_frames
from ..ordering import frame_order, page_name
from ..sources import SourceFiles


def gather_cases(
    entries: Sequence[Entry],
    described: Mapping[str, Case],
    source: SourceFiles,
    log: ConversionLog,
    drawn_on: DrawnOn = None,
) -> list[Case]:
    """Every entry has its case, and as `file_name` its path under the source if it is there."""
    present = source.present
    if not any(entry.file_name in present for entry in entries):
        raise UserError(
            f'None of the listed images ({some(e.file_name for e in entries)}) is in '
            f'{source.root}, which holds {some(source.names)}. Give the folder that has them.'
        )
    grouped = group_entries(entries, log)
    cases = []
    for id_ in progress({**described, **grouped}, 'Gathering cases'):
        found = list(_with_headers(grouped.get(id_, []), source, log))
        frames = [f for e, h in _in_order(found) for f in _frames(e, h, source, log, drawn_on)]
        check_frames(len(frames), f'The case {id_}')
        if not frames:
            log.add('Cases dropped for having no frame', id_)
            continue
        cases.append(replace(described.get(id_, Case(id_, ())), frames=tuple(frames)))
    for name in sorted(present.difference(entry.file_name for entry in entries)):
        if is_image(source.root / name):
            header = source.header(name) if is_dicom(source.root / name) else None
            if header and not header.sizes:
                log.add('DICOM files that are no picture', f'{name} ({header.content})')
            elif (source.root / name).resolve() not in source.label_files:
                log.add('Images on disk that are not listed, and not used', name)
    return cases


def _with_headers(
    entries: Sequence[Entry], source: SourceFiles, log: ConversionLog
) -> Iterator[tuple[Entry, Header]]:
    for entry in entries:
        if (header := source.header(entry.file_name)) and header.sizes:
            yield entry, header
            continue
        fault = 'unreadable' if entry.file_name in source.present else 'not on disk'
        log.add(f'Frames dropped as {"no picture" if header else fault}', entry.file_name)
        for _ in entry.boxes:
            log.add('Boxes dropped with their frame', entry.file_name)


def _in_order(found: Sequence[tuple[Entry, Header]]) -> list[tuple[Entry, Header]]:
    if all(entry.frame_index is not None for entry, _ in found):
        return sorted(found, key=lambda pair: pair[0].frame_index or 0)
    names = [page_name(entry.file_name, entry.page) for entry, _ in found]
    return [found[i] for i in frame_order(names, [header for _, header in found])]


def _frames(
    entry: Entry, header: Header, source: SourceFiles, log: ConversionLog, drawn_on: DrawnOn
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
        boxes = tidy_boxes(placed_boxes(entry, size, header, log, drawn_on), size, name, log)
        yield Frame(
            name, source.root / entry.file_name, *size, page, entry.is_annotated_with(boxes), boxes
        )

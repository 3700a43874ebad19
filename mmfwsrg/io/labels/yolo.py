"""YOLO's text files: boxes, polygons, tilted boxes, and the boxes of poses."""

from collections.abc import Sequence
from pathlib import Path

from mmfwsrg.errors import UserError, some
from mmfwsrg.files import read_text
from mmfwsrg.structures import TrueBox

from ..conversion_log import ConversionLog
from ..sources import SourceFiles
from ..values import as_number
from .annotations import Annotations, Entry
from .names import Names, find_names, read_names
from .pairing import LabelFile, list_labels, pair_with_images
from .shapes import around_points, centred

NAME_FILES = ('data.yaml', 'dataset.yaml', 'data.yml', 'classes.txt', 'obj.names', 'notes.json')
NOT_LABELS = {'classes', 'readme', 'labels', 'license', 'default', 'train', 'val', 'valid', 'test'}
NOT_LABELS |= {'validation'}
"""Text files that exports hold beside the labels."""
MARGIN = 0.5
"""A box may reach past the border, but one that is further out is in another unit."""


def read_yolo(
    roots: Sequence[Path], source: SourceFiles, given: Sequence[str], log: ConversionLog
) -> Annotations:
    labels: list[LabelFile] = []
    diseases: list[str] = []
    for root in roots:  # Each export numbers its classes in its own way.
        if not (listed := given or [str(x) for x in [find_names(root, NAME_FILES)] if x]):
            raise UserError(
                f'YOLO gives classes only as numbers, and {root} has none of '
                f'{some(NAME_FILES, 9)}. Add --names with that file, or with the names in order.'
            )
        names, notes = read_names(listed, log), find_names(root, ['notes.json'])
        from_label_studio = bool(notes and 'Label Studio' in read_text(notes))
        diseases += names.by_number.values()
        for path, stem in list_labels([root], ['.txt']):
            is_listing = path.resolve() == Path(listed[0]).resolve()
            if not is_listing and (entry := _entry(path, names)):
                labels.append(LabelFile(path, [stem], [entry], from_label_studio))
    return pair_with_images(labels, diseases, source, log)


def _entry(path: Path, names: Names) -> Entry | None:
    entry = Entry('', in_shares=True)
    for number, line in enumerate(read_text(path).splitlines(), 1):
        try:
            entry.boxes += [_box(words, names)] if (words := line.split()) else []
        except ValueError as error:
            is_numbers = all(word.replace('.', '').isdigit() for word in words)
            if path.name.casefold().partition('.')[0] in NOT_LABELS and not is_numbers:
                return None
            raise UserError(f'{path}, line {number}: {error}. Correct it: {line!r:.80}') from None
    return entry


def _box(words: Sequence[str], names: Names) -> TrueBox:
    if len(words) < 5:
        raise ValueError('expected a class, the centre, the width and the height, between spaces')
    number, *values = map(as_number, words)
    if number not in names.by_number:
        raise ValueError(
            f'the class {words[0]} has no name; the names go from {min(names.by_number)} to '
            f'{max(names.by_number)}'
        )
    # An odd value at the end is a confidence or a track.
    values = values[:4] if names.has_keypoints else values[: len(values) // 2 * 2]
    if not all(-MARGIN <= value <= 1 + MARGIN for value in values):
        raise ValueError("expected shares of the image's width and height, from 0 to 1")
    box = centred(*values) if len(values) == 4 else around_points(values)
    return TrueBox(names.by_number[int(number)], box)

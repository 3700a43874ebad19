"""Pairs the label files of YOLO, VOC, LabelMe and masks with their images."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from mmfwsrg.errors import UserError, some
from mmfwsrg.files import walk_files
from mmfwsrg.structures import Disease

from ..conversion_log import ConversionLog
from ..images.reader import SUFFIXES, is_image
from ..limits import at_most_files
from ..sources import RECORD, PathIndex, SourceFiles, folded
from ..studies import without_suffix
from .annotations import Annotations, Entry

ROLES = {'images', 'labels', 'annotations', 'jpegimages', 'masks', 'segmentationclass'}
"""Folders that tell an image from its labels, and not one image from another."""


@dataclass(frozen=True)
class LabelFile:
    path: Path
    stems: Sequence[str]
    """How it may name its image: by its own path under the labels, without the suffix."""
    entries: Sequence[Entry]
    """One for each page. `file_name` is the image that the file states, if any."""
    from_label_studio: bool = False


def list_labels(roots: Sequence[Path], suffixes: Collection[str]) -> Iterator[tuple[Path, str]]:
    """Each file with one of the suffixes, and its path under its root without the suffix."""
    for root in roots:
        if not root.exists():
            raise UserError(f'{root} does not exist. Check the path.')
        names = at_most_files(walk_files(root, unless=RECORD), root) if root.is_dir() else ['']
        if not (own := [x for x in sorted(names) if (root / x).suffix.lower() in suffixes]):
            raise UserError(
                f'{root} holds no {some(sorted(suffixes))} file. Check the format, and unpack any '
                'archive.'
            )
        yield from ((root / name, without_suffix(name or root.name)) for name in own)


def pair_with_images(
    labels: Iterable[LabelFile], names: Sequence[str], source: SourceFiles, log: ConversionLog
) -> Annotations:
    """An image without a label file has no boxes, as these formats write none for it."""
    labels = list(labels)
    source.label_files |= {label.path.resolve() for label in labels}
    finder = _ImageFinder(source)
    entries, lost = [], []
    for label in labels:
        image = finder.find(label)
        lost += [] if image or not any(x.boxes for x in label.entries) else [label.path]
        entries += [replace(x, file_name=image or label.stems[0]) for x in label.entries]
    if 2 * len(lost) > sum(any(x.boxes for x in label.entries) for label in labels):
        raise UserError(
            f'Most label files ({some(lost, 3)}) have no image of their name in {source.root}, '
            f'which holds {some(finder.images, 3)}. Give --images the folder that has them.'
        )
    entries += _unlabelled(entries, labels, finder, log)
    diseases = _one_spelling(names, entries, log)
    return Annotations(diseases, entries, {}, any(label.from_label_studio for label in labels))


class _ImageFinder:
    def __init__(self, source: SourceFiles) -> None:
        self.source, root = source, source.root
        self.images = [
            x
            for x in source.names
            if (root / x).resolve() not in source.label_files and is_image(root / x)
        ]
        paths = [(_plain(y), x) for x in self.images for y in (x, without_suffix(x))]
        remedy = 'Keep one of them, or lay the labels out in the folders of the images.'
        self.by_ending = PathIndex(paths, remedy)
        self.by_place = PathIndex(((_plain(f'{root}/{y}'), x) for y, x in paths), remedy)

    def find(self, label: LabelFile) -> str | None:
        """By the label's place beside the image, then by its name, then by what it states."""
        stated = label.entries[0].file_name
        suffixes = [PurePosixPath(stated).suffix or label.path.suffix, '']
        place = _plain(without_suffix(label.path.resolve().as_posix()))
        stems = [_plain(stem) for stem in label.stems]
        beside = (label.path.parent / stated).resolve().as_posix()
        tries = [(self.by_place, place + x) for x in suffixes]
        tries += [(self.by_ending, stem + x) for stem in stems for x in suffixes]
        if stated:
            in_folder = str(PurePosixPath(stems[0]).with_name(PurePosixPath(stated).name))
            tries += [(self.by_place, _plain(beside)), (self.by_ending, in_folder)]
        found = (index.find_exported(name, label.from_label_studio) for index, name in tries)
        return next(filter(None, found), None)


def _plain(path: str) -> str:
    *folders, name = path.split('/')
    return '/'.join([*(x for x in folders if x and x.casefold() not in ROLES), name])


def _unlabelled(
    entries: Sequence[Entry], labels: Sequence[LabelFile], finder: _ImageFinder, log: ConversionLog
) -> Iterator[Entry]:
    """Less those whose labels were not given, such as another split's: they are not normal."""
    suffixes, listed = {x.path.suffix for x in labels}, {entry.file_name for entry in entries}
    homes = {(finder.source.root / name).parent for name in listed}
    are_beside = any(label.path.resolve().parent in homes for label in labels)
    for name in (name for name in finder.images if name not in listed):
        path = finder.source.root / without_suffix(name)
        places = [
            str(path).replace(*swap)
            for swap in (('/images/', '/labels/'), ('/JPEGImages/', '/Annotations/'))
        ]
        others = [f'{x}{y}' for x in places if x != str(path) for y in suffixes]
        others += [f'{path}{y}' for y in suffixes - SUFFIXES if are_beside]
        if any(Path(other).is_file() for other in others):
            log.add('Images whose label file was not given', name)
        elif (header := finder.source.header(name)) is None or header.sizes:
            log.add('Images without a label file', name)
            yield Entry(name)


def _one_spelling(
    names: Sequence[str], entries: Sequence[Entry], log: ConversionLog
) -> tuple[Disease, ...]:
    """In these tools a label is typed anew for each shape, so its capitals vary."""
    spelling: dict[str, str] = {}
    for name in dict.fromkeys([*names, *(box.disease for x in entries for box in x.boxes)]):
        if (first := spelling.setdefault(folded(name), name)) != name:
            log.add('Names that differ only in capitals, merged', f'{name} = {first}')
    for entry in entries:
        entry.boxes = [replace(x, disease=spelling[folded(x.disease)]) for x in entry.boxes]
        entry.rectangles = set(entry.boxes) if entry.rectangles else set()
    return tuple(map(Disease, spelling.values()))

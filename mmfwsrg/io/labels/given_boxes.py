"""The lesions of the cases to report on, from a person's or another detector's COCO file."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from pathlib import Path

from mmfwsrg.errors import UserError, some, suggest
from mmfwsrg.structures import Case, Disease, Frame, Lesion
from mmfwsrg.structures.reports import ranked

from ..conversion_log import ConversionLog
from ..folder import group_entries
from ..images.reader import read_header
from ..sources import PathIndex, folded
from .annotations import Entry, tidy_boxes
from .coco import read_annotations
from .placing import DrawnOn, placed_boxes


class GivenBoxes:
    """Every box counts, whatever its score. `log` tells what was repaired or not used."""

    def __init__(self, path: Path, cases: Sequence[Case], diseases: Sequence[Disease]) -> None:
        self.path, self.log, self.annotations = path, ConversionLog(), read_annotations(path)
        self.valid = [x.name for x in diseases]
        self.names = {folded(alias): x.name for x in diseases for alias in x.aliases}
        self.names |= {folded(name): name for name in self.valid}
        self.entries = self._locate(cases)

    def lesions(self, case: Case) -> tuple[Lesion, ...]:
        if not any(_full_path(frame) in self.entries for frame in case.frames):
            raise UserError(
                f'{self.path} lists none of its frames ({some((x.name for x in case.frames), 3)}), '
                'so nobody is known to have looked at them. List them, even without boxes.'
            )
        return ranked(lesion for frame in case.frames for lesion in self._on(frame))

    def _locate(self, cases: Sequence[Case]) -> dict[str, list[Entry]]:
        entries, located = self.annotations.entries, defaultdict(list)
        paths = self._match(dict.fromkeys(entry.file_name for entry in entries), cases)
        for entry in chain(*group_entries(entries, self.log).values()):
            if entry.file_name in paths:
                located[paths[entry.file_name]].append(entry)
            elif entry.boxes:
                self.log.add('Boxed images that are in none of the cases', entry.file_name)
        return dict(located)

    def _match(self, names: Collection[str], cases: Sequence[Case]) -> dict[str, str]:
        """Each listed name's file: as `--export coco` calls it, or else by the end of a path."""
        remedy = f'Give each image in {self.path} a file_name with its folder.'
        short = {_full_path(x): _short_path(x, case) for case in cases for x in case.frames}
        uses = Counter(short.values())
        found = {name: path for path, name in short.items() if name in names and uses[name] == 1}
        for spell in (str, short.__getitem__):
            free = short.keys() - found.values()
            index = PathIndex(((spell(path), path) for path in free), remedy)
            for name in [name for name in names if name not in found]:
                if path := index.find_exported(name, self.annotations.from_label_studio):
                    found[name] = path
        listed_as: dict[str, str] = {}
        for name, path in found.items():
            if (other := listed_as.setdefault(path, name)) != name:
                raise UserError(f'{other} and {name} could both be {path}. {remedy}')
        return found

    def _on(self, frame: Frame) -> Iterator[Lesion]:
        for entry in (x for x in self.entries.get(_full_path(frame), ()) if x.boxes):
            if entry.page not in (None, frame.page) and frame.name != frame.file_name:
                continue
            if (entry.page is None and frame.name != frame.file_name) or (
                entry.page or 0
            ) != frame.page:
                raise UserError(
                    f'{self.path} does not say which frame of {entry.file_name} its boxes are on. '
                    'Give its entry in `images` a "page", counting from 0.'
                )
            size = frame.width, frame.height
            drawn_on: DrawnOn = 'upright' if self.annotations.from_label_studio else None
            placed = placed_boxes(entry, size, read_header(frame.path), self.log, drawn_on)
            scores = {x: entry.scores.get(drawn, 1.0) for x, drawn in zip(placed, entry.boxes)}
            for box, score in scores.items():
                if not 0 < score <= 1:
                    raise UserError(
                        f'{self.path}: a score lies above 0 and up to 1, unlike {score}.'
                    )
                for x in () if box.ignore else tidy_boxes([box], size, frame.name, self.log):
                    disease = self._disease(x.disease)
                    yield Lesion(0, frame.name, x.bbox, disease, float(score), origin='given')

    def _disease(self, name: str) -> str:
        if known := name if name in self.valid else self.names.get(folded(name)):
            return known
        raise UserError(
            f'{self.path} has a box of {name!r}, which the model does not know. '
            f'{suggest(name, self.valid)} Rename it, or teach it first.'
        )


def _full_path(frame: Frame) -> str:
    return Path(os.path.abspath(frame.path)).as_posix()


def _short_path(frame: Frame, case: Case) -> str:
    """From the folder that was given as the case, or from the file's own name."""
    given = Path(os.path.abspath(case.source or ''))
    return frame.file_name if given.is_file() else f'{given.name}/{frame.file_name}'

"""A folder of case pages with an index."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mmfwsrg.errors import UserError
from mmfwsrg.files import digest_of, read_json, write_json
from mmfwsrg.io.cases import folder_of
from mmfwsrg.io.exporters.stored import StoredReport
from mmfwsrg.io.sources import folded
from mmfwsrg.progress import progress
from mmfwsrg.structures import Case, CaseReport

from .colours import Colours, disease_colours
from .index import IndexEntry, write_index
from .pages import write_page

SOURCES = '.sources'
"""Records where each page's case was read, and which case was there at the time."""
COLOURS = '.colours'
"""Keeps each disease in its colour when another model adds to the folder."""


class Source(NamedTuple):
    root: str
    is_file: bool
    content: str


class Gallery:
    """A later run adds to the folder, and replaces only the same case from the same place.

    With `show_truth` the pages are those of one test, and a later test replaces them.
    """

    def __init__(
        self, folder: Path, colours: Colours, taught: Mapping[str, int], show_truth: bool = False
    ) -> None:
        self.folder, self.taught, self.show_truth = folder, taught, show_truth
        self.tested: list[IndexEntry] = []
        self.sources: dict[str, Source] = {}
        self.taken = {'index', 'lesions.coco'}
        if not show_truth:
            written = (
                x for x in folder.glob('*') if x.suffix.lower() in ('.json', '.html', '.dcm')
            )
            if (folder / SOURCES).exists():
                self.sources = {k: Source(*x) for k, x in read_json(folder / SOURCES).items()}
            self.taken |= {*(folded(path.stem) for path in written), *map(folded, self.sources)}
            if (folder / COLOURS).exists():
                colours = disease_colours(colours, read_json(folder / COLOURS))
        self.colours = colours
        self.earlier: dict[Source, list[str]] = {}
        for name, source in self.sources.items():
            self.earlier.setdefault(source, []).append(name)
        self.namesakes: Counter[str] = Counter()

    def claim(self, case: Case) -> str:
        """The stem of the case's files. It is its own, also where the disk ignores capitals."""
        source = _source_of(case)
        if source and self.earlier.get(source):
            return self.earlier[source].pop(0)
        name = stem = re.sub(r'[\x00-\x1f<>:"/\\|?*]|^\.', '_', case.id)[:80] or '_'
        while folded(name) in self.taken:
            self.namesakes[stem] += 1
            name = f'{stem}-{self.namesakes[stem] + 1}'
        self.taken.add(folded(name))
        if source:
            self.sources[name] = source
        return name

    def save_claims(self) -> None:
        if not self.show_truth:
            write_json(self.folder / SOURCES, self.sources, indent=None)
            write_json(self.folder / COLOURS, self.colours)

    def write(self, name: str, case: Case, report: CaseReport) -> None:
        page = self.folder / f'{name}.html'
        write_page(page, case, report, self.colours, self.taught, self.show_truth)
        write_json(self.folder / f'{name}.json', report.to_json())
        if self.show_truth:
            self.tested.append(IndexEntry.of(page.name, report, case.diseases))

    def add(self, case: Case, report: CaseReport) -> None:
        self.write(self.claim(case), case, report)

    def finish(self, failures: Mapping[str, str]) -> Path:
        # A case that failed gives up its name.
        self.sources = {
            k: x for k, x in self.sources.items() if (self.folder / f'{k}.json').exists()
        }
        self.save_claims()
        entries = self.tested if self.show_truth else self._stored_entries()
        write_index(
            index := self.folder / 'index.html', entries, self.colours, self.taught, failures
        )
        return index

    def stored(self) -> Iterator[StoredReport]:
        """Those of this run and of earlier ones. A case that was given twice comes once."""
        for source, name in {source: name for name, source in self.sources.items()}.items():
            if (path := self.folder / f'{name}.json').exists():
                yield StoredReport(name, read_json(path), Path(source.root), source.is_file)

    def _stored_entries(self) -> Iterator[IndexEntry]:
        others = sorted(x.stem for x in self.folder.glob('*.html') if x.stem not in self.sources)
        for name in progress([*others, *self.sources], 'Writing the index'):
            with suppress(UserError, KeyError, TypeError):  # Missing, or not one of our reports.
                stored = read_json(self.folder / f'{name}.json')
                yield IndexEntry.of(f'{name}.html', CaseReport.summary_of(stored))


def _source_of(case: Case) -> Source | None:
    """A disc drive or an inbox holds another patient each day, so the path alone does not tell."""
    if case.source is None:
        return None
    folder = folder_of(given := Path(case.source))
    content = case.study or digest_of(case.frames[len(case.frames) // 2].path)
    return Source(os.path.abspath(folder or given), folder is None, content[:32])

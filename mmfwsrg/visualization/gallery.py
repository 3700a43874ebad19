"""A folder of case pages with an index."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from mmfwsrg.errors import UserError
from mmfwsrg.files import read_json, write_json
from mmfwsrg.io.cases import folder_of
from mmfwsrg.io.exporters.stored import StoredReport
from mmfwsrg.io.sources import folded
from mmfwsrg.structures import Case, CaseReport

from .colours import Colours, disease_colours
from .index import IndexEntry, write_index
from .pages import write_page

SOURCES = '.sources'
"""Records where each page's case was read, and which case was there at the time."""
COLOURS = '.colours'
"""Keeps each disease in its colour when another model adds to the folder."""


class Gallery:
    """A later run adds to the folder, and replaces only the same case from the same place.

    With `show_truth` the pages are those of one test, and a later test replaces them.
    """

    def __init__(
        self, folder: Path, colours: Colours, taught: Mapping[str, int], show_truth: bool = False
    ) -> None:
        self.folder, self.taught, self.show_truth = folder, taught, show_truth
        self.entries: list[IndexEntry] = []
        self.sources: dict[str, dict[str, Any]] = {}
        self.taken = {'index', 'lesions.coco'}
        if not show_truth:
            written = (
                x for x in folder.glob('*') if x.suffix.lower() in ('.json', '.html', '.dcm')
            )
            self.taken |= {folded(path.stem) for path in written}
            self.sources = read_json(folder / SOURCES) if (folder / SOURCES).exists() else {}
            if (folder / COLOURS).exists():
                colours = disease_colours(colours, read_json(folder / COLOURS))
        self.colours = colours
        self.earlier = {(x['root'], x['content']): name for name, x in self.sources.items()}

    def claim(self, case_id: str) -> str:
        """A file name of its own for each case, also where the disk ignores capitals."""
        stem = re.sub(r'[\x00-\x1f<>:"/\\|?*]|^\.', '_', case_id)[:80] or '_'
        names = (stem if n == 1 else f'{stem}-{n}' for n in count(1))
        name = next(name for name in names if folded(name) not in self.taken)
        self.taken.add(folded(name))
        return name

    def add(self, case: Case, report: CaseReport) -> str:
        """Returns the stem of the case's files."""
        source = _source_of(case)
        earlier = source and self.earlier.pop((source['root'], source['content']), None)
        name = earlier or self.claim(case.id)
        page = self.folder / f'{name}.html'
        write_page(page, case, report, self.colours, self.taught, self.show_truth)
        write_json(self.folder / f'{name}.json', report.to_json())
        truth = case.diseases if self.show_truth else None
        self.entries.append(IndexEntry.of(page.name, report, truth))
        if source:
            self.sources[name] = source
        return name

    def finish(self, failures: Mapping[str, str]) -> Path:
        earlier = () if self.show_truth else self._earlier_entries()
        index = self.folder / 'index.html'
        write_index(index, [*earlier, *self.entries], self.colours, self.taught, failures)
        if self.sources:
            write_json(self.folder / SOURCES, self.sources)
            write_json(self.folder / COLOURS, self.colours)
        return index

    def stored(self) -> Iterator[StoredReport]:
        """Those of this run and of earlier ones. A case that was given twice comes once."""
        for name in {(x['root'], x['content']): name for name, x in self.sources.items()}.values():
            if (path := self.folder / f'{name}.json').exists():
                source = self.sources[name]
                yield StoredReport(name, read_json(path), Path(source['root']), source['is_file'])

    def _earlier_entries(self) -> Iterator[IndexEntry]:
        written = {entry.page for entry in self.entries}
        for page in sorted(self.folder.glob('*.html')):
            if page.name not in written and (stored := page.with_suffix('.json')).exists():
                with suppress(UserError, KeyError, TypeError):  # Not one of our reports.
                    yield IndexEntry.of(page.name, CaseReport.summary_of(read_json(stored)))


def _source_of(case: Case) -> dict[str, Any] | None:
    """A disc drive or an inbox holds another patient each day, so the path alone does not tell."""
    if case.source is None:
        return None
    folder = folder_of(given := Path(case.source))
    content = case.study
    if content is None:
        with case.frames[len(case.frames) // 2].path.open('rb') as file:
            content = hashlib.file_digest(file, 'sha256').hexdigest()
    root = os.path.abspath(folder or given)
    return {'root': root, 'is_file': folder is None, 'content': content}

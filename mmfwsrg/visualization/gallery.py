"""A folder of case pages with an index."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from mmfwsrg.errors import UserError
from mmfwsrg.files import read_json, write_json
from mmfwsrg.structures import Case, CaseReport

from .pages import IndexEntry, write_index, write_page

SOURCES = '.sources'
"""Records the full path from which each page's case was read."""


def _folded(name: str) -> str:
    return unicodedata.normalize('NFC', name).casefold()


class Gallery:
    """A later run adds to the folder, and replaces only a case that it reads from the same place.

    With `show_truth` the pages are those of one test, and a later test replaces them.
    """

    def __init__(self, folder: Path, taught: Mapping[str, int], show_truth: bool = False) -> None:
        self.folder, self.taught, self.show_truth = folder, taught, show_truth
        self.entries: list[IndexEntry] = []
        self.sources: dict[str, str] = {}
        self.taken = {'index'}
        if not show_truth:
            self.taken |= {
                _folded(x.stem) for x in folder.glob('*') if x.suffix in ('.json', '.html')
            }
            self.sources = read_json(folder / SOURCES) if (folder / SOURCES).exists() else {}
        self.earlier = {source: name for name, source in self.sources.items()}

    def claim(self, case_id: str) -> str:
        """A file name of its own for each case, also where the disk ignores capitals."""
        stem = re.sub(r'[\x00-\x1f<>:"/\\|?*]|^\.', '_', case_id)[:80] or '_'
        names = (stem if n == 1 else f'{stem}-{n}' for n in count(1))
        name = next(name for name in names if _folded(name) not in self.taken)
        self.taken.add(_folded(name))
        return name

    def add(self, case: Case, report: CaseReport) -> None:
        source = case.source and str(Path(case.source).resolve())
        name = (source and self.earlier.pop(source, None)) or self.claim(case.id)
        page = self.folder / f'{name}.html'
        write_page(page, case, report, self.taught, self.show_truth)
        write_json(self.folder / f'{name}.json', report.to_json())
        self.entries.append(IndexEntry(page.name, report))
        if source:
            self.sources[name] = source

    def finish(self, failures: Mapping[str, str]) -> Path:
        earlier = () if self.show_truth else self._earlier_entries()
        write_index(index := self.folder / 'index.html', [*earlier, *self.entries], failures)
        if self.sources:
            write_json(self.folder / SOURCES, self.sources)
        return index

    def _earlier_entries(self) -> Iterator[IndexEntry]:
        written = {entry.page for entry in self.entries}
        for page in sorted(self.folder.glob('*.html')):
            if page.name not in written and (stored := page.with_suffix('.json')).exists():
                with suppress(UserError, KeyError, TypeError):  # Not one of our reports.
                    yield IndexEntry(page.name, CaseReport.summary_of(read_json(stored)))

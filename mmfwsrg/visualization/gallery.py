"""A folder of case pages with an index."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from mmfwsrg.files import write_json
from mmfwsrg.structures import Case, CaseReport

from .pages import IndexEntry, write_index, write_page


def _folded(name: str) -> str:
    return unicodedata.normalize('NFC', name).casefold()


@dataclass
class Gallery:
    folder: Path
    taught: Mapping[str, int]
    show_truth: bool = False
    entries: list[IndexEntry] = field(default_factory=list)
    taken: set[str] = field(default_factory=lambda: {'index'})

    def claim(self, case_id: str) -> str:
        """A file name of its own for each case, also where the disk ignores capitals."""
        stem = re.sub(r'[\x00-\x1f<>:"/\\|?*]|^\.', '_', case_id)[:80] or '_'
        names = (stem if n == 1 else f'{stem}-{n}' for n in count(1))
        name = next(name for name in names if _folded(name) not in self.taken)
        self.taken.add(_folded(name))
        return name

    def add(self, case: Case, report: CaseReport) -> None:
        name = self.claim(case.id)
        page = self.folder / f'{name}.html'
        write_page(page, case, report, self.taught, self.show_truth)
        write_json(self.folder / f'{name}.json', report.to_json())
        self.entries.append(IndexEntry(page.name, report))

    def finish(self, failures: Mapping[str, str]) -> Path:
        write_index(index := self.folder / 'index.html', self.entries, failures)
        return index

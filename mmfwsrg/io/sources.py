"""Finds the files that an annotation file names, which is rarely by their path on this disk."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from mmfwsrg.errors import UserError, some
from mmfwsrg.files import walk_files

from .images.headers import Header
from .images.reader import read_header
from .limits import LimitError, at_most_files

RECORD = 'conversion.json'
UPLOAD_PREFIX = re.compile(r'(?<![^/])[0-9a-f]{8}(-|__)(?=[^/]+$)')
"""What Label Studio puts before the name of an uploaded file."""


class PathIndex:
    """Takes pairs of a path by which a file may be listed, and the file's own name."""

    def __init__(self, paths: Iterable[tuple[str, str]], remedy: str) -> None:
        self.remedy = remedy
        self._by_ending: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for pair in paths:
            for ending in _endings(pair[0]):
                self._by_ending[ending].append(pair)

    def find(self, listed: str) -> str | None:
        """The file whose path ends with the listed one, or is the end of it.

        A shared file name is not enough: every case may have a frame called 1.jpeg.
        """
        for i, ending in enumerate(_endings(listed)):
            found = self._by_ending.get(ending, [])
            whole = [x for x in found if x[0].count('/') == ending.count('/')]
            found = whole or (found if i == 0 else [])
            names = {x[1] for x in found if listed.endswith(x[0])} or {x[1] for x in found}
            if len(names) > 1:
                raise UserError(f'{listed} could be any of {some(sorted(names))}. {self.remedy}')
            if names:
                return names.pop()
        return None

    def find_exported(self, listed: str, from_label_studio: bool) -> str | None:
        """Also as a tool may have quoted it, or prefixed it on upload."""
        plain = unquote(listed.rpartition('?d=')[2])
        spellings = [listed, plain, *[UPLOAD_PREFIX.sub('', plain)] * from_label_studio]
        return next(filter(None, map(self.find, spellings)), None)


class SourceFiles(PathIndex):
    """The files under a folder. Only paths that were found there ever reach the output."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise UserError(f'{root} is not a folder. Check the path, and unpack any archive.')
        self.root = root.resolve()
        self.names = sorted(at_most_files(walk_files(self.root, unless=RECORD), root))
        self.present = set(self.names)
        self.label_files: set[Path] = set()
        """Masks may lie among the images, and are none of them."""
        self._headers: dict[str, Header | None] = {}
        super().__init__(
            zip(self.names, self.names),
            f'They are in {self.root}. Give the folder that the annotations were made from, or '
            'move the copies away.',
        )

    def header(self, name: str) -> Header | None:
        """None if the file is missing or unreadable."""
        if name in self.present and name not in self._headers:
            try:
                self._headers[name] = read_header(self.root / name)
            except UserError as error:
                if isinstance(error, LimitError) or isinstance(error.__cause__, ImportError):
                    raise
                self._headers[name] = None
        return self._headers.get(name)


def folded(name: str) -> str:
    """As a disk that ignores capitals and the form of accents compares it."""
    return unicodedata.normalize('NFC', name).casefold()


def _endings(name: str) -> list[str]:
    parts = [part for part in folded(name).split('/') if part not in ('', '.')]
    return ['/'.join(parts[i:]) for i in range(len(parts))]

"""Finds the files that an annotation file names, which is rarely by their path on this disk."""

import unicodedata
from collections import defaultdict
from pathlib import Path

from mmfwsrg.errors import UserError, some
from mmfwsrg.files import walk_files

RECORD = 'conversion.json'


class SourceFiles:
    """The files under a folder. Only paths that were found there ever reach the output."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise UserError(f'{root} is not a folder. Check the path, and unpack any archive.')
        self.root = root.resolve()
        self.names = sorted(walk_files(self.root, unless=RECORD))
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        for name in self.names:
            for ending in _endings(name):
                self._by_ending[ending].append(name)

    def find(self, listed: str) -> str | None:
        """The file whose path ends with the listed one, or is the end of it.

        A shared file name is not enough: every case may have a frame called 1.jpeg.
        """
        for i, ending in enumerate(_endings(listed)):
            found = self._by_ending.get(ending, [])
            whole = [name for name in found if name.count('/') == ending.count('/')]
            found = whole or (found if i == 0 else [])
            found = [name for name in found if listed.endswith(name)] or found
            if len(found) > 1:
                raise UserError(
                    f'{listed} could be any of {some(found)} in {self.root}. '
                    'Give the folder that the annotations were made from, or move the copies away.'
                )
            if found:
                return found[0]
        return None


def _endings(name: str) -> list[str]:
    parts = unicodedata.normalize('NFC', name).casefold().split('/')
    parts = [part for part in parts if part not in ('', '.')]
    return ['/'.join(parts[i:]) for i in range(len(parts))]

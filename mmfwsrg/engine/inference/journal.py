"""What lets several processes share a long run of `report`, and a later run finish it."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from mmfwsrg.files import atomic_write, write_text


class Journal:
    """A folder with the run's plan, and with the cases that each process has finished.

    They are plain files that one process each appends to, as a network disk can share those.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def start(self, settings: str, plan: Iterable[Any]) -> None:
        """What was finished under other settings no longer counts."""
        if not (path := self.folder / 'settings').exists() or path.read_text() != settings:
            self.remove()
            write_text(path, settings)
        with atomic_write(self.folder / 'plan') as file:
            file.writelines(f'{json.dumps(item)}\n'.encode() for item in plan)

    def plan(self) -> Iterator[Any]:
        with (self.folder / 'plan').open() as file:
            yield from map(json.loads, file)

    def finished(self) -> dict[str, Any]:
        outcomes: dict[str, Any] = {}
        for path in self.folder.glob('*.finished'):
            with path.open() as file:
                for line in file:
                    with suppress(ValueError):  # A kill may cut the last line short.
                        outcomes |= json.loads(line)
        return outcomes

    def note(self, process: int, outcomes: dict[str, Any]) -> None:
        with (self.folder / f'{process}.finished').open('a') as file:
            file.write(f'\n{json.dumps(outcomes)}')

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

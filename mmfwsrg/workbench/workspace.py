"""The workspace folder, and its database."""

import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.resources import files
from pathlib import Path
from threading import RLock
from typing import Any

from mmfwsrg.apis.interactive import UserError, locked

FORMAT = 1
DATABASE = 'workspace.sqlite'


class Workspace:
    """One connection, which threads take in turn. A transaction is on the disk once it ends."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.cache, self.turn = folder, folder / 'cache', RLock()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as stack:
            stack.enter_context(locked(folder, 'Use its page, or stop it first.'))
            self.cache.mkdir(mode=0o700, exist_ok=True)
            if not (path := folder / DATABASE).exists():
                path.touch(mode=0o600)
            self.connection = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
            stack.callback(self.connection.close)
            self.connection.row_factory = sqlite3.Row
            self._prepare(path)
            self.resources = stack.pop_all()

    def _prepare(self, path: Path) -> None:
        try:
            version, tables = self.value('PRAGMA user_version'), self.value('PRAGMA schema_version')
        except sqlite3.DatabaseError as error:
            raise UserError(f'{path} is damaged ({error}). Restore it from a backup.') from None
        if tables and version != FORMAT:
            raise UserError(f'{path} has format {version}, not {FORMAT}. Upgrade mmfwsrg.')
        self.connection.executescript('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL')
        if not tables:
            schema = (files(__package__) / 'schema.sql').read_text('utf-8')
            self.connection.executescript(f'BEGIN; {schema} PRAGMA user_version = {FORMAT}; COMMIT')
        if self.setting('token') is None:
            self.set('token', secrets.token_urlsafe(24))

    def close(self) -> None:
        with self.turn:
            self.resources.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.turn, self.connection:
            self.connection.execute('BEGIN IMMEDIATE')
            yield

    def run(self, sql: str, *values: Any, **named: Any) -> list[sqlite3.Row]:
        with self.turn:
            return self.connection.execute(sql, named or values).fetchall()

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.turn:
            self.connection.executemany(sql, rows)

    def column(self, sql: str, *values: Any, **named: Any) -> list[Any]:
        return [row[0] for row in self.run(sql, *values, **named)]

    def value(self, sql: str, *values: Any, **named: Any) -> Any:
        return next(iter(self.column(sql, *values, **named)), None)

    def setting(self, key: str) -> Any:
        return self.value('SELECT value FROM settings WHERE key = ?', key)

    def set(self, key: str, value: Any) -> None:
        self.run('REPLACE INTO settings VALUES (?, ?)', key, value)


def storable(text: object) -> str:
    """A file name that is not valid UTF-8 has characters that only an escape can hold."""
    return str(text).encode(errors='backslashreplace').decode()

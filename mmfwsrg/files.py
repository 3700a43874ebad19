"""Writes that leave either the old file or the whole new one, and strict JSON."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from mmfwsrg.errors import UserError


def require_free(path: Path) -> None:
    # Resolved, as `new/../model.pth` seems free for as long as `new` is missing.
    if path.resolve().exists():
        raise UserError(f'{path} exists, and a checkpoint is never overwritten. Choose a new name.')


def digest_of(path: Path) -> str:
    with path.open('rb') as file:
        return hashlib.file_digest(file, 'sha256').hexdigest()


def is_checkpoint(path: Path) -> bool:
    """Whether it starts as torch's archives do, whatever its name."""
    if not path.is_file():
        return False
    with path.open('rb') as file:
        start = file.read(512)
    return start.startswith(b'PK') and b'/data.pkl' in start


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    if is_checkpoint(path):
        require_free(path)
    partial = path.with_name(f'.{path.name}.{os.getpid()}.partial')
    try:
        with partial.open('wb') as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path, remedy: str) -> Iterator[None]:
    """Keeps other processes out, and clears away what a killed one left half written."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / '.lock', timeout=0, thread_local=False).acquire()
    except Timeout:
        raise UserError(f'Another run is using {folder}. {remedy}') from None
    with held:
        for leftover in folder.glob('.*.[0-9]*.partial'):
            if leftover.is_file():
                leftover.unlink()
        yield


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        # A file name that is not valid UTF-8 has characters that only an escape can hold.
        file.write(text.encode(errors='backslashreplace'))


def write_json(path: Path, value: Any, indent: int | None = 1) -> None:
    write_text(path, json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False) + '\n')


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        raise UserError(f'{path} does not exist. Check the path.') from None
    except ValueError as error:
        raise UserError(f'{path} is not valid UTF-8 JSON: {error}. Export it again.') from None


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding='utf-8-sig')
    except UnicodeDecodeError:
        raise UserError(f'{path} is not UTF-8 text. Save it again, in UTF-8.') from None


def set_aside(folder: Path, names: Iterable[str]) -> Path | None:
    """Moves what is about to be written again into a new folder under `earlier/`."""
    present = [folder / name for name in names if (folder / name).exists()]
    if not present:
        return None
    shelf = next(p for n in count(1) if not (p := folder / 'earlier' / str(n)).exists())
    shelf.mkdir(parents=True)
    for path in present:
        path.rename(shelf / path.name)
    return shelf


def walk_files(root: Path, unless: str | None = None) -> Iterator[str]:
    """Relative paths. It passes over hidden files, and subfolders with a file called `unless`."""
    for folder, folders, files in os.walk(root, followlinks=True):
        here = Path(folder)
        above = {path.resolve() for path in here.parents} if here.is_symlink() else set()
        if (here != root and unless in files) or here.resolve() in above:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(('.', '__MACOSX'))]
        prefix = '' if here == root else f'{here.relative_to(root).as_posix()}/'
        yield from (prefix + name for name in files if not name.startswith('.'))

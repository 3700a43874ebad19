"""A bounded cache on the disk for what is derived from patients' images."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from platformdirs import user_cache_path

DISK_BYTES = 4 * 2**30
FOLDER_VARIABLE = 'MMFWSRG_CACHE'
NONCE_BYTES = 12


class SealedStore:
    """Each entry is encrypted with a 32-byte secret that is not stored: a digest of the image that
    it came from. So it tells nothing to anyone who lacks that image.

    A cache only saves time, so a damaged entry or a disk that cannot be written is no error.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.room = folder, 0

    @classmethod
    def of_this_user(cls) -> Self | None:
        name = os.environ.get(FOLDER_VARIABLE)
        return None if name == 'off' else cls(Path(name or user_cache_path('mmfwsrg')))

    def get(self, secret: bytes) -> bytes | None:
        try:
            os.utime(path := self._path(secret))
            sealed = memoryview(path.read_bytes())
            return AESGCM(secret).decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], None)
        except (OSError, InvalidTag, ValueError):
            return None

    def put(self, secret: bytes, content: bytes) -> None:
        nonce = os.urandom(NONCE_BYTES)
        sealed = nonce + AESGCM(secret).encrypt(nonce, content, None)
        with suppress(OSError):
            if len(sealed) > self.room:
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self.room = self._make_room()
            self.room -= len(sealed)
            self._path(secret).write_bytes(sealed)

    def _path(self, secret: bytes) -> Path:
        return self.folder / f'{hashlib.sha256(secret).hexdigest()}.features'

    def _make_room(self) -> int:
        """Deletes the longest unused entries until a tenth of the bound is free. Returns no more
        than that tenth, as other processes fill the folder too."""
        files = []
        for path in self.folder.glob('*.features'):
            with suppress(FileNotFoundError):
                files.append(((status := path.stat()).st_mtime_ns, status.st_size, path))
        room = DISK_BYTES - sum(size for _, size, _ in files)
        for _, size, path in sorted(files):
            if room >= DISK_BYTES // 10:
                break
            path.unlink(missing_ok=True)
            room += size
        return DISK_BYTES // 10

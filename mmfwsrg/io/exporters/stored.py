"""A case report as a folder of results holds it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class StoredReport:
    name: str
    """The stem of its files, which is unique in the folder."""
    content: dict[str, Any]
    root: Path
    """The folder or the one file that its frames were read from."""
    is_file: bool

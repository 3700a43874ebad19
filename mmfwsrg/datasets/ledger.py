"""An account of what was repaired or dropped."""

from collections import defaultdict
from collections.abc import Iterable


def some(names: Iterable[object], shown: int = 5) -> str:
    """The first few of a list that may be long, for a message."""
    unique = [str(name) for name in dict.fromkeys(names)]
    rest = f' and {len(unique) - shown:,} more' if len(unique) > shown else ''
    return (', '.join(unique[:shown]) or 'nothing') + rest


class Ledger:
    """Maps what happened to the cases, frames or boxes that it happened to."""

    def __init__(self) -> None:
        self.entries: dict[str, list[str]] = defaultdict(list)

    def add(self, what: str, name: str) -> None:
        self.entries[what].append(name)

    def notes(self) -> tuple[str, ...]:
        return tuple(
            f'{what}: {len(names):,} ({some(names)})' for what, names in self.entries.items()
        )

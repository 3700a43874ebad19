"""An account of what was repaired or dropped."""

from collections import defaultdict

from mmfwsrg.errors import some


class ConversionLog:
    """Maps what happened to the cases, frames or boxes that it happened to."""

    def __init__(self) -> None:
        self.entries: dict[str, list[str]] = defaultdict(list)

    def add(self, what: str, name: str) -> None:
        self.entries[what].append(name)

    def notes(self) -> tuple[str, ...]:
        return tuple(
            f'{what}: {len(names):,} ({some(names)})' for what, names in self.entries.items()
        )

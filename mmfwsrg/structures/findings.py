"""One disease in one place, with what was measured and predicted of it."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Size:
    """The sides of a box."""

    long: float
    short: float
    unit: str
    """mm where the file gives the pixels' spacing, and otherwise px."""


@dataclass(frozen=True, slots=True)
class Change:
    """From the first frame that shows a lesion to the last, as ratios of last to first."""

    area: float
    brightness: float
    """Relative to the lesion's surroundings, so that exposure does not count."""
    dark: bool
    """Whether it is darker than its surroundings."""


@dataclass(frozen=True, slots=True)
class Finding:
    disease: str
    lesions: tuple[int, ...]
    taught: bool
    frames: tuple[str, ...]
    count: int
    """The most lesions that one frame shows. Those of two views may be the same."""
    size: Size
    """Of its largest lesion."""
    change: Change | None = None
    place: str | None = None
    descriptions: tuple[str, ...] = ()
    laterality: str | None = None
    """As its frames' files state it."""

    def to_json(self) -> dict[str, Any]:
        return {key: list(x) if isinstance(x, tuple) else x for key, x in asdict(self).items()}

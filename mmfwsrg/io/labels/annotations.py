"""What the reader of every label format gives."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from mmfwsrg.structures import Case, Disease, TrueBox

from ..conversion_log import ConversionLog
from ..images.headers import Size


@dataclass(slots=True)
class Entry:
    """One listed frame, with None for what the labels do not state, and its boxes as drawn."""

    file_name: str
    size: Size | None = None
    page: int | None = None
    case_id: str | None = None
    frame_index: float | None = None
    annotated: bool = True
    boxes: list[TrueBox] = field(default_factory=list)
    rectangles: set[TrueBox] = field(default_factory=set)
    """Those of Label Studio, which are in upright pixels whichever size it states."""
    in_shares: bool = False
    """Whether the boxes are shares of the frame's width and height."""
    scores: dict[TrueBox, float] = field(default_factory=dict)
    """Of the boxes that a detector drew."""

    def is_annotated_with(self, kept: Collection[TrueBox]) -> bool:
        """Whether the frame is annotated. One that lost all its boxes is not thereby normal."""
        return self.annotated and (bool(kept) or not self.boxes)


@dataclass(frozen=True, slots=True)
class Annotations:
    diseases: tuple[Disease, ...]
    entries: list[Entry]
    cases: dict[str, Case] = field(default_factory=dict)
    """Without their frames."""
    from_label_studio: bool = False
    time_series: bool = False


def merge_diseases(diseases: Iterable[Disease]) -> tuple[Disease, ...]:
    """Categories that share a name are one disease."""
    aliases: dict[str, tuple[str, ...]] = {}
    for disease in diseases:
        aliases[disease.name] = (*aliases.get(disease.name, ()), *disease.aliases)
    return tuple(Disease(name, tuple(dict.fromkeys(known))) for name, known in aliases.items())


def tidy_boxes(
    boxes: Iterable[TrueBox], size: Size, frame: str, log: ConversionLog
) -> tuple[TrueBox, ...]:
    kept: dict[TrueBox, None] = {}
    for box in boxes:
        x1, y1, x2, y2 = (round(min(max(v, 0.0), end), 3) for v, end in zip(box.bbox, size * 2))
        tidy = TrueBox(box.disease, (float(x1), float(y1), float(x2), float(y2)), box.ignore)
        if x2 <= x1 or y2 <= y1:
            log.add('Boxes dropped for having no area inside their frame', frame)
        elif tidy in kept:
            log.add('Repeated boxes kept once', frame)
        else:
            kept[tidy] = None
            if math.dist(tidy.bbox, box.bbox) > 0.01:
                log.add('Boxes clipped at the border', frame)
    return tuple(kept)

"""How a taught disease did on examples that were left out in turn."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from mmfwsrg.evaluation.metrics.detection import HIT_IOU
from mmfwsrg.structures import Box, Frame, Lesion
from mmfwsrg.structures.boxes import iou

from .support import Support

NEAR_IOU = 0.1
"""From here a box lies on a lesion, however badly it fits."""


@dataclass(frozen=True)
class Assessment:
    frames: int
    """Those with a box of the disease."""
    absences: int
    """The frames taken as examples of its absence."""
    lesions: int
    found: int | None = None
    """The left-out lesions that a counted box lay on. None if there was only one example."""
    well_boxed: int = 0
    """Those of them whose box fitted, at an IoU of 0.5."""
    false_alarms: int = 0
    """The left-out frames with a counted box that lay on no lesion."""
    confused_with: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        support: Support,
        left_out: Mapping[Frame, Sequence[Lesion]],
        confused_with: Iterable[str],
    ) -> 'Assessment':
        """`left_out` has each frame's lesions by a model that was not fitted to that frame."""
        name, boxed = support.name, support.boxed
        given = len(boxed), len(support.frames) - len(boxed)
        lesions = sum(len(true_boxes(frame, name)) for frame in boxed)
        if not left_out:
            return cls(*given, lesions)
        overlaps, false_alarms = [], 0
        for frame, own in left_out.items():
            said = [x.bbox for x in own if x.counted and x.disease == name]
            overlaps += iou(said, true_boxes(frame, name)).max(0, initial=0).tolist()
            false_alarms += any(is_false(box, frame, name) for box in said)
        found, well_boxed = (sum(x >= bar for x in overlaps) for bar in (NEAR_IOU, HIT_IOU))
        return cls(*given, lesions, found, well_boxed, false_alarms, sorted(confused_with))

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {'confused_with': list(self.confused_with)}

    def lines(self) -> Iterator[str]:
        yield (
            f'Taught from {count(self.lesions, "lesion")} on {count(self.frames, "frame")}, and '
            f'{count(self.absences, "frame")} without a box as examples of absence.'
        )
        if self.found is None:
            yield 'One example cannot be left out, so nothing is known of how well it is found.'
        else:
            yield (
                f'Left out in turn: found {self.found} of {self.lesions}, {self.well_boxed} with a '
                f'box that fits; false alarms on {self.false_alarms} of '
                f'{count(self.frames + self.absences, "frame")}.'
            )
        if self.confused_with:
            yield f'Warning: it is confused with {", ".join(self.confused_with)}.'
        yield from (f'What would help: {advice}' for advice in self.advice())

    def advice(self) -> Iterator[str]:
        if self.confused_with:
            yield 'more examples. If the warning stays, train on the disease instead.'
        elif self.found is None or self.found < 0.7 * self.lesions:
            yield 'boxed frames of more patients, with a box on every lesion in them.'
        elif self.well_boxed < 0.5 * self.found:
            yield 'tight boxes, one for each lesion.'
        if self.false_alarms > 0.2 * (self.frames + self.absences):
            yield 'frames without the disease that show what it is mistaken for.'


def count(number: int, noun: str) -> str:
    return f'{number:,} {noun}' + 's' * (number != 1)


def true_boxes(frame: Frame, name: str) -> list[Box]:
    return [box.bbox for box in frame.boxes if box.disease == name and not box.ignore]


def is_false(box: Box, frame: Frame, name: str) -> bool:
    """Whether the box touches neither a lesion of the disease nor a region to ignore. In a frame
    that is not annotated, only a box on a rejected place is known to be false."""
    if not frame.annotated:
        return bool(iou([box], frame.rejected).any())
    excuses = [x.bbox for x in frame.boxes if x.disease == name or x.ignore]
    return not iou([box], excuses).any()


def claimants(name: str, lesions: Mapping[Frame, Sequence[Lesion]]) -> set[str]:
    """The other diseases whose counted boxes lie on at least half of this one's lesions."""
    claims: list[set[str]] = []
    for frame, own in lesions.items():
        others = [x for x in own if x.counted and x.disease != name]
        for column in iou([x.bbox for x in others], true_boxes(frame, name)).T:
            claims.append({x.disease for x, overlap in zip(others, column) if overlap >= HIT_IOU})
    names = set().union(*claims)
    return {other for other in names if 2 * sum(other in x for x in claims) >= len(claims)}

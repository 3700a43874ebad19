"""All that a person did to one case, and how it combines with the model's lesions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from mmfwsrg.apis.interactive import Box, Case, Frame, Lesion, TrueBox, UserError, iou, ranked

MOST_BOXES, MOST_EDITS, LONGEST_SENTENCE = 20_000, 200, 2_000
SAME_LESION, SAME_BOX, INSIDE = 0.3, 0.5, 0.8
"""Two IoUs, and the share of a box that lies in another."""

Key = Annotated[str, Field(pattern=r'^[a-z][a-z0-9-]{0,40}$')]
"""Chosen by the page. It starts with a letter, unlike the number of a model's lesion."""
Anchor = tuple[int, str, Box]
"""The frame, disease and box of a lesion that a sentence rests on."""


class Record(BaseModel):
    model_config = ConfigDict(extra='forbid', allow_inf_nan=False)


class PersonsBox(Record):
    id: Key
    frame: int = Field(ge=0)
    bbox: Box
    disease: str
    origin: Literal['drawn', 'accepted', 'rejected']
    score: float = Field(default=1, gt=0, le=1)
    replaces: Box | None = None
    """The model's box that it began as."""

    def settles(self, lesion: Lesion) -> bool:
        """Whether the person has thereby decided on this lesion of the same frame."""
        [overlaps] = iou([lesion.bbox], [self.bbox, self.replaces or self.bbox])
        if lesion.disease != self.disease:
            return self.origin == 'drawn' and overlaps[0] >= SAME_BOX
        inside = iou([lesion.bbox], [self.bbox], crowd=True).item()
        return overlaps.max() >= SAME_LESION or inside >= INSIDE


class Edit(Record):
    """A person's sentence. An empty one deletes the model's."""

    id: Key
    text: str = Field(max_length=LONGEST_SENTENCE)
    draft: str | None = None
    """The model's sentence that it replaces."""
    anchors: list[Anchor] = []
    position: int = Field(default=0, ge=0)
    """Its place in the report while it replaces no sentence."""


class Signature(Record):
    """What a person saw on marking the case as reviewed."""

    diseases: list[str]
    """The case says nothing about a disease that was named later."""
    text: str


class Review(Record):
    boxes: list[PersonsBox] = Field(default=[], max_length=MOST_BOXES)
    edits: list[Edit] = Field(default=[], max_length=MOST_EDITS)
    signature: Signature | None = None

    @property
    def checked(self) -> list[str]:
        return self.signature.diseases if self.signature else []

    @property
    def state(self) -> str:
        return 'reviewed' if self.signature else 'edited' if self.boxes or self.edits else 'new'

    def check(self, case: Case) -> None:
        for box in self.boxes:
            frame = case.frames[box.frame] if box.frame < len(case.frames) else None
            x1, y1, x2, y2 = box.bbox
            if not (frame and 0 <= x1 < x2 <= frame.width and 0 <= y1 < y2 <= frame.height):
                raise UserError(f'The box {list(box.bbox)} does not lie in a frame of {case.id}.')

    def evidence(self, disease: str) -> tuple[list[tuple[int, Box, bool]], bool]:
        """All in it that can change the disease's lesson."""
        own = [
            (x.frame, x.bbox, x.origin == 'rejected') for x in self.boxes if x.disease == disease
        ]
        return sorted(own), disease in self.checked

    def renamed(self, old: str, new: str, is_merged: bool) -> Self:
        """A person's sentences stay as they are, and so get flagged."""
        other = self.model_copy(deep=True)
        for box in (x for x in other.boxes if x.disease == old):
            box.disease = new
        if signed := other.signature:
            kept = [name for name in signed.diseases if name != old]
            signed.diseases = kept + [new] * (old in signed.diseases and not is_merged)
            signed.text = signed.text.replace(old, new)
        return other

    def undecided(self, case: Case, found: Sequence[Lesion]) -> Iterator[Lesion]:
        """The model's lesions that the person left. In a reviewed case they do not count."""
        by_frame: dict[str, list[PersonsBox]] = {}
        for box in self.boxes:
            by_frame.setdefault(case.frames[box.frame].name, []).append(box)
        for lesion in found:
            own = by_frame.get(lesion.frame, [])
            spots = [spot for x in own for spot in (x.bbox, x.replaces or x.bbox)]
            touching = iou([lesion.bbox], spots).reshape(-1, 2).max(1) > 0
            if not any(box.settles(lesion) for box, touches in zip(own, touching) if touches):
                yield replace(lesion, counted=False) if lesion.disease in self.checked else lesion

    def lesions(self, case: Case, found: Sequence[Lesion]) -> tuple[Lesion, ...]:
        """The person's and the model's."""
        own = (
            Lesion(0, case.frames[x.frame].name, x.bbox, x.disease, x.score, origin=x.origin)
            for x in self.boxes
            if x.origin != 'rejected'
        )
        return ranked([*own, *self.undecided(case, found)])

    def labelled_frames(
        self, case: Case, found: Sequence[Lesion], diseases: Sequence[str]
    ) -> Iterator[Frame]:
        """Each frame as an example for these diseases.

        It is annotated if the person boxed one of them there, or reviewed the case for all. The
        model's counted boxes that nobody has decided on become regions to ignore.
        """
        is_checked = set(diseases) <= set(self.checked)
        pending = [x for x in self.undecided(case, found) if x.counted and x.disease in diseases]
        for number, frame in enumerate(case.frames):
            own = [x for x in self.boxes if x.frame == number and x.disease in diseases]
            rejected = tuple(x.bbox for x in own if x.origin == 'rejected')
            boxes = [
                TrueBox(x.disease, x.bbox, False, x.origin) for x in own if x.origin != 'rejected'
            ]
            if annotated := is_checked or bool(boxes):
                boxes += [
                    TrueBox(x.disease, x.bbox, True, 'model')
                    for x in pending
                    if x.frame == frame.name
                ]
            yield replace(frame, annotated=annotated, boxes=tuple(boxes), rejected=rejected)

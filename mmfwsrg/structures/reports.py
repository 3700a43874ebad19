"""What the model says about a case."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from .cases import Box


@dataclass(frozen=True, slots=True)
class Lesion:
    id: int
    frame: str
    bbox: Box
    disease: str
    score: float
    counted: bool = True
    """Whether the text rests on it: it passed its disease's threshold, and won its place."""

    def to_json(self) -> dict[str, Any]:
        return dict(
            id=self.id,
            frame=self.frame,
            bbox=list(self.bbox),
            disease=self.disease,
            score=self.score,
            counted=self.counted,
        )


def ranked(lesions: Iterable[Lesion]) -> tuple[Lesion, ...]:
    """Best first, and numbered in that order."""
    ordered = enumerate(sorted(lesions, key=lambda lesion: -lesion.score))
    return tuple(x if x.id == place else replace(x, id=place) for place, x in ordered)


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    lesions: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class CaseReport:
    case: str
    sentences: tuple[Sentence, ...]
    lesions: tuple[Lesion, ...] = ()
    """Best first, and down to scores well below `threshold`, as average precision needs."""
    threshold: float | None = None
    """The lowest score at which a lesion can count. None for a model with no detector."""
    linked: bool = False
    """Whether the model ties sentences to lesions."""

    @property
    def report(self) -> str:
        return ' '.join(sentence.text for sentence in self.sentences)

    @property
    def counted(self) -> list[Lesion]:
        """The lesions that the text rests on, best first."""
        return [x for x in self.lesions if x.counted]

    @property
    def note(self) -> str | None:
        if self.threshold is None or self.counted:
            return None
        return (
            'No lesion was detected among the diseases that this model knows. '
            'That is not the same as healthy.'
        )

    def to_json(self) -> dict[str, Any]:
        return {
            'format': 2,
            'case': self.case,
            'report': self.report,
            'note': self.note,
            'threshold': self.threshold,
            'linked': self.linked,
            'sentences': [{'text': x.text, 'lesions': list(x.lesions)} for x in self.sentences],
            'lesions': [lesion.to_json() for lesion in self.lesions],
        }

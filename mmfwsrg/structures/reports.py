"""What the model says about a case."""

from dataclasses import dataclass
from typing import Any

from .cases import Box


@dataclass(frozen=True, slots=True)
class Lesion:
    id: int
    frame: str
    bbox: Box
    disease: str
    score: float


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
    """The score from which a lesion counted for the text. None for a model with no detector."""
    linked: bool = False
    """Whether the model ties sentences to lesions."""

    @property
    def report(self) -> str:
        return ' '.join(sentence.text for sentence in self.sentences)

    @property
    def counted(self) -> list[Lesion]:
        """The lesions that the text rests on, best first."""
        return [x for x in self.lesions if x.score >= (self.threshold or 0)]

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
            'format': 1,
            'case': self.case,
            'report': self.report,
            'note': self.note,
            'threshold': self.threshold,
            'linked': self.linked,
            'sentences': [{'text': x.text, 'lesions': list(x.lesions)} for x in self.sentences],
            'lesions': [
                dict(id=x.id, frame=x.frame, bbox=list(x.bbox), disease=x.disease, score=x.score)
                for x in self.lesions
            ],
        }

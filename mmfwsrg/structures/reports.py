"""What the model says about a case."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from mmfwsrg.errors import some

from .cases import Box, Frame
from .findings import Finding, Size

Basis = Literal['measured', 'predicted', 'standard', 'edited', 'unchecked']
"""What a sentence rests on: the weakest of its parts."""
Origin = Literal['model', 'accepted', 'drawn', 'given']
ORIGINS: dict[Origin, str] = {
    'model': 'Found by the model',
    'accepted': 'Found by the model, and accepted by a person',
    'drawn': 'Drawn or corrected by a person',
    'given': 'Given by a file or a program',
}


@dataclass(frozen=True, slots=True)
class Lesion:
    id: int
    frame: str
    bbox: Box
    disease: str
    score: float
    counted: bool = True
    """Whether the text rests on it: it passed its disease's threshold, and won its place."""
    origin: Origin = 'model'

    def size_in(self, frame: Frame) -> Size:
        (x1, y1, x2, y2), (across, down) = self.bbox, frame.spacing or (1, 1)
        short, long = sorted(round(side, 2) for side in ((x2 - x1) * across, (y2 - y1) * down))
        return Size(long, short, 'mm' if frame.spacing else 'px')

    def to_json(self) -> dict[str, Any]:
        return dict(
            id=self.id,
            frame=self.frame,
            bbox=list(self.bbox),
            disease=self.disease,
            score=self.score,
            counted=self.counted,
            origin=self.origin,
        )


def ranked(lesions: Iterable[Lesion]) -> tuple[Lesion, ...]:
    """Best first, and numbered in that order."""
    ordered = enumerate(sorted(lesions, key=lambda lesion: -lesion.score))
    return tuple(x if x.id == place else replace(x, id=place) for place, x in ordered)


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    lesions: tuple[int, ...] = ()
    basis: Basis = 'unchecked'
    flagged: bool = False
    """Whether a person wrote it about boxes that have changed since."""

    def to_json(self) -> dict[str, Any]:
        flag = {'flagged': True} if self.flagged else {}
        return {'text': self.text, 'lesions': list(self.lesions), 'basis': self.basis, **flag}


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
    findings: tuple[Finding, ...] = ()
    unfamiliar: bool = False
    """Whether the case's frames are unlike the training frames."""
    unfamiliar_frames: tuple[str, ...] = ()
    """Those that are. They are not read, even where the case as a whole is familiar."""
    forced: bool = False
    """Whether unfamiliar frames were read all the same."""
    source: str | None = None
    frames: tuple[Frame, ...] = field(default=(), compare=False)
    skipped: tuple[tuple[str, str], ...] = ()
    """As in `Case`."""
    reviewed: bool = False
    """Whether a person marked the case as reviewed, with this very text."""

    @property
    def report(self) -> str:
        return ' '.join(sentence.text for sentence in self.sentences)

    @property
    def counted(self) -> list[Lesion]:
        """The lesions that the text rests on, best first."""
        return [x for x in self.lesions if x.counted]

    @property
    def note(self) -> str | None:
        frames = 'These frames' if self.unfamiliar else 'Some frames'
        unlike = f'{frames} are unlike those that the model was trained on'
        if self.unfamiliar and not self.forced:
            return f'{unlike}, so it reports nothing. --force makes it report anyway.'
        notes = [
            f'The boxes have changed since a person wrote: "{x.text}"'
            for x in self.sentences
            if x.flagged
        ]
        if self.forced:
            notes.append(f'{unlike}. The report was forced, and cannot be trusted.')
        elif self.unfamiliar_frames:
            notes.append(f'{unlike}, and were not read: {some(self.unfamiliar_frames)}.')
        if self.threshold is not None and not self.counted:
            notes.append(
                'No lesion was detected among the diseases that this model knows. '
                'That is not the same as healthy.'
            )
        return ' '.join(notes) or None

    @classmethod
    def summary_of(cls, stored: Mapping[str, Any]) -> 'CaseReport':
        """The text and the counted lesions of a stored report, of either format."""
        threshold = stored['threshold']
        counted = (x for x in stored['lesions'] if x.get('counted', x['score'] >= threshold))
        return cls(
            stored['case'],
            (Sentence(stored['report']),),
            tuple(
                Lesion(x['id'], x['frame'], x['bbox'], x['disease'], x['score']) for x in counted
            ),
            threshold,
            **{
                key: stored[key]
                for key in ('unfamiliar', 'unfamiliar_frames', 'forced')
                if key in stored
            },
        )

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> 'CaseReport':
        """What scoring needs of a stored report, of either format."""
        summary = cls.summary_of(stored)
        counted = {lesion.id for lesion in summary.lesions}
        lesions = (
            Lesion(
                x['id'], x['frame'], tuple(x['bbox']), x['disease'], x['score'], x['id'] in counted
            )
            for x in stored['lesions']
        )
        sentences = (Sentence(x['text'], tuple(x['lesions'])) for x in stored['sentences'])
        return replace(
            summary, sentences=tuple(sentences), lesions=tuple(lesions), linked=stored['linked']
        )

    def to_json(self) -> dict[str, Any]:
        return {
            'format': 2,
            'case': self.case,
            'source': self.source,
            'skipped': [{'file': name, 'reason': reason} for name, reason in self.skipped],
            'frames': [frame.to_json() for frame in self.frames],
            'report': self.report,
            'note': self.note,
            'threshold': self.threshold,
            'linked': self.linked,
            'unfamiliar': self.unfamiliar,
            'unfamiliar_frames': list(self.unfamiliar_frames),
            'forced': self.forced,
            'reviewed': self.reviewed,
            'sentences': [sentence.to_json() for sentence in self.sentences],
            'findings': [finding.to_json() for finding in self.findings],
            'lesions': [lesion.to_json() for lesion in self.lesions],
        }

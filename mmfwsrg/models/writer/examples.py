"""A training case as the writer learns from it: its true lesions beside its parsed report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from mmfwsrg.structures import Change, Lesion
from mmfwsrg.text.wording.parsing import ParsedReport
from mmfwsrg.text.wording.phrases import Phrase
from mmfwsrg.text.wording.words import cuts_a_list, stated_terms

from ..findings import FindingMaker, Track
from .inputs import MOST_VIEWS, CaseInputs, Encode

JITTER = 0.05
"""Of a box's side. A predictor must pass on boxes about as loose as a detector's."""
TRACKS_IN_A_FRAME, TRACKS_OF_A_DISEASE = 2, 12


@dataclass(frozen=True)
class Example:
    patient: str
    diseases: frozenset[str]
    report: ParsedReport
    inputs: CaseInputs
    changes: dict[str, Change | None]
    """Of each disease that has one lesion."""
    sentences: list[set[str]]

    @classmethod
    def of(cls, maker: FindingMaker, report: ParsedReport, encode: Encode) -> 'Example':
        """It reads all pixels now, and keeps only what it pooled from them."""
        case, every = maker.case, maker.tracks(_true_lesions(maker))
        inputs = CaseInputs(maker, _thinned(every), encode)
        has_views = not maker.time_series and len(case.frames) <= MOST_VIEWS
        for family in ('frames', *['look', 'anatomy'] * bool(every), *['means'] * has_views):
            getattr(inputs, family)
        counts = Counter(track.best.disease for track in every)
        changes = {
            track.best.disease: maker.finding([track]).change
            for track in every
            if counts[track.best.disease] == 1
        }
        sentences = [stated_terms(words) for words, _ in report.others]
        return cls(case.patient, case.diseases, report, inputs, changes, sentences)

    def says(self, phrase: Phrase) -> bool:
        """Whether the report has this sentence, in any wording."""
        return any(
            phrase.terms <= terms and not (phrase.is_title and cuts_a_list(phrase.terms, words))
            for terms, (words, _) in zip(self.sentences, self.report.others)
        )

    def rows(self, family: str, disease: str | None = None) -> Tensor:
        rows: Tensor = getattr(self.inputs, family)
        if disease is None:
            return rows[:1]
        return rows[[track.best.disease == disease for track in self.inputs.tracks]]


def _true_lesions(maker: FindingMaker) -> list[Lesion]:
    """Largest first, as a report describes the largest."""
    boxes = [(f.name, box) for f in maker.case.frames for box in f.boxes if not box.ignore]
    boxes.sort(key=lambda pair: -np.prod(np.subtract(pair[1].bbox[2:], pair[1].bbox[:2])))
    random, lesions = np.random.default_rng(list(maker.case.id.encode())), []
    for id, (frame, box) in enumerate(boxes):
        x1, y1, x2, y2 = box.bbox
        sides = np.array([x2 - x1, y2 - y1] * 2)
        x1, y1, x2, y2 = (box.bbox + sides * random.normal(0, JITTER, 4)).tolist()
        lesions.append(Lesion(id, frame, (x1, y1, x2, y2), box.disease, 1))
    return lesions


def _thinned(tracks: Sequence[Track]) -> list[Track]:
    """A few in each frame stand for the hundred that a fundus may have."""
    taken: Counter[object] = Counter()
    kept = []
    for track in tracks:
        disease, spot = track.best.disease, (track.best.disease, track.best.frame)
        if taken[spot] < TRACKS_IN_A_FRAME and taken[disease] < TRACKS_OF_A_DISEASE:
            taken.update([disease, spot])
            kept.append(track)
    return kept

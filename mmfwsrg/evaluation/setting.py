"""One setting over all its draws, beside the controls."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmfwsrg.structures import Case

from . import notes
from .bootstrap import RESAMPLES, Resampler, Samples, mean_count, mean_of_defined, mean_over_draws
from .metrics.claims import CLAIM_KEYS
from .metrics.diseases import (
    NOVEL_CASE_KEYS,
    OUTCOMES,
    disease_f1,
    disease_outcomes,
    novel_case_scores,
)
from .metrics.meteor import Meteor
from .metrics.misses import ERROR_TYPES, novel_error_shares
from .metrics.overlap import Pair
from .scorer import (
    KEYS,
    TEXT_KEYS,
    Labels,
    Predicted,
    Scorer,
    map_50,
)
from .scores import Scores

MODEL, CONSTANT, NAME_ALL, REFERENCE = 'model', 'constant_report', 'name_all', 'reference_report'
SHUFFLED = 'shuffled_cases'
_AP_BEFORE, _F1_BEFORE = 'seen_bbox_mAP_50_before', 'seen_disease_F1_before'
_F1_BY_KIND = ('novel_disease_F1', 'seen_disease_F1')
_KEYS = {
    MODEL: KEYS,
    **dict.fromkeys((CONSTANT, SHUFFLED), (*TEXT_KEYS, *CLAIM_KEYS, 'disease_F1')),
    NAME_ALL: ('disease_F1',),
    REFERENCE: ('disease_F1',),
}
_MIX_KEYS = {
    MODEL: (
        'novel_bbox_mAP_50',
        'seen_bbox_mAP_50',
        _AP_BEFORE,
        *_F1_BY_KIND,
        _F1_BEFORE,
        *NOVEL_CASE_KEYS,
        'novel_CIDEr',
        *ERROR_TYPES,
    ),
    **dict.fromkeys((CONSTANT, SHUFFLED), (*_F1_BY_KIND, 'novel_CIDEr')),
    NAME_ALL: _F1_BY_KIND,
    REFERENCE: _F1_BY_KIND,
}


@dataclass(frozen=True)
class DrawOutcome:
    taught: Sequence[str]
    novel: Predicted
    mix: Predicted
    mix_before: Predicted | None
    """The mix cases under the model as it was before adaptation."""
    proposals: Mapping[str, np.ndarray] | None = None
    """For each frame name of the mix cases, its (R, 4) proposals in original pixels."""


class Setting:
    """Collects the scores of the model and the controls, for the draws that have cases."""

    def __init__(
        self,
        name: str,
        draws: Sequence[Predicted],
        labels: Labels,
        scorer: Scorer,
        constant: str,
    ) -> None:
        self.name, self.labels, self.scorer, self.constant = name, labels, scorer, constant
        self.draws = [draw for draw in draws if draw.cases]
        self.patients = {case.patient for draw in self.draws for case in draw.cases}
        resampler = Resampler(self.patients)
        self.weights = [resampler.weights(x.patient for x in draw.cases) for draw in self.draws]
        self.samples: list[dict[str, Samples]] = []

    def pairs(self) -> Iterator[Pair]:
        for draw in self.draws:
            for texts in self._texts(draw).values():
                yield from self.scorer.pairs(draw.cases, texts)

    def score(self) -> None:
        scorer, labels = self.scorer, self.labels
        for draw, weights in zip(self.draws, self.weights):
            cases, texts = draw.cases, self._texts(draw)
            stated = [scorer.read(case.report) for case in cases]
            self.samples.append(
                {
                    MODEL: scorer.everything(draw, labels, weights),
                    CONSTANT: scorer.texts(cases, texts[CONSTANT], labels, weights),
                    SHUFFLED: scorer.texts(cases, texts[SHUFFLED], labels, weights),
                    NAME_ALL: scorer.diseases(cases, [labels.names] * len(cases), labels, weights),
                    REFERENCE: scorer.diseases(cases, stated, labels, weights),
                }
            )

    def score_adaptation(self, outcomes: Sequence[DrawOutcome]) -> None:
        novel, read = list(self.labels.novel or ()), self.scorer.read
        seen = Labels([name for name in self.labels.names if name not in novel])
        for outcome, weights, samples in zip(outcomes, self.weights, self.samples):
            mix, before = outcome.mix, outcome.mix_before
            if before is not None:
                if [case.id for case in before.cases] != [case.id for case in mix.cases]:
                    raise ValueError('mix_before must hold the mix cases, in the same order.')
                samples[MODEL][_AP_BEFORE] = map_50(before, seen.indices, weights)
                said = list(map(read, before.texts))
                claims = self.scorer.diseases(mix.cases, said, seen, weights)
                samples[MODEL][_F1_BEFORE] = claims['disease_F1']
            samples[MODEL] |= novel_case_scores(mix.cases, mix.reports, novel, read, weights)
            if outcome.proposals is not None and mix.has_detector:
                fates = novel_error_shares(
                    mix.cases, mix.reports, outcome.proposals, novel, weights
                )
                samples[MODEL] |= fates

    def score_meteor(self, meteor: Meteor) -> None:
        for draw, weights, samples in zip(self.draws, self.weights, self.samples):
            for system, texts in self._texts(draw).items():
                pairs = self.scorer.pairs(draw.cases, texts)
                samples[system]['METEOR'] = meteor.score(pairs, weights)

    def add_values(self, scores: Scores, prefix: str) -> None:
        for system in _KEYS:
            target = scores.samples if system == MODEL else scores.controls.setdefault(system, {})
            target |= {prefix + key: values for key, values in self._means(system).items()}
        scores.counts[f'{prefix}cases'] = mean_count([len(x.cases) for x in self.draws]) or 0
        distinct = [len(set(draw.texts)) for draw in self.draws]
        scores.counts[f'{prefix}distinct_reports'] = mean_count(distinct)
        unfamiliar = [sum(report.unfamiliar for report in draw.reports) for draw in self.draws]
        scores.counts[f'{prefix}unfamiliar_cases'] = mean_count(unfamiliar)

    def add_to(self, scores: Scores, name: str) -> None:
        scores.settings[name] = {
            'patients': len(self.patients),
            'draws': len(self.draws),
            'resamples': RESAMPLES,
            'digest': _digest([draw.cases for draw in self.draws], self.labels.names),
        }
        if not self.draws:
            scores.notes.append(f'{name}: All scores are null: {notes.NO_CASES[self.name]}.')
            return
        scores.per_class[name] = self._per_class()
        references = [[self.scorer.tokens(x.report) for x in draw.cases] for draw in self.draws]
        found = [
            *(note for texts in references for note in notes.reference_notes(texts)),
            *notes.null_notes(self._means(MODEL), self.draws[0]),
            *notes.unfamiliar_notes(self.draws[0]),
            *notes.label_notes(self.labels.names, self.draws),
        ]
        scores.notes += [*notes.model_notes(self.draws[0]), *(f'{name}: {x}' for x in found)]

    def _texts(self, draw: Predicted) -> dict[str, list[str]]:
        constant = [self.constant] * len(draw.cases)
        return {MODEL: draw.texts, CONSTANT: constant, SHUFFLED: _shuffled(draw)}

    def _means(self, system: str) -> Samples:
        keys = (*_KEYS[system], *(_MIX_KEYS[system] if self.name == 'mix' else ()))
        nulls = dict.fromkeys(keys, np.full(1 + RESAMPLES, np.nan))
        return mean_over_draws([nulls | samples[system] for samples in self.samples] or [nulls])

    def _per_class(self) -> dict[str, dict[str, Any]]:
        names, read, tables = self.labels.names, self.scorer.read, []
        for draw in self.draws:
            outcomes = disease_outcomes(draw.cases, [read(x) for x in draw.texts], names, read)
            right, false, missed = outcomes.sum(1)
            f1 = disease_f1(outcomes, np.ones(len(draw.cases)))
            tables.append(np.stack([f1, right + missed, right, false, missed], axis=1))
        return {
            name: {
                key: None if np.isnan(value) else float(value)
                for key, value in zip(('disease_F1', 'cases', *OUTCOMES), row)
            }
            for name, row in zip(names, mean_of_defined(tables))
        }


def _shuffled(draw: Predicted) -> list[str]:
    """Each case gets the report of one far from it in a fixed random order of the patients."""

    def key(index: int) -> tuple[bytes, str]:
        case = draw.cases[index]
        return hashlib.sha256(case.patient.encode()).digest(), case.id

    order, texts = sorted(range(len(draw.cases)), key=key), draw.texts
    donors = dict(zip(order, np.roll(order, len(order) // 2)))
    return [texts[donors[index]] for index in range(len(order))]


def _digest(draws: Sequence[Sequence[Case]], labels: Sequence[str]) -> str:
    """Equal for two runs if each draw has the same cases, patients, references and true boxes."""

    def facts(case: Case) -> str:
        frames = [(x.annotated, sorted(map(repr, x.boxes))) for x in case.frames]
        return json.dumps([case.id, case.patient, case.report, frames])

    content = [sorted(labels), [sorted(map(facts, cases)) for cases in draws]]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]

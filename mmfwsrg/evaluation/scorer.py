"""Scores one set of predictions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from mmfwsrg.structures import Case, CaseReport, Disease
from mmfwsrg.text.mentions import MentionMatcher
from mmfwsrg.text.tokenizer import scored_tokens

from .bootstrap import Samples, estimate, mean_of_defined
from .metrics.claims import CLAIM_KEYS, claim_scores, read_claims
from .metrics.detection import COCO_IOUS, match
from .metrics.diseases import disease_f1, disease_outcomes, grounding
from .metrics.overlap import Pair, cider, overlap_scores

TEXT_KEYS = ('BLEU_1', 'BLEU_2', 'BLEU_3', 'BLEU_4', 'METEOR', 'ROUGE_L', 'CIDEr')
BOX_KEYS = ('bbox_mAP', 'bbox_mAP_50', 'lesion_AP_50')
KEYS = (*TEXT_KEYS, *CLAIM_KEYS, *BOX_KEYS, 'disease_F1', 'grounding_precision', 'grounding_recall')


@dataclass(frozen=True)
class Predicted:
    """Parallel sequences. The true boxes and the references come from the cases."""

    cases: Sequence[Case]
    reports: Sequence[CaseReport]

    def __post_init__(self) -> None:
        if [case.id for case in self.cases] != [report.case for report in self.reports]:
            raise ValueError('The reports must be those of the cases, in the same order.')

    @property
    def texts(self) -> list[str]:
        return [report.report for report in self.reports]

    @property
    def has_detector(self) -> bool:
        return all(report.threshold is not None for report in self.reports)


@dataclass(frozen=True)
class Labels:
    """A setting's diseases. With `novel`, some scores are also given for each kind."""

    names: Sequence[str]
    novel: Collection[str] | None = None

    def averages(self, key: str, by_label: np.ndarray) -> Samples:
        """Means of (S, C) over the labels that have a value."""
        averages = {key: mean_of_defined(by_label, axis=1)}
        if self.novel is not None:
            is_novel = np.array([name in self.novel for name in self.names], dtype=bool)
            averages[f'novel_{key}'] = mean_of_defined(by_label[:, is_novel], axis=1)
            averages[f'seen_{key}'] = mean_of_defined(by_label[:, ~is_novel], axis=1)
        return averages

    @property
    def indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}


class Scorer:
    """Every score but METEOR. Each distinct text is read once, however often it recurs."""

    def __init__(self, diseases: Sequence[Disease]) -> None:
        matcher = MentionMatcher(diseases)
        self.read = cache(matcher.asserted)
        self.claims = cache(lambda text: read_claims(text, matcher))
        self.tokens = cache(lambda text: tuple(scored_tokens(text)))

    def pairs(self, cases: Sequence[Case], texts: Sequence[str]) -> list[Pair]:
        return [(self.tokens(text), self.tokens(case.report)) for case, text in zip(cases, texts)]

    def everything(self, predicted: Predicted, labels: Labels, weights: np.ndarray) -> Samples:
        return {
            **self.texts(predicted.cases, predicted.texts, labels, weights),
            **boxes(predicted, labels, weights),
            **grounding(predicted.cases, predicted.reports, labels.names, self.read, weights),
        }

    def texts(
        self, cases: Sequence[Case], texts: Sequence[str], labels: Labels, weights: np.ndarray
    ) -> Samples:
        pairs = self.pairs(cases, texts)
        claims = [(self.claims(text), self.claims(case.report)) for case, text in zip(cases, texts)]
        scores = overlap_scores(pairs, weights) | claim_scores(claims, weights)
        if labels.novel is not None:
            chosen = [i for i, case in enumerate(cases) if case.diseases & set(labels.novel)]
            scores['novel_CIDEr'] = cider([pairs[i] for i in chosen], weights[:, chosen])
        return scores | self.diseases(cases, [self.read(text) for text in texts], labels, weights)

    def diseases(
        self,
        cases: Sequence[Case],
        asserted: Sequence[Collection[str]],
        labels: Labels,
        weights: np.ndarray,
    ) -> Samples:
        outcomes = disease_outcomes(cases, asserted, labels.names, self.read)
        return labels.averages('disease_F1', disease_f1(outcomes, weights))


def boxes(predicted: Predicted, labels: Labels, weights: np.ndarray) -> Samples:
    cases, reports = predicted.cases, predicted.reports
    by_label = match(cases, reports, labels.indices, COCO_IOUS).average_precision(weights)
    scores = {
        'bbox_mAP': mean_of_defined(by_label.mean(0), axis=1),
        **labels.averages('bbox_mAP_50', by_label[0]),
        'lesion_AP_50': map_50(predicted, dict.fromkeys(labels.names, 0), weights),
    }
    return {key: np.where(predicted.has_detector, value, np.nan) for key, value in scores.items()}


def map_50(predicted: Predicted, labels: dict[str, int], weights: np.ndarray) -> np.ndarray:
    by_label = match(predicted.cases, predicted.reports, labels).average_precision(weights)[0]
    return np.where(predicted.has_detector, mean_of_defined(by_label, axis=1), np.nan)


def score_setting(
    predicted: Predicted,
    diseases: Sequence[Disease],
    labels: Sequence[str],
    novel: Collection[str] | None = None,
) -> dict[str, float | None]:
    """A setting's scores under bare keys, without METEOR, intervals or controls.

    `novel` names those of `labels` that are novel, and adds the mix setting's scores by kind.
    """
    counts = {'cases': len(predicted.cases), 'distinct_reports': len(set(predicted.texts))}
    if not predicted.cases:
        return {**{key: None for key in KEYS if key != 'METEOR'}, **counts}
    weights = np.ones((1, len(predicted.cases)))
    samples = Scorer(diseases).everything(predicted, Labels(labels, novel), weights)
    return {**{key: estimate(value) for key, value in samples.items()}, **counts}

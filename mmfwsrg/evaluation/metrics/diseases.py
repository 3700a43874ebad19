"""Whether a report asserts the right diseases, and whether it points at them."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from mmfwsrg.structures import Case, CaseReport, Lesion
from mmfwsrg.structures.boxes import iou

from ..bootstrap import Samples, mean_of_defined, ratio
from .detection import HIT_IOU

Reader = Callable[[str], set[str]]
"""Gives the diseases that a text asserts."""

OUTCOMES = ('true_positives', 'false_positives', 'false_negatives')
NOVEL_CASE_KEYS = ('novel_case_AUC', 'novel_case_recall', 'novel_false_alarms')


def disease_outcomes(
    cases: Sequence[Case], claims: Sequence[Collection[str]], labels: Sequence[str], read: Reader
) -> np.ndarray:
    """(OUTCOMES, B, C)."""
    (boxed, absent), claimed = presence(cases, labels, read), _table(claims, labels)
    return np.stack([claimed & boxed, claimed & absent, ~claimed & boxed])


def presence(cases: Sequence[Case], labels: Sequence[str], read: Reader) -> np.ndarray:
    """(2, B, C): boxed, and absent. An unboxed disease that the reference asserts is neither."""
    boxed = _table([case.diseases for case in cases], labels)
    return np.stack([boxed, ~boxed & ~_table([read(case.report) for case in cases], labels)])


def _table(rows: Sequence[Collection[str]], labels: Sequence[str]) -> np.ndarray:
    return np.array([[label in row for label in labels] for row in rows], dtype=bool)


def novel_case_scores(
    cases: Sequence[Case],
    reports: Sequence[CaseReport],
    novel: Sequence[str],
    read: Reader,
    weights: np.ndarray,
) -> Samples:
    """How well cases with a novel disease are told from those without, as means over diseases."""
    truth = presence(cases, novel, read)
    claimed = _table([read(report.report) for report in reports], novel)
    recall, false_alarms = ratio(weights @ (truth & claimed), weights @ truth)
    areas = np.full_like(recall, np.nan)
    for label, name in enumerate(novel):
        best = np.array(
            [max((x.score for x in r.lesions if x.disease == name), default=0) for r in reports]
        )
        positive, negative = truth[..., label]
        wins = (1 + np.sign(best[positive, None] - best[negative])) / 2
        pairs = weights[:, positive].sum(1) * weights[:, negative].sum(1)
        areas[:, label] = ratio((weights[:, positive] @ wins * weights[:, negative]).sum(1), pairs)
    if any(report.threshold is None for report in reports):
        areas[:] = np.nan
    by_label = zip(NOVEL_CASE_KEYS, (areas, recall, false_alarms))
    return {key: mean_of_defined(values, axis=1) for key, values in by_label}


def disease_f1(outcomes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(S, C), NaN for a label without a true case."""
    right, false, missed = weights @ outcomes
    return ratio(2 * right, (2 * right + false + missed) * (right + missed > 0))


def grounding(
    cases: Sequence[Case],
    reports: Sequence[CaseReport],
    labels: Sequence[str],
    read: Reader,
    weights: np.ndarray,
) -> Samples:
    """Precision is over a sentence's assertions, recall over a case's boxed diseases."""
    counts = np.zeros((len(cases), 4))
    for row, case, report in zip(counts, cases, reports):
        if report.linked:
            claims = _judged_claims(case, report, read)
            boxed = case.diseases & set(labels)
            grounded = [disease for disease, is_grounded in claims if is_grounded]
            row[:] = len(grounded), len(claims), len(boxed & set(grounded)), len(boxed)
    right, claimed, found, true = (weights @ counts).T
    return {'grounding_precision': ratio(right, claimed), 'grounding_recall': ratio(found, true)}


def _judged_claims(case: Case, report: CaseReport, read: Reader) -> list[tuple[str, bool]]:
    lesions = {lesion.id: lesion for lesion in report.lesions}
    return [
        (disease, any(_hits(case, lesions[id_], disease) for id_ in sentence.lesions))
        for sentence in report.sentences
        for disease in read(sentence.text)
    ]


def _hits(case: Case, lesion: Lesion, disease: str) -> bool:
    truth = [
        box.bbox
        for frame in case.frames
        if frame.name == lesion.frame and frame.annotated
        for box in frame.boxes
        if box.disease == disease and not box.ignore
    ]
    return bool((iou([lesion.bbox], truth) >= HIT_IOU).any())

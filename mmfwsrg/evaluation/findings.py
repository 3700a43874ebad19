"""Whether a report asserts the right diseases, and whether it points at them."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from mmfwsrg.structures import Case, CaseReport, Lesion

from .bootstrap import Samples, ratio
from .detection import HIT_IOU, iou

Reader = Callable[[str], set[str]]
"""Gives the diseases that a text asserts."""

OUTCOMES = ('true_positives', 'false_positives', 'false_negatives')


def disease_outcomes(
    cases: Sequence[Case], claims: Sequence[Collection[str]], labels: Sequence[str], read: Reader
) -> np.ndarray:
    """(OUTCOMES, B, C). An unboxed disease that the reference asserts counts as none of them."""

    def table(rows: Sequence[Collection[str]]) -> np.ndarray:
        return np.array([[label in row for label in labels] for row in rows], dtype=bool)

    boxed, claimed = table([case.diseases for case in cases]), table(claims)
    excused = table([read(case.report) for case in cases])
    return np.stack([claimed & boxed, claimed & ~boxed & ~excused, ~claimed & boxed])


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

"""What a reader must know about a setting's scores: why one is null, or cannot be trusted."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from .metrics.overlap import Tokens
from .scorer import Predicted

FEW_CASES = 10
NO_CASES = {
    'seen': 'no seen-only case is held out for testing',
    'novel': 'no query case has only novel lesions',
    'mix': 'no case is left to query',
}
_NO_BOX = 'no annotated frame has a true box of these diseases'
_NULL_REASONS = {
    'novel_CIDEr': 'it needs at least two cases with a novel lesion',
    'claim_precision': 'no report has a content word',
    'claim_recall': 'no reference has a content word',
    'grounding_precision': 'no report asserts a disease',
    'grounding_recall': _NO_BOX,
    'bbox_mAP': _NO_BOX,
    'bbox_mAP_50': _NO_BOX,
    'lesion_AP_50': _NO_BOX,
    'novel_bbox_mAP_50': _NO_BOX,
    'seen_bbox_mAP_50': _NO_BOX,
    'seen_bbox_mAP_50_before': _NO_BOX,
    'disease_F1': 'no case has one of these diseases',
    'novel_disease_F1': 'no case has a novel disease',
    'seen_disease_F1': 'no case has a seen disease',
    'seen_disease_F1_before': 'no case has a seen disease',
    'novel_case_AUC': 'it needs cases with a novel disease and cases without it',
    'novel_case_recall': 'no case has a novel disease',
    'novel_false_alarms': 'no case is free of a novel disease',
    'novel_found': "like novel_lost, it needs true novel boxes and the detector's proposals",
}


def reference_notes(references: Sequence[Tokens]) -> Iterator[str]:
    if len(references) < FEW_CASES:
        yield f'Fewer than {FEW_CASES} cases: scores and intervals are unreliable.'
    if len(references) == 1:
        yield 'CIDEr is null for one case: it weighs words by their rarity among the references.'
    elif len(set(references)) == 1:
        yield 'All references are the same, so CIDEr is 0 whatever is predicted.'
    if not all(references):
        yield 'Some references are empty. They are scored as they are.'


def model_notes(predicted: Predicted) -> Iterator[str]:
    if not predicted.has_detector:
        yield 'Box metrics are null: this model has no detector.'
    if not _is_linked(predicted):
        yield 'Grounding is null: this model does not link sentences to boxes.'


def null_notes(samples: Mapping[str, np.ndarray], predicted: Predicted) -> Iterator[str]:
    """Reasons that lie in the cases. `model_notes` gives those that lie in the model."""
    for key, reason in _NULL_REASONS.items():
        needs_boxes = 'AP' in key or key in ('novel_found', 'novel_case_AUC')
        is_explained = (needs_boxes and not predicted.has_detector) or (
            key.startswith('grounding') and not _is_linked(predicted)
        )
        if key in samples and np.isnan(samples[key][0]) and not is_explained:
            yield f'{key} is null: {reason}.'


def unfamiliar_notes(predicted: Predicted) -> Iterator[str]:
    if reports := [report for report in predicted.reports if report.unfamiliar]:
        outcome = 'reported by force' if reports[0].forced else 'scored with no findings'
        yield f'Cases unlike the training frames, and {outcome}: {len(reports):,}.'


def label_notes(labels: Sequence[str], draws: Sequence[Predicted]) -> Iterator[str]:
    present = {disease for draw in draws for case in draw.cases for disease in case.diseases}
    if absent := [label for label in labels if label not in present]:
        yield f'Without a true case, and so in no average: {", ".join(absent)}.'


def _is_linked(predicted: Predicted) -> bool:
    return any(report.linked for report in predicted.reports)

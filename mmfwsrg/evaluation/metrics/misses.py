"""Where true novel lesions are lost: at the proposals, to the background, or to another disease."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from mmfwsrg.structures import Case, CaseReport
from mmfwsrg.structures.boxes import iou

from ..bootstrap import Samples, ratio
from .detection import HIT_IOU, annotated_frames

ERROR_TYPES = FOUND, NO_PROPOSAL, AS_BACKGROUND, AS_SEEN, AS_OTHER_NOVEL = (
    'novel_found',
    'novel_lost/no_proposal',
    'novel_lost/background',
    'novel_lost/as_seen',
    'novel_lost/as_other_novel',
)


def novel_error_shares(
    cases: Sequence[Case],
    reports: Sequence[CaseReport],
    proposals: Mapping[str, np.ndarray],
    novel: Collection[str],
    weights: np.ndarray,
) -> Samples:
    """Shares of the true novel boxes, which sum to 1."""
    counts = np.zeros((len(cases), len(ERROR_TYPES)))
    for row, case, report in zip(counts, cases, reports):
        for error_type in _fates(case, report, proposals, novel):
            row[ERROR_TYPES.index(error_type)] += 1
    totals = weights @ counts
    return dict(zip(ERROR_TYPES, ratio(totals, totals.sum(1, keepdims=True)).T))


def _fates(
    case: Case, report: CaseReport, proposals: Mapping[str, np.ndarray], novel: Collection[str]
) -> Iterator[str]:
    for frame, listed in annotated_frames(case, report.lesions):
        kept = [lesion for lesion in listed if lesion.counted]
        truth = [box for box in frame.boxes if box.disease in novel and not box.ignore]
        boxes = [box.bbox for box in truth]
        detected = iou([lesion.bbox for lesion in kept], boxes) >= HIT_IOU
        # A taught disease's map proposes boxes of its own, and they are all listed.
        regions = [*proposals.get(frame.name, ()), *(lesion.bbox for lesion in listed)]
        proposed = iou(regions, boxes).max(0, initial=0) >= HIT_IOU
        for box, hits, was_proposed in zip(truth, detected.T, proposed):
            called = [kept[index].disease for index in np.flatnonzero(hits)]
            if box.disease in called:
                yield FOUND
            elif called:
                yield AS_OTHER_NOVEL if called[0] in novel else AS_SEEN
            else:
                yield AS_BACKGROUND if was_proposed else NO_PROPOSAL

"""COCO's average precision, from matches that are made once and then reweighted by case."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pycocotools.cocoeval import Params

from mmfwsrg.structures import Case, CaseReport, Frame, Lesion
from mmfwsrg.structures.boxes import iou

from ..bootstrap import ratio

HIT_IOU = 0.5
COCO_IOUS: np.ndarray = Params('bbox').iouThrs
_RECALLS: np.ndarray = Params('bbox').recThrs


def annotated_frames(case: Case, lesions: Sequence[Lesion]) -> Iterator[tuple[Frame, list[Lesion]]]:
    """Each frame whose truth is known, with its detections, best first."""
    by_frame = defaultdict(list)
    for lesion in sorted(lesions, key=lambda lesion: -lesion.score):
        by_frame[lesion.frame].append(lesion)
    return ((frame, by_frame[frame.name]) for frame in case.frames if frame.annotated)


@dataclass(frozen=True)
class Matches:
    """The L detections of a setting, best first, judged at each IoU threshold."""

    case: np.ndarray
    label: np.ndarray
    hit: np.ndarray
    """(L, thresholds)"""
    false: np.ndarray
    """(L, thresholds). A detection in an ignore region is neither a hit nor false."""
    true_boxes: np.ndarray
    """(B, C)"""

    def average_precision(self, weights: np.ndarray) -> np.ndarray:
        """(thresholds, S, C), NaN for a label without a true box."""
        totals = weights @ self.true_boxes
        values = np.full((self.hit.shape[1], *totals.shape), np.nan)
        for label in np.flatnonzero(self.true_boxes.any(0)):
            own = self.label == label
            for level, (hit, false) in enumerate(zip(self.hit[own].T, self.false[own].T)):
                values[level, :, label] = _average_precision(
                    self.case[own], hit, false, weights, totals[:, label]
                )
        return values


def match(
    cases: Sequence[Case],
    reports: Sequence[CaseReport],
    labels: dict[str, int],
    thresholds: Sequence[float] | np.ndarray = (HIT_IOU,),
) -> Matches:
    """Diseases outside `labels` are left out, and those that share a label are not told apart."""
    true_boxes = np.zeros((len(cases), len(set(labels.values()))))
    rows: list[tuple[float, int, int]] = []
    verdicts = [np.zeros((2, 0, len(thresholds)), dtype=bool)]
    for index, (case, report) in enumerate(zip(cases, reports, strict=True)):
        for frame, lesions in annotated_frames(case, report.lesions):
            found = [lesion for lesion in lesions if lesion.disease in labels]
            rows += [(-lesion.score, index, labels[lesion.disease]) for lesion in found]
            verdicts.append(_judge(frame, found, labels, np.asarray(thresholds)))
            for box in frame.boxes:
                if box.disease in labels and not box.ignore:
                    true_boxes[index, labels[box.disease]] += 1
    table = np.array(rows).reshape(-1, 3)
    order = np.argsort(table[:, 0], kind='stable')
    case_indices, found_labels = table[order, 1:].astype(int).T
    hit, false = np.concatenate(verdicts, axis=1)[:, order]
    return Matches(case_indices, found_labels, hit, false, true_boxes)


def _judge(
    frame: Frame, lesions: Sequence[Lesion], labels: dict[str, int], thresholds: np.ndarray
) -> np.ndarray:
    """Hits and false detections: best first, each takes the closest true box that is still free."""
    # Reversed, as COCO gives a tie to the later box.
    truth = [box for box in frame.boxes[::-1] if box.disease in labels and not box.ignore]
    boxes = np.array([lesion.bbox for lesion in lesions])
    same = np.equal.outer([labels[x.disease] for x in lesions], [labels[x.disease] for x in truth])
    overlaps = iou(boxes, [box.bbox for box in truth]) * same
    hit = np.zeros((len(lesions), len(thresholds)), dtype=bool)
    free = np.ones((len(thresholds), len(truth)), dtype=bool)
    for index in np.flatnonzero((overlaps >= thresholds[0]).any(1)):
        available = overlaps[index] * free
        hit[index] = available.max(1) >= thresholds
        free[hit[index], available.argmax(1)[hit[index]]] = False
    inside = iou(boxes, [box.bbox for box in frame.boxes if box.ignore], crowd=True)
    return np.stack([hit, ~hit & (inside.max(1, initial=0)[:, None] < thresholds)])


def _average_precision(
    case: np.ndarray, hit: np.ndarray, false: np.ndarray, weights: np.ndarray, total: np.ndarray
) -> np.ndarray:
    """The 101-point average. Precision peaks only at hits, so the curve is taken there alone."""
    false_by_gap = np.zeros((hit.sum() + 1, weights.shape[1]))
    np.add.at(false_by_gap, (np.cumsum(hit)[false], case[false]), 1)
    false_so_far = weights @ false_by_gap[:-1].cumsum(0).T
    hits_so_far = weights[:, case[hit]].cumsum(1)
    precision = hits_so_far / (hits_so_far + false_so_far).clip(min=1)
    envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    recall = hits_so_far / total.clip(min=1)[:, None]
    reached = np.searchsorted(_RECALLS, recall, side='right')
    area = (envelope * np.diff(reached, axis=1, prepend=0)).sum(1)
    return ratio(area, len(_RECALLS) * (total > 0))

"""Fits the second opinion on the finished detector's own boxes."""

from collections.abc import Sequence

import torch

from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.models.writer import Confirmation
from mmfwsrg.models.writer.confirmation import FEWEST_OF_EACH, Judged
from mmfwsrg.structures import Case, CaseReport, Lesion
from mmfwsrg.structures.boxes import iou

from ..checkpoint import Checkpoint
from ..inference.prediction import PredictionTask, run_tasks
from ..inference.reporting import Reporter

MOST_CASES, MOST_BOXES_OF_A_CASE = 500, 8
MOST_BOXES_A_FRAME = 3
"""On average. A close-up of each of a hundred boxes would slow every report."""
ON_A_LESION = 0.3

Reported = Sequence[tuple[Case, CaseReport]]


def fit_confirmation(
    checkpoint: Checkpoint, train: Sequence[Case], val: Reported, cache: FrameCache
) -> Confirmation | None:
    """None where the detector has too few false boxes to need one, or it does not help."""
    frames = [frame for case, _ in val for frame in case.frames if frame.annotated]
    counted = [(case, _in_annotated_frames(case, report.counted)) for case, report in val]
    hits = [_is_hit(case, lesion) for case, own in counted for lesion in own]
    if hits.count(False) < FEWEST_OF_EACH or len(hits) > MOST_BOXES_A_FRAME * len(frames):
        return None
    cases, reporter = train[:: 1 + len(train) // MOST_CASES], checkpoint.reporter()
    [answers] = run_tasks([PredictionTask(checkpoint.teacher, cases)], cache, Reporter())
    best = [(case, _best_boxes(case, report)) for case, report in zip(cases, answers.on(cases))]
    lesions = sum(not box.ignore for frame in frames for box in frame.boxes)
    threshold, judged = checkpoint.model.threshold, _judged(best, reporter)
    if not judged or threshold is None:
        return None
    return Confirmation.fit(judged, _judged(counted, reporter), lesions, threshold)


def _in_annotated_frames(case: Case, lesions: Sequence[Lesion]) -> list[Lesion]:
    annotated = {frame.name for frame in case.frames if frame.annotated}
    return [lesion for lesion in lesions if lesion.frame in annotated]


def _best_boxes(case: Case, report: CaseReport) -> list[Lesion]:
    """One a frame, whatever its score: where there is no lesion, it is the likeliest mistake."""
    best: dict[str, Lesion] = {}
    for lesion in _in_annotated_frames(case, report.lesions):
        best.setdefault(lesion.frame, lesion)
    return list(best.values())[:MOST_BOXES_OF_A_CASE]


def _is_hit(case: Case, lesion: Lesion) -> bool:
    true = [box.bbox for frame in case.frames if frame.name == lesion.frame for box in frame.boxes]
    return bool((iou([lesion.bbox], true) >= ON_A_LESION).any())


def _judged(boxes: Sequence[tuple[Case, Sequence[Lesion]]], reporter: Reporter) -> Judged:
    return [
        (reporter.box_inputs(case, own), torch.tensor([_is_hit(case, x) for x in own]))
        for case, own in boxes
        if own
    ]

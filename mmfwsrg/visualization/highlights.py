"""Picks from a report's many lesions the few that a summary shows."""

from collections import defaultdict
from collections.abc import Iterable

from mmfwsrg.structures import Case, CaseReport, Frame, Lesion


def best_of_each_disease(lesions: Iterable[Lesion]) -> list[Lesion]:
    best: dict[str, Lesion] = {}
    for lesion in sorted(lesions, key=lambda x: -x.score):
        best.setdefault(lesion.disease, lesion)
    return list(best.values())


def best_of_each_sentence(report: CaseReport) -> list[list[Lesion]]:
    """For each sentence, its best lesion of each disease."""
    by_id = {lesion.id: lesion for lesion in report.lesions}
    return [best_of_each_disease(map(by_id.__getitem__, x.lesions)) for x in report.sentences]


def best_frame(case: Case, report: CaseReport) -> Frame:
    """The frame that shows most of the diseases found, most confidently; else the middle one."""
    # Worst first, so that each frame is left with its best score for a disease.
    best = {(x.frame, x.disease): x.score for x in reversed(report.counted)}
    totals: dict[str, float] = defaultdict(float)
    for (name, _), score in best.items():
        totals[name] += score
    middle = case.frames[len(case.frames) // 2]
    return max((middle, *case.frames), key=lambda frame: totals[frame.name])

"""Picks from a report's many lesions the few that a summary shows."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from PIL import Image

from mmfwsrg.structures import Case, CaseReport, Frame, Lesion

FrameReader = Callable[[Frame, int], Image.Image]
"""Gives a frame as an upright RGB picture, which it may reduce as far as the given side."""


def counted_lesions(report: CaseReport) -> list[Lesion]:
    """Those that counted for the text, best first."""
    return [x for x in report.lesions if x.score >= (report.threshold or 0)]


def best_of_each_disease(lesions: Iterable[Lesion]) -> list[Lesion]:
    best: dict[str, Lesion] = {}
    for lesion in sorted(lesions, key=lambda x: -x.score):
        best.setdefault(lesion.disease, lesion)
    return list(best.values())


def best_frame(case: Case, report: CaseReport) -> Frame:
    """The frame that shows most of the diseases found, most confidently; else the middle one."""
    # Worst first, so that each frame is left with its best score for a disease.
    best = {(x.frame, x.disease): x.score for x in reversed(counted_lesions(report))}
    totals: dict[str, float] = defaultdict(float)
    for (name, _), score in best.items():
        totals[name] += score
    middle = case.frames[len(case.frames) // 2]
    return max((middle, *case.frames), key=lambda frame: totals[frame.name])

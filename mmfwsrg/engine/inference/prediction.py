"""Runs models over many cases: in batches, over all processes, and sharing what can be shared."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.datasets.loader import map_batches
from mmfwsrg.models.generator import detect_together
from mmfwsrg.models.lesions import Lesions, frame_sizes
from mmfwsrg.structures import Case, CaseReport, Lesion
from mmfwsrg.structures.reports import ranked
from mmfwsrg.structures.tensors import CaseBatch, Detections
from mmfwsrg.teaching import Teacher

from .reporting import Reporter


def find_lesions(
    teacher: Teacher,
    batch: CaseBatch,
    found: Detections,
    reporter: Reporter,
    labels: Sequence[str] | None = None,
) -> list[Lesions]:
    scored = zip(batch.cases, teacher.score(batch, found, labels))
    return [reporter.confirm(teacher.model, case, lesions) for case, lesions in scored]


def predict(teacher: Teacher, batch: CaseBatch, reporter: Reporter) -> list[CaseReport]:
    found = teacher.network.detect(batch)
    return reporter.write(
        teacher.model, batch, find_lesions(teacher, batch, found, reporter), found
    )


def true_lesions(case: Case, names: Sequence[str]) -> Lesions:
    boxes = ((frame.name, box) for frame in case.frames for box in frame.boxes if not box.ignore)
    return ranked(
        Lesion(0, name, x.bbox, x.disease, 1.0, origin='given')
        for name, x in boxes
        if x.disease in names
    )


def identity(case: Case) -> tuple[str, ...]:
    """Under the image-level protocol, one id can stand for different frames."""
    return case.id, *(frame.name for frame in case.frames)


@dataclass
class PredictionTask:
    """Cases to report on, with the labels that the setting allows."""

    teacher: Teacher
    cases: Sequence[Case]
    labels: Sequence[str] | None = None
    true_boxes: bool = False
    """Whether to write from those, in place of the model's own."""


@dataclass
class Predictions:
    reports: dict[tuple[str, ...], CaseReport] = field(default_factory=dict)
    proposals: dict[str, np.ndarray] = field(default_factory=dict)

    def on(self, cases: Sequence[Case]) -> list[CaseReport]:
        return [self.reports[identity(case)] for case in cases]


def run_tasks(
    tasks: Iterable[PredictionTask], cache: FrameCache, reporter: Reporter
) -> list[Predictions]:
    """Neighbouring jobs whose models differ only in classifier rows look at each frame once."""
    groups = groupby(tasks, key=lambda task: task.teacher.network.extractor.backbone)
    return [
        predictions
        for _, group in groups
        for predictions in run_together(list(group), cache, reporter)
    ]


def run_together(
    tasks: list[PredictionTask], cache: FrameCache, reporter: Reporter
) -> list[Predictions]:
    cases = {identity(case): case for task in tasks for case in task.cases}
    wanted = [{identity(case) for case in task.cases} for task in tasks]
    askers = {key: [i for i, keys in enumerate(wanted) if key in keys] for key in cases}
    # Diseases that were taught in closed form leave the detector, and so its output, as it is.
    views = [(task.teacher.network.eval(), seen_labels(task)) for task in tasks]

    def predict_batch(batch: CaseBatch) -> list[tuple[int, Predictions]]:
        asking = sorted({index for case in batch.cases for index in askers[identity(case)]})
        distinct = list(dict.fromkeys(views[index] for index in asking))
        masked = [(network, network.diseases.mask(labels)) for network, labels in distinct]
        detected = dict(zip(distinct, detect_together(masked, batch)))
        frames, results = [frame.name for case in batch.cases for frame in case.frames], []
        for index in asking:
            teacher, found = tasks[index].teacher, detected[views[index]]
            if tasks[index].true_boxes:
                lesions = [true_lesions(case, teacher.model.diseases.names) for case in batch.cases]
            else:
                lesions = find_lesions(teacher, batch, found, reporter, tasks[index].labels)
            reports = reporter.write(teacher.model, batch, lesions, found)
            proposals = (batch.shares(found.proposals).cpu() * frame_sizes(batch)).numpy()
            keyed = zip(map(identity, batch.cases), reports)
            results.append((index, Predictions(dict(keyed), dict(zip(frames, proposals)))))
        return results

    ordered = (cases[key] for key in sorted(cases, key=askers.__getitem__))
    merged = [Predictions() for _ in tasks]
    for results in map_batches(predict_batch, ordered, cache):
        for index, predictions in results:
            merged[index].reports |= predictions.reports
            merged[index].proposals |= predictions.proposals
    return merged


def seen_labels(task: PredictionTask) -> tuple[str, ...]:
    """Those of the job's labels that its detector has a row for."""
    names = task.teacher.network.diseases.names
    return tuple(name for name in names if task.labels is None or name in task.labels)

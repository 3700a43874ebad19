"""Runs models over many cases: in batches, over all processes, and sharing what can be shared."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, TypeVar

import numpy as np
import torch
from mmengine.dist import all_gather_object, get_dist_info

from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.datasets.loader import in_batches, make_batch, prefetch
from mmfwsrg.models import ReportGenerator
from mmfwsrg.models.generator import detect
from mmfwsrg.progress import progress
from mmfwsrg.structures import Case, CaseReport
from mmfwsrg.structures.tensors import CaseBatch

Result = TypeVar('Result')


@torch.no_grad()
def map_batches(
    function: Callable[[CaseBatch], Result],
    cases: Iterable[Case],
    cache: FrameCache,
    names: Sequence[str] | None = None,
) -> list[Result]:
    """Every process gets all results, in order. Batches are the same however many there are."""
    rank, processes = get_dist_info()
    batches = list(in_batches(cases, cache))
    own = batches[rank::processes]
    loaded = prefetch(make_batch(group, cache, names, stream=True) for group in own)
    results = [function(batch) for batch in progress(loaded, 'Reading cases', total=len(own))]
    gathered = all_gather_object(results)
    return [gathered[index % processes][index // processes] for index in range(len(batches))]


def identity(case: Case) -> tuple[str, ...]:
    """Under the image-level protocol, one id can stand for different frames."""
    return case.id, *(frame.name for frame in case.frames)


@dataclass
class Job:
    """Cases to report on, with the labels that the setting allows."""

    model: ReportGenerator
    cases: Sequence[Case]
    labels: Sequence[str] | None = None


@dataclass
class Answers:
    reports: dict[tuple[str, ...], CaseReport] = field(default_factory=dict)
    proposals: dict[str, np.ndarray] = field(default_factory=dict)

    def on(self, cases: Sequence[Case]) -> list[CaseReport]:
        return [self.reports[identity(case)] for case in cases]


def run_jobs(jobs: Iterable[Job], cache: FrameCache, search: Mapping[str, Any]) -> list[Answers]:
    """Neighbouring jobs whose models differ only in classifier rows look at each frame once."""
    groups = groupby(jobs, key=lambda job: job.model.extractor.backbone)
    return [answers for _, group in groups for answers in run_together(list(group), cache, search)]


def run_together(jobs: list[Job], cache: FrameCache, search: Mapping[str, Any]) -> list[Answers]:
    cases = {identity(case): case for job in jobs for case in job.cases}
    wanted = [{identity(case) for case in job.cases} for job in jobs]
    askers = {key: [i for i, keys in enumerate(wanted) if key in keys] for key in cases}
    views = [(job.model.eval(), job.model.diseases.mask(job.labels)) for job in jobs]

    def answer(batch: CaseBatch) -> list[tuple[int, Answers]]:
        asking = sorted({index for case in batch.cases for index in askers[identity(case)]})
        frames = [frame for case in batch.cases for frame in case.frames]
        sizes = np.array([[f.width, f.height] * 2 for f in frames], np.float32)[:, None]
        results = []
        for index, found in zip(asking, detect([views[i] for i in asking], batch.frames)):
            reports = jobs[index].model.predict(batch, found, **search)
            proposals = zip((f.name for f in frames), found.proposals.cpu().numpy() * sizes)
            keyed = zip(map(identity, batch.cases), reports)
            results.append((index, Answers(dict(keyed), dict(proposals))))
        return results

    ordered = (cases[key] for key in sorted(cases, key=askers.__getitem__))
    merged = [Answers() for _ in jobs]
    for results in map_batches(answer, ordered, cache):
        for index, answers in results:
            merged[index].reports |= answers.reports
            merged[index].proposals |= answers.proposals
    return merged

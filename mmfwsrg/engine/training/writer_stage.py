"""The plus model's last stage: what its frames look like, and which phrases it may write."""

import random
from collections.abc import Sequence
from dataclasses import replace

import torch

from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.models.writer import Familiarity
from mmfwsrg.models.writer.absences import Detected
from mmfwsrg.models.writer.examples import Example
from mmfwsrg.models.writer.familiarity import summarise
from mmfwsrg.models.writer.inputs import MOST_FRAMES, spread
from mmfwsrg.progress import progress, say
from mmfwsrg.structures import Case
from mmfwsrg.text.wording.parsing import parse_report
from mmfwsrg.text.wording.spelling import learn_spelling

from ..checkpoint import Checkpoint
from .confirmation_stage import Reported, fit_confirmation

MOST_CASES = 3000


def fit_writer(
    checkpoint: Checkpoint, train: Sequence[Case], val: Reported, cache: FrameCache | None = None
) -> Checkpoint:
    """`val` tells how often the finished detector finds nothing."""
    reporter, model = checkpoint.reporter(), checkpoint.model
    cases = train if len(train) <= MOST_CASES else random.Random(0).sample(train, MOST_CASES)
    spelling = learn_spelling(case.report for case in cases)
    summaries, patients, examples = [], [], []
    for case in progress(cases, 'Reading the training cases'):
        for frame in spread(case.frames, MOST_FRAMES):
            summaries.append(summarise(reporter.encode(frame)))
            patients.append(case.patient)
        if case.report and not model.decodes:
            report = parse_report(case, model.diseases.matcher, spelling)
            examples.append(
                Example.of(reporter.finding_maker(case, kept=0), report, reporter.encode)
            )
    checkpoint = replace(checkpoint, familiarity=Familiarity.fit(torch.stack(summaries), patients))
    if not examples:
        return checkpoint
    writer, time_series = checkpoint.writer, checkpoint.spec.time_series
    writer.fit(examples, _detected(checkpoint, val), time_series)
    cache = cache or checkpoint.spec.frame_cache()
    if confirmation := fit_confirmation(checkpoint, train, val, cache):
        checkpoint = replace(checkpoint, confirmation=confirmation)
        writer.fit(examples, _detected(checkpoint, val), time_series)  # It now misses more.
        say('A second opinion removed false boxes in validation, and is kept.')
    say(f'{len(writer.predictors)} of {writer.candidates} phrases passed validation.')
    return checkpoint


def _detected(checkpoint: Checkpoint, val: Reported) -> Detected:
    confirm, model = checkpoint.reporter().confirm, checkpoint.model
    return [
        (case.diseases, {x.disease for x in confirm(model, case, report.lesions) if x.counted})
        for case, report in val
    ]

"""The plus model's last stage: what its frames look like, and which phrases it may write."""

import random
from collections.abc import Sequence
from dataclasses import replace

import torch

from mmfwsrg.models.writer import Familiarity
from mmfwsrg.models.writer.examples import Example
from mmfwsrg.models.writer.familiarity import summarise
from mmfwsrg.models.writer.inputs import MOST_FRAMES, spread
from mmfwsrg.progress import progress, say
from mmfwsrg.structures import Case, CaseReport
from mmfwsrg.text.wording.parsing import parse_report
from mmfwsrg.text.wording.spelling import learn_spelling

from .checkpoint import Checkpoint

MOST_CASES = 3000


def fit_writer(
    checkpoint: Checkpoint, train: Sequence[Case], val: Sequence[tuple[Case, CaseReport]]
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
    if examples:
        detected = [(case.diseases, {x.disease for x in report.counted}) for case, report in val]
        (writer := checkpoint.writer).fit(examples, detected, checkpoint.recipe.time_series)
        say(f'{len(writer.predictors)} of {writer.candidates} phrases passed validation.')
    return replace(checkpoint, familiarity=Familiarity.fit(torch.stack(summaries), patients))

"""From a case's lesions to its report, for every model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from mmfwsrg.io.images.reader import read_resized
from mmfwsrg.models import ReportGenerator
from mmfwsrg.models.findings import FindingMaker, Track
from mmfwsrg.models.lesions import Lesions
from mmfwsrg.models.writer import Confirmation, Familiarity, PhraseWriter
from mmfwsrg.models.writer.inputs import CaseInputs
from mmfwsrg.structures import Box, Case, CaseReport, Frame, Lesion, Sentence
from mmfwsrg.structures.reports import ranked
from mmfwsrg.structures.tensors import CaseBatch, Detections
from mmfwsrg.teaching.closed_form import FeatureCache
from mmfwsrg.teaching.closed_form.grids import SIDES

WINDOW_SIDE = 10
"""In cells."""
MEASURED_SIDE = 1024
"""The most pixels along a frame's side at which a change is measured."""
BLANK = 3
"""A frame whose pixels span no more grey levels shows nothing."""
NOT_READ = Sentence(
    'Not reported: the frames are unlike those that the model was trained on.', basis='predicted'
)


@dataclass(frozen=True)
class Reporter:
    """With `force` it reads unfamiliar frames too."""

    search: Mapping[str, Any] = field(default_factory=dict)
    time_series: bool = False
    writer: PhraseWriter = field(default_factory=PhraseWriter)
    """Used unless the model has a decoder."""
    familiarity: Familiarity | None = None
    confirmation: Confirmation | None = None
    features: FeatureCache | None = None
    force: bool = False

    def encode(self, frame: Frame, window: Box | None = None) -> Tensor:
        assert self.features is not None
        return self.features(frame, WINDOW_SIDE if window else SIDES[0], window).cells

    def finding_maker(self, case: Case, taught: Sequence[str] = (), kept: int = 8) -> FindingMaker:
        """It holds on to the pixels of `kept` frames."""

        @lru_cache(kept)
        def pixels(index: int) -> np.ndarray:
            frame = case.frames[index]
            scale = min(1, MEASURED_SIDE / max(frame.width, frame.height))
            size = max(1, round(scale * frame.width)), max(1, round(scale * frame.height))
            return np.asarray(read_resized(frame, size, Image.Resampling.BILINEAR).convert('F'))

        return FindingMaker(case, pixels, self.time_series, taught)

    def box_inputs(self, case: Case, lesions: Sequence[Lesion]) -> CaseInputs:
        tracks = [Track((lesion,)) for lesion in lesions]
        return self.writer.inputs(self.finding_maker(case, kept=0), tracks, self.encode)

    def confirm(self, model: ReportGenerator, case: Case, lesions: Lesions) -> Lesions:
        """The detector's lesions count only if the second opinion agrees, where there is one."""
        asked = [x for x in lesions if x.counted and x.disease not in model.diseases.shots]
        if not (self.confirmation and asked):
            return lesions
        passed = self.confirmation.chances(self.box_inputs(case, asked)) >= self.confirmation.bar
        doubted = {x.id for x, passes in zip(asked, passed) if not passes}
        return tuple(replace(x, counted=False) if x.id in doubted else x for x in lesions)

    def write(
        self,
        model: ReportGenerator,
        batch: CaseBatch,
        lesions: Sequence[Lesions],
        found: Detections | None = None,
    ) -> list[CaseReport]:
        """Each case's report on its `lesions`, whoever found them. Only a decoder uses `found`."""
        blank = _blank_cases(batch)
        judged = [self._judge(model, *given) for given in zip(batch.cases, lesions, blank)]
        if model.decodes:
            found = found or model.detect(batch)
            decoded = model.write(batch, [x.lesions for x in judged], found, **self.search)
            judged = [replace(x, sentences=y.sentences) for x, y in zip(judged, decoded)]
        return [self._finish(model, case, report) for case, report in zip(batch.cases, judged)]

    def _judge(
        self, model: ReportGenerator, case: Case, lesions: Lesions, is_blank: bool
    ) -> CaseReport:
        """A report without text, and without the lesions of the frames that are not to be read."""
        unknown = [frame.name for frame in (case.frames if is_blank else self._strangers(case))]
        unfamiliar = 2 * len(unknown) > len(case.frames)
        if unknown and not self.force:
            lesions = () if unfamiliar else ranked(x for x in lesions if x.frame not in unknown)
        return CaseReport(
            case.id,
            (),
            lesions,
            model.threshold,
            linked=not model.decodes or model.report_head.links,
            unfamiliar=unfamiliar,
            unfamiliar_frames=tuple(unknown),
            forced=self.force and bool(unknown),
            source=case.source,
            frames=case.frames,
            skipped=case.skipped,
        )

    def _strangers(self, case: Case) -> list[Frame]:
        if not (self.familiarity and self.features):
            return []
        encoded = zip(case.frames, self.features.each(case.frames, SIDES[0]))
        return [frame for frame, x in encoded if not self.familiarity.knows(x.cells)]

    def _finish(self, model: ReportGenerator, case: Case, report: CaseReport) -> CaseReport:
        if report.unfamiliar and not self.force:
            return replace(report, sentences=(NOT_READ,))
        maker = self.finding_maker(case, list(model.diseases.shots))
        if model.decodes:
            return replace(report, findings=maker.plain_findings(report.lesions))
        unread = () if self.force else report.unfamiliar_frames
        findings, sentences = self.writer.write(
            maker, report.lesions, self.encode, model.diseases, unread
        )
        return replace(report, findings=findings, sentences=sentences)


def _blank_cases(batch: CaseBatch) -> list[bool]:
    """An angiogram may start with black frames, so a case is blank only if all of them are."""

    def is_blank(index: int) -> bool:
        width, height = (None, None) if batch.extents is None else batch.extents[index].tolist()
        pixels = batch.frames[index : index + 1][0, :, :height, :width][:, ::2, ::2].flatten(1)
        return bool((pixels.amax(1) - pixels.amin(1) <= BLANK).all())

    ends = np.cumsum([0, *(len(case.frames) for case in batch.cases)])
    return [all(map(is_blank, range(start, end))) for start, end in pairwise(ends)]

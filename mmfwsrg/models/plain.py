"""What stands in for a trained model when teaching starts from nothing."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mmfwsrg.registry import MODELS
from mmfwsrg.structures import CaseReport
from mmfwsrg.structures.tensors import CaseBatch, Detections
from mmfwsrg.text.slots import from_script
from mmfwsrg.text.vocabulary import Vocabulary

from .diseases import Diseases
from .extractor import Extractor
from .generator import ReportGenerator
from .heads.base import ReportHead
from .lesions import Lesions


@MODELS.register_module()
class NoBackbone(nn.Module):
    def forward(self, pixels: Tensor) -> list[Tensor]:
        return [pixels]


@MODELS.register_module()
class PlainReporter(ReportGenerator):
    """Detects nothing, and writes one plain sentence for each disease that it is given."""

    def __init__(self, diseases: Diseases, vocabulary: Vocabulary) -> None:
        nn.Module.__init__(self)
        self.diseases, self.joint = diseases, False
        self.extractor = Extractor(dict(type='NoBackbone'), grid=1)
        self.extractor.threshold = torch.tensor(0.5)
        self.report_head = ReportHead(vocabulary, max_length=0, width=0)

    def write(
        self, batch: CaseBatch, lesions: Sequence[Lesions], found: Detections, **search: Any
    ) -> list[CaseReport]:
        reports = []
        for case, own in zip(batch.cases, lesions):
            sentences = from_script([], [x for x in own if x.counted], self.diseases.matcher)
            reports.append(CaseReport(case.id, sentences, own, self.threshold, linked=True))
        return reports

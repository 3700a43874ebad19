"""What stands in for a trained model when teaching starts from nothing."""

import torch
from torch import Tensor, nn

from mmfwsrg.registry import MODELS
from mmfwsrg.text.vocabulary import Vocabulary

from .diseases import Diseases
from .generator import ReportGenerator


@MODELS.register_module()
class NoBackbone(nn.Module):
    def forward(self, pixels: Tensor) -> list[Tensor]:
        return [pixels]


@MODELS.register_module()
class NoDetector(ReportGenerator):
    """Detects nothing, but has a threshold for the scores of the diseases that it is taught."""

    def __init__(self, diseases: Diseases, vocabulary: Vocabulary) -> None:
        extractor = dict(type='Extractor', backbone=dict(type='NoBackbone'), grid=1)
        super().__init__(extractor, {}, {}, diseases, vocabulary, (), max_length=0)
        self.extractor.threshold = torch.tensor(0.5)

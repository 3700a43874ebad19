"""The whole model: extractor, case encoder and report head."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from mmfwsrg.errors import UserError
from mmfwsrg.options import PartConfig
from mmfwsrg.registry import MODELS, build
from mmfwsrg.structures import Case, CaseReport
from mmfwsrg.structures.tensors import PADDING, CaseBatch, Detections, Evidence
from mmfwsrg.text.vocabulary import Vocabulary

from .diseases import Diseases
from .evidence import gather_evidence, true_labels
from .extractor import Extractor, Losses
from .heads.base import ReportHead
from .lesions import Lesions, as_detections
from .search import beam_search


@MODELS.register_module()
class ReportGenerator(nn.Module):
    """With `joint`, the report loss trains together with the extractor's, as in Eq. 4.

    Without a case encoder and a report head it only detects, and the config's `writer` writes.
    """

    def __init__(
        self,
        extractor: PartConfig,
        case_encoder: PartConfig,
        report_head: PartConfig,
        diseases: Diseases,
        vocabulary: Vocabulary,
        lesion_sides: Sequence[float],
        max_length: int,
        detail_gain: float = 1,
        tile: int | None = None,
        joint: bool = True,
    ) -> None:
        super().__init__()
        self.diseases, self.vocabulary, self.decodes = diseases, vocabulary, bool(report_head)
        self.joint = joint and self.decodes
        self.extractor: Extractor = build(
            extractor,
            classes=len(diseases.known),
            name_width=diseases.width,
            lesion_sides=lesion_sides,
            detail_gain=detail_gain,
            tile=tile,
        )
        if not case_encoder and not report_head:
            return
        if 'type' not in case_encoder or 'type' not in report_head:
            raise UserError(
                'A decoder needs a type for both model.case_encoder and model.report_head. The '
                'plus model has neither; for one with a decoder, start from ablations/pointing.'
            )
        self.report_head: ReportHead = build(
            report_head, vocabulary=vocabulary, max_length=max_length
        )
        self.case_encoder = build(
            case_encoder,
            width=self.report_head.width,
            patches=self.extractor.grid**2,
            patch_width=self.extractor.patch_width,
            lesion_width=self.extractor.lesion_width,
            name_width=diseases.width,
        )

    def loss(self, batch: CaseBatch) -> Losses:
        """Eq. 4."""
        assert batch.truth is not None
        losses, found = self.extractor.loss(batch.frames, batch.truth, self.diseases, self.joint)
        if found is not None:
            losses |= self.report_loss(self.evidence(batch, found), batch.cases, batch.altered)
        return losses

    def report_loss(
        self, evidence: Evidence, cases: Sequence[Case], skipped: Tensor | None = None
    ) -> Losses:
        memory = self.case_encoder(evidence, self.diseases)
        return self.report_head.loss(memory, cases, self.diseases, skipped)

    def evidence(self, batch: CaseBatch, found: Detections) -> Evidence:
        slots = batch.slots(self.extractor.device)
        hits = torch.full_like(found.labels, PADDING)
        if batch.truth is not None:
            truth = batch.truth.to(slots.device)
            hits = true_labels(found.boxes, truth.boxes, truth.labels)
        return gather_evidence(found, slots, batch.shares(found.boxes), hits)

    @property
    def threshold(self) -> float | None:
        threshold = self.extractor.threshold
        return None if threshold is None else round(float(threshold), 4)

    def detect(self, batch: CaseBatch) -> Detections:
        return detect_together([(self, self.diseases.mask())], batch)[0]

    @torch.no_grad()
    def write(
        self, batch: CaseBatch, lesions: Sequence[Lesions], found: Detections, **search: Any
    ) -> list[CaseReport]:
        """Each case's decoded report on its `lesions`, whoever found them.

        `found` is the detector's output, which lends the frames' patches, and the features of
        the boxes that it drew. Of the cases only ids and frame sizes are read.
        """
        head, given = self.report_head, as_detections(batch, lesions, self.diseases.names, found)
        self.fill_in_features(batch, given)
        memory = self.case_encoder(self.evidence(batch, given), self.diseases)
        texts, reports = beam_search(head, memory, **search), []
        for case, text, labels, own in zip(batch.cases, texts, memory.labels.tolist(), lesions):
            sentences = head.render(text, labels, [x for x in own if x.counted], self.diseases)
            reports.append(CaseReport(case.id, sentences, own, self.threshold, head.links))
        return reports

    def fill_in_features(self, batch: CaseBatch, given: Detections) -> None:
        """Looks again at those frames with a counted lesion that the detector did not draw."""
        lacking = given.counted & ~given.features.any(-1)
        for frame in lacking.any(1).nonzero()[:, 0].tolist():
            boxes = given.boxes[frame, lacking[frame]][None]
            features = self.extractor.features_at(batch.frames[[frame]], boxes)
            given.features[frame, lacking[frame]] = features[0].to(given.features)


View = tuple[ReportGenerator, Tensor]
"""A model and the label mask of a setting."""


@torch.no_grad()
def detect_together(views: Sequence[View], batch: CaseBatch) -> list[Detections]:
    """Each view's detections. Their extractors must differ in nothing but classifier rows."""
    shared = views[0][0].extractor
    found: list[list[Detections]] = [[] for _ in views]
    for chunk in shared.chunks(batch.frames):
        observed = shared.forward_regions(shared.pad_batch(pixels := batch.frames[chunk]))
        for parts, (model, allowed) in zip(found, views):
            parts.append(model.extractor.detect(observed, model.diseases, allowed)[: len(pixels)])
    return [within_frames(Detections.cat(parts), batch) for parts in found]


def within_frames(found: Detections, batch: CaseBatch) -> Detections:
    """Cuts off what lies on the part of the canvas that a frame leaves empty."""
    boxes = found.boxes.minimum(batch.box_scales(found.boxes.device))
    inside = (boxes[..., 2:] > boxes[..., :2]).all(-1)
    return replace(found, boxes=boxes, scores=found.scores * inside, counted=found.counted & inside)

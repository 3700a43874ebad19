"""The whole model: extractor, case encoder and report head."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mmfwsrg.options import Config
from mmfwsrg.registry import MODELS, build
from mmfwsrg.structures import Case, CaseReport, Lesion
from mmfwsrg.structures.tensors import PADDING, CaseBatch, Detections, Evidence
from mmfwsrg.text.vocabulary import Vocabulary

from .diseases import Diseases
from .evidence import gather_evidence, true_labels
from .extractor import Extractor, Losses
from .heads.base import ReportHead
from .search import beam_search


@MODELS.register_module()
class ReportGenerator(nn.Module):
    """With `joint`, the report loss trains together with the extractor's, as in Eq. 4."""

    def __init__(
        self,
        extractor: Config,
        case_encoder: Config,
        report_head: Config,
        diseases: Diseases,
        vocabulary: Vocabulary,
        lesion_sides: Sequence[float],
        max_length: int,
        detail_gain: float = 1,
        joint: bool = True,
    ) -> None:
        super().__init__()
        self.diseases, self.joint = diseases, joint
        self.extractor: Extractor = build(
            extractor,
            classes=len(diseases.known),
            name_width=diseases.width,
            lesion_sides=lesion_sides,
            detail_gain=detail_gain,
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
        slots, threshold = batch.slots(self.extractor.device), self.extractor.threshold
        hits = torch.full_like(found.labels, PADDING)
        if batch.truth is not None:
            truth = batch.truth.to(slots.device)
            hits = true_labels(found.boxes, batch.shares(truth.boxes), truth.labels)
        counted = (
            found.leading if threshold is None else found.leading & (found.scores >= threshold)
        )
        return gather_evidence(found, slots, counted, hits)

    @torch.no_grad()
    def predict(self, batch: CaseBatch, found: Detections, **search: Any) -> list[CaseReport]:
        """Reports from `detect`'s output. Of the cases it reads only ids and frame sizes."""
        head, threshold = self.report_head, self.extractor.threshold
        memory = self.case_encoder(self.evidence(batch, found), self.diseases)
        texts, bar = beam_search(head, memory, **search), round(float(threshold or 0), 4)
        listed = list_lesions(batch.cases, found, self.diseases.names, bar)
        reports = []
        for case, text, labels, lesions in zip(batch.cases, texts, memory.labels.tolist(), listed):
            counted = [lesion for lesion in lesions if lesion.score >= bar]
            sentences = head.render(text, labels, counted, self.diseases)
            stated = None if threshold is None else bar
            reports.append(CaseReport(case.id, sentences, lesions, stated, head.links))
        return reports


def list_lesions(
    cases: Sequence[Case], found: Detections, names: Sequence[str], threshold: float
) -> Iterator[tuple[Lesion, ...]]:
    """Each case's lesions in original pixels, best first.

    A second disease on the same lesion never counts for the text, so it is scaled to below the
    threshold: a reader can then tell from the scores alone what the text rests on.
    """
    scores = torch.where(found.leading, found.scores, found.scores * threshold * 0.999)
    table = torch.stack([scores, found.labels, *found.boxes.unbind(-1)], -1).cpu().double()
    for case, rows in zip(cases, table.split([len(case.frames) for case in cases])):
        sizes = rows.new_tensor([[frame.width, frame.height] * 2 for frame in case.frames])
        rows[..., 2:] = (rows[..., 2:] * sizes[:, None]).round(decimals=2)
        scores, order = rows[..., 0].flatten().sort(descending=True, stable=True)
        order = order[scores > 0]
        listed = zip((order // rows.shape[1]).tolist(), rows.flatten(0, 1)[order].tolist())
        yield tuple(
            Lesion(
                id, case.frames[frame].name, (x1, y1, x2, y2), names[int(label)], round(score, 6)
            )
            for id, (frame, (score, label, x1, y1, x2, y2)) in enumerate(listed)
        )


View = tuple[ReportGenerator, Tensor]
"""A model and the label mask of a setting."""


@torch.no_grad()
def detect(views: Sequence[View], frames: Tensor) -> list[Detections]:
    """Each view's detections. Their extractors must differ in nothing but classifier rows."""
    shared = views[0][0].extractor
    found: list[list[Detections]] = [[] for _ in views]
    for chunk in shared.chunks(frames):
        observed = shared.observe(shared.filled(pixels := frames[chunk]))
        for parts, (model, allowed) in zip(found, views):
            parts.append(model.extractor.detect(observed, model.diseases, allowed)[: len(pixels)])
    return [Detections.cat(parts) for parts in found]

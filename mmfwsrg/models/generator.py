"""The whole model: extractor, case encoder and report head."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mmfwsrg.registry import MODELS, Config, build
from mmfwsrg.structures import Case, CaseReport, Lesion
from mmfwsrg.structures.tensors import PADDING, CaseBatch, Detections, Evidence
from mmfwsrg.text.vocabulary import Vocabulary

from .diseases import Diseases
from .evidence import gather_evidence, true_labels, with_agreement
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
        joint: bool = True,
    ) -> None:
        super().__init__()
        self.diseases, self.joint = diseases, joint
        self.extractor: Extractor = build(
            extractor,
            classes=len(diseases.known),
            name_width=diseases.width,
            lesion_sides=lesion_sides,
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
            evidence, _ = self.weigh(batch, found)
            losses |= self.report_loss(evidence, batch.cases, batch.altered)
        return losses

    def report_loss(
        self, evidence: Evidence, cases: Sequence[Case], skipped: Tensor | None = None
    ) -> Losses:
        memory = self.case_encoder(evidence, self.diseases)
        return self.report_head.loss(memory, cases, self.diseases, skipped)

    def counted(self, found: Detections) -> Tensor:
        threshold = self.extractor.threshold
        return found.leading if threshold is None else found.leading & (found.scores >= threshold)

    def weigh(self, batch: CaseBatch, found: Detections) -> tuple[Evidence, Detections]:
        """Each case's evidence, and the detections rescored in the light of their case."""
        slots = batch.slots(self.extractor.device)
        if weight := self.extractor.agreement:
            found = with_agreement(found, slots, len(self.diseases.known), weight)
        hits = torch.full_like(found.labels, PADDING)
        if batch.truth is not None:
            height, width = batch.frames.shape[2:]
            canvas = found.boxes.new_tensor([width, height, width, height])
            hits = true_labels(found, batch.truth.to(slots.device), canvas)
        return gather_evidence(found, slots, self.counted(found), hits), found

    @torch.no_grad()
    def predict(self, batch: CaseBatch, found: Detections, **search: Any) -> list[CaseReport]:
        """Reports from `detect`'s output. Of the cases it reads only ids and frame sizes."""
        evidence, found = self.weigh(batch, found)
        memory = self.case_encoder(evidence, self.diseases)
        texts = beam_search(self.report_head, memory, **search)
        threshold = self.extractor.threshold
        reports = []
        for case, text, labels, (lesions, counted) in zip(
            batch.cases, texts, memory.labels.tolist(), self.lesions(batch.cases, found)
        ):
            reports.append(
                CaseReport(
                    case.id,
                    self.report_head.render(text, labels, counted, self.diseases),
                    lesions,
                    None if threshold is None else round(float(threshold), 4),
                    self.report_head.links,
                )
            )
        return reports

    def lesions(
        self, cases: Sequence[Case], found: Detections
    ) -> list[tuple[tuple[Lesion, ...], list[Lesion]]]:
        """Each case's lesions in original pixels, best first, and those that count for the text."""
        columns = [found.scores, found.labels, self.counted(found), *found.boxes.unbind(-1)]
        table = torch.stack(columns, -1).cpu().double()
        results = []
        for case, rows in zip(cases, table.split([len(case.frames) for case in cases])):
            sizes = rows.new_tensor([[f.width, f.height] * 2 for f in case.frames])
            rows[..., 3:] = (rows[..., 3:] * sizes[:, None]).round(decimals=2)
            scores, order = rows[..., 0].flatten().sort(descending=True, stable=True)
            order = order[scores > 0]
            frames, listed = (order // rows.shape[1]).tolist(), rows.flatten(0, 1)[order].tolist()
            lesions = tuple(
                Lesion(id, case.frames[frame].name, (x1, y1, x2, y2), name, round(score, 6))
                for id, (frame, (score, label, _, x1, y1, x2, y2)) in enumerate(zip(frames, listed))
                for name in [self.diseases.names[int(label)]]
            )
            results.append((lesions, [x for x, row in zip(lesions, listed) if row[2]]))
        return results


View = tuple[ReportGenerator, Tensor]
"""A model and the label mask of a setting."""


@torch.no_grad()
def detect(views: Sequence[View], frames: Tensor) -> list[Detections]:
    """Each view's detections. Their extractors must differ in nothing but classifier rows."""
    shared = views[0][0].extractor
    found: list[list[Detections]] = [[] for _ in views]
    for chunk in shared.chunks(frames):
        observed = shared.observe(frames[chunk])
        for parts, (model, allowed) in zip(found, views):
            parts.append(model.extractor.detect(observed, model.diseases, allowed))
    return [Detections.cat(parts) for parts in found]

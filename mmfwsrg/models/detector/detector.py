"""The lesion-centric feature extractor of Section 2.0.3."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from mmdet.models.roi_heads.shared_heads import ResLayer
from mmdet.structures.bbox import bbox_overlaps
from torch import Tensor, nn
from torch.nn.functional import normalize

from mmfwsrg.options import Count, PartConfig, call
from mmfwsrg.registry import MODELS, build
from mmfwsrg.structures.tensors import IGNORED, Detections, Targets, Tensors, batched_gather

from ..backbones.tiles import count_tiles
from ..diseases import Diseases
from ..extractor import PROBE, Extractor, LossSums, output_sizes, with_parts
from .bbox_head import ImprintedBBoxHead
from .boxes import BACKGROUND, assign, decode, encode, jitter, nms, sample, topk
from .rpn import BatchedRPNHead, RPNOutput


@dataclass
class Regions(Tensors):
    boxes: Tensor  # (F, R, 4), refined, in canvas pixels
    valid: Tensor  # (F, R)
    features: Tensor  # (F, R, D)
    patches: Tensor  # (F, P, D)


@dataclass
class RegionSettings:
    samples: Count = 128
    """Regions a frame in training."""
    unsampled: int = 32
    """How many of those are the best proposals, whatever the truth, when the report loss needs
    detections of the kind that it gets at test time."""
    jittered: int = 0
    """Noisy copies of true boxes that join the proposals in training. They give the heads hits
    and near misses from the first step on, and for diseases that the proposals still miss."""
    positive_share: float = 0.25
    positive_iou: float = 0.5
    nms_iou: float = 0.5
    min_score: float = 0.02
    max_lesions: Count = 100


@MODELS.register_module()
class LesionDetector(Extractor):
    """Faster R-CNN with class-agnostic boxes. `regions` holds `RegionSettings`."""

    threshold: Tensor

    def __init__(
        self,
        backbone: PartConfig,
        rpn_head: PartConfig,
        roi_head: PartConfig,
        bbox_head: PartConfig,
        classes: int,
        name_width: int,
        lesion_sides: Sequence[float],
        neck: PartConfig | None = None,
        regions: PartConfig | None = None,
        grid: Count = 3,
        **extractor: Any,
    ) -> None:
        super().__init__(backbone, grid, **extractor)
        widths, strides = self.widths, self.strides
        self.neck: Any = neck and build(neck, in_channels=widths)
        if self.neck:
            self.neck.to(memory_format=torch.channels_last)
            blank = [torch.zeros(1, w, PROBE // s, PROBE // s) for w, s in zip(widths, strides)]
            widths, strides = output_sizes(self.neck, blank)
        sizes = dict(in_channels=widths[0], strides=strides)
        self.rpn_head: BatchedRPNHead = build(rpn_head, lesion_sides=lesion_sides, **sizes)
        self.roi_head = build(roi_head, depth=backbone.get('depth'), **sizes)
        self.lesion_width = self.roi_head.width
        self.bbox_head: ImprintedBBoxHead = build(
            bbox_head, width=self.lesion_width, classes=classes, name_width=name_width
        )
        self.regions = call(RegionSettings, regions or {}, 'model.extractor.regions')
        self.threshold = torch.tensor(0.3)

    def pretrained_parts(self) -> list[nn.Module]:
        return [self.backbone, self.roi_head][: 1 + isinstance(self.roi_head, ResLayer)]

    def extract_feat(self, frames: Tensor) -> tuple[Sequence[Tensor], Tensor]:
        maps, patches = super().extract_feat(frames)
        with self.autocast():
            return self.neck(maps) if self.neck else maps, patches

    def propose_regions(
        self, maps: Sequence[Tensor], shape: Sequence[int]
    ) -> tuple[list[RPNOutput], Tensor, Tensor]:
        """The RPN's output, its boxes (F, R, 4), and which of them are not padding."""
        with self.autocast():
            levels = self.rpn_head(maps)
        return levels, *self.rpn_head.propose(levels, shape, count_tiles(shape, self.tile))

    def roi_features(self, maps: Sequence[Tensor], boxes: Tensor) -> Tensor:
        with self.autocast():
            return self.roi_head(maps, boxes).float()

    def features_at(self, frames: Tensor, boxes: Tensor) -> Tensor:
        return self.roi_features(self.extract_feat(frames)[0], boxes)

    def refine(self, boxes: Tensor, features: Tensor, frames: Tensor) -> Tensor:
        deltas = self.bbox_head.regress(features).detach()
        return decode(self.bbox_head.bbox_coder, boxes, deltas, frames.shape[2:])

    def forward_regions(self, frames: Tensor) -> Regions:
        maps, patches = self.extract_feat(frames)
        _, boxes, valid = self.propose_regions(maps, frames.shape[2:])
        features = self.roi_features(maps, boxes)
        return Regions(self.refine(boxes, features, frames), valid, features, patches)

    def detect(self, observed: Regions, diseases: Diseases, allowed: Tensor) -> Detections:
        valid = observed.valid & (observed.boxes[..., 2:] > observed.boxes[..., :2]).all(-1)
        with torch.no_grad():
            predicted = self.bbox_head.log_probabilities(observed.features, diseases, allowed)
            scores = self.bbox_head.calibrated(predicted) * valid[..., None]
            # By its score alone, a low prior would drop a disease's weaker lesions from the list.
            ranks = scores.maximum(predicted.softmax(-1)[..., :-1]) * valid[..., None]
            scores, labels, regions = self.select(scores, ranks, observed.boxes)
            boxes = batched_gather(observed.boxes, regions)
            outdone = bbox_overlaps(boxes, boxes, eps=1e-12) > self.regions.nms_iou
        is_top = ~outdone.triu(1).any(1) & (scores > 0)
        counted = is_top & (scores >= self.threshold)
        features = batched_gather(observed.features, regions).to(
            observed.patches.dtype
        )  # as computed
        proposals = observed.boxes * valid[..., None]
        patches = observed.patches
        return Detections(boxes, labels, scores, is_top, counted, features, patches, proposals)

    def select(self, scores: Tensor, ranks: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From (F, R, C), the scores, labels and regions (F, L) that NMS on `ranks` keeps, best
        score first."""
        settings, classes = self.regions, scores.shape[2]
        # A tiled frame has as many proposals, and lesions, for each tile as another has in all.
        most = settings.max_lesions * -(-scores.shape[1] // self.rpn_head.proposals)
        ranks, index = topk(ranks.flatten(1), 4 * most)
        valid = ranks > settings.min_score
        keep = nms(
            batched_gather(boxes, index // classes), valid, settings.nms_iou, index % classes
        )
        ranks, kept = topk(torch.where(keep, ranks, 0), most)
        index = batched_gather(index, kept)
        scores = batched_gather(scores.flatten(1), index) * (ranks > 0)
        scores, order = scores.sort(descending=True, stable=True)
        index = batched_gather(index, order)
        return scores, index % classes, index // classes

    def candidates(
        self, proposals: Tensor, valid: Tensor, truth: Targets, frames: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The proposals, then the true boxes and their noisy copies, and the matches of all."""
        copies, real = jitter(truth, self.regions.jittered, frames.shape[2:])
        boxes = torch.cat([proposals, truth.boxes, copies], 1)
        valid, iou = torch.cat([valid, truth.labels >= 0, real], 1), self.regions.positive_iou
        return boxes, assign(boxes, truth, iou, iou).masked_fill(~valid, IGNORED)

    def labels(self, matches: Tensor, truth: Targets) -> Tensor:
        """Each region's class, C for the background, or IGNORED."""
        rest = torch.where(matches == BACKGROUND, len(self.bbox_head.visual.rows), IGNORED)
        return torch.where(matches >= 0, truth.labels.gather(1, matches.clamp(min=0)), rest)

    def chunk_loss(
        self, frames: Tensor, truth: Targets, diseases: Diseases, detect: bool
    ) -> tuple[LossSums, Detections | None]:
        maps, patches = self.extract_feat(frames)
        levels, proposals, valid = self.propose_regions(maps, frames.shape[2:])
        sums = self.rpn_head.loss(levels, truth)
        boxes, matches = self.candidates(proposals, valid, truth, frames)

        top = min(self.regions.unsampled, valid.shape[1]) if detect else 0
        count = self.regions.samples - top
        index, sampled = sample(matches[:, top:], count, self.regions.positive_share)
        boxes = torch.cat([boxes[:, :top], batched_gather(boxes[:, top:], index)], 1)
        matches = torch.cat([matches[:, :top], sampled], 1)

        features = self.roi_features(maps, boxes)
        targets = encode(self.bbox_head.bbox_coder, boxes, matches, truth)
        flat = (
            values.flatten(0, 1)
            for values in (features, self.labels(matches, truth), boxes, targets)
        )
        sums |= self.bbox_head.loss(*flat, diseases)  # type: ignore[call-arg, arg-type]
        if not detect:
            return sums, None
        refined = self.refine(boxes[:, :top], features[:, :top], frames)
        regions = Regions(refined, valid[:, :top], features[:, :top], patches)
        return sums, self.detect(regions, diseases, diseases.mask())

    @torch.no_grad()
    def labelled_regions(
        self, frames: Tensor, truth: Targets, *others: 'LesionDetector'
    ) -> tuple[Tensor, ...]:
        """The unit features (n, D) and the labels (n,) of the proposals and the true boxes, then
        the features that each of the `others` gives to those same boxes."""
        parts = []
        for chunk in self.chunks(frames):
            known = truth[chunk].to(self.device)
            maps, _ = self.extract_feat(frames[chunk])
            _, boxes, valid = self.propose_regions(maps, frames.shape[2:])
            boxes, matches = self.candidates(boxes, valid, known, frames)
            views = [self.roi_features(maps, boxes)]
            views += [other.features_at(frames[chunk], boxes) for other in others]
            used = (labels := self.labels(matches, known)) >= 0
            own, *theirs = (normalize(view[used], dim=-1) for view in views)
            parts.append((own, labels[used], *theirs))
        return tuple(map(torch.cat, zip(*parts)))

    def with_rows(self, kept: Sequence[int], added: int = 0) -> 'LesionDetector':
        return with_parts(self, bbox_head=self.bbox_head.with_rows(kept, added))

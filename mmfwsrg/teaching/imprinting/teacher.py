"""New rows in the detector's own classifier (Section 2.0.6)."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import torch
from mmengine.dist import broadcast

from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.datasets.loader import map_batches, one_case_each
from mmfwsrg.models import ReportGenerator
from mmfwsrg.models.detector import LesionDetector
from mmfwsrg.models.extractor import with_parts
from mmfwsrg.models.hardware import seeded
from mmfwsrg.models.lesions import Lesions, list_lesions
from mmfwsrg.options import PartConfig
from mmfwsrg.registry import ADAPTATION_STEPS, build
from mmfwsrg.structures import Case, Frame
from mmfwsrg.structures.tensors import CaseBatch, Detections
from mmfwsrg.text.embeddings import embed_like

from ..assessment import Assessment, claimants
from ..base import Teacher
from ..support import Support
from .lesson import Lesson


def steps_of(adaptation: Sequence[PartConfig], with_data: bool) -> list[PartConfig]:
    """Without training data, the steps that need it are left out."""
    return [s for s in adaptation if with_data or not build(s, ADAPTATION_STEPS).needs_data]


def measure_regions(model: ReportGenerator, cases: Sequence[Case], cache: FrameCache) -> None:
    """Stores what these steps need to know of the training regions."""
    if isinstance(model.extractor, LesionDetector):
        with seeded(0) as rng:
            lesson = Lesson(model.eval(), 0, (), cases, cache, rng)
            model.extractor.bbox_head.statistics.measure(*lesson.regions(lesson.few_frames(12)))


@dataclass(frozen=True, eq=False)
class ImprintingTeacher(Teacher):
    """Each lesson's rows are fitted against the earlier ones, so the order of lessons matters."""

    network: ReportGenerator
    steps: Sequence[PartConfig]
    text_encoder: str
    cache: FrameCache
    run_stage: Callable[..., None]
    assessments: Mapping[str, Assessment] = field(default_factory=dict)

    needs_data: ClassVar[bool] = True

    def add(
        self,
        supports: Sequence[Support],
        cases: Sequence[Case] = (),
        seed: int = 0,
        assess: bool = False,
    ) -> Self:
        if not supports:
            return self
        names = [support.name for support in supports]
        embeddings, before = self.embed(names), self.remove(names)
        taught = replace(before, network=before.fit(supports, embeddings, cases, seed))
        if not assess:
            return taught
        assessed = {s.name: before.assess(s, embeddings, seed) for s in supports}
        return replace(taught, assessments={**before.assessments, **assessed})

    def embed(self, names: Sequence[str]) -> dict[str, torch.Tensor]:
        diseases = self.network.diseases
        table = diseases.by_name()
        if unknown := [name for name in names if name not in table]:
            seen = {
                name: table[name].cpu() for name in diseases.names if name not in diseases.shots
            }
            table |= zip(unknown, embed_like(seen, unknown, self.text_encoder))
        return table

    def fit(
        self,
        supports: Sequence[Support],
        embeddings: Mapping[str, torch.Tensor],
        cases: Sequence[Case],
        seed: int,
    ) -> ReportGenerator:
        model, first_new = self.network.eval(), len(self.network.diseases.known)
        shots = {support.name: len(support.boxed) for support in supports}
        frames = list(dict.fromkeys(frame for support in supports for frame in support.frames))
        with seeded(seed) as rng:
            taught = with_parts(
                model,
                diseases=model.diseases.extended([s.disease for s in supports], embeddings, shots),
                extractor=model.extractor.with_rows(range(first_new), len(supports)),
            )
            lesson = Lesson(
                taught, first_new, frames, cases, self.cache, rng, self.run_stage, self.steps
            )
            for step in steps_of(self.steps, bool(cases)):
                build(step, ADAPTATION_STEPS)(lesson)
        # Each process did the same work, but a GPU's sums may differ in their last bits.
        for value in taught.extractor.state_dict().values():
            broadcast(value)
        return taught.eval()

    def assess(
        self, support: Support, embeddings: Mapping[str, torch.Tensor], seed: int
    ) -> Assessment:
        """Teaches again for each fold, by the steps that need no training data."""
        left_out: dict[Frame, Lesions] = {}
        for frames in folds if len(folds := support.folds()) > 1 else ():
            rest = replace(self, network=self.fit([support.without(frames)], embeddings, (), seed))
            left_out |= zip(frames, rest.lesions_of(frames))
        return Assessment.of(support, left_out, claimants(support.name, left_out))

    def lesions_of(self, frames: Sequence[Frame]) -> list[Lesions]:
        def lesions(batch: CaseBatch) -> list[Lesions]:
            return self.score(batch, self.network.detect(batch))

        return [x for part in map_batches(lesions, one_case_each(frames), self.cache) for x in part]

    def remove(self, names: Collection[str]) -> Self:
        """Takes their rows away. What fine-tuning did to the detector stays."""
        model = self.network
        if not (names := set(names) & model.diseases.shots.keys()):
            return self
        kept = [label for label, name in enumerate(model.diseases.names) if name not in names]
        parts = dict(
            diseases=model.diseases.without(names), extractor=model.extractor.with_rows(kept)
        )
        assessments = {name: x for name, x in self.assessments.items() if name not in names}
        return replace(self, network=with_parts(model, **parts), assessments=assessments)

    def score(
        self, batch: CaseBatch, found: Detections, allowed: Collection[str] | None = None
    ) -> list[Lesions]:
        """The taught rows share the detector's softmax, so `found` has their lesions already."""
        return list_lesions(batch, found, self.network.diseases.names)

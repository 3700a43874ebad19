"""Taught diseases beside the trained model, each a function of its own support alone."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from mmfwsrg.models import ReportGenerator
from mmfwsrg.models.extractor import with_parts
from mmfwsrg.models.lesions import Lesions, list_lesions
from mmfwsrg.structures import Case, Disease, Frame, Lesion
from mmfwsrg.structures.tensors import CaseBatch, Detections

from ..assessment import Assessment, claimants
from ..base import Teacher
from ..support import Support, annotated_frames, only_frames
from .claims import Claim, settle
from .disease import TaughtDisease, find_candidates
from .features import FeatureCache, Features
from .fitting import fit_disease
from .grids import useful_sides
from .settings import Settings
from .statistics import Statistics, choose_frames, measure

TRAINING_FRAMES = 40
"""How many of them join the support as examples of absence, where they are given."""
RIVAL_SHARE = 0.8
"""Of a disease's usual peak. Another that scores as high on its lesions will win some of them."""


@dataclass(frozen=True, eq=False)
class ClosedFormTeacher(Teacher):
    network: ReportGenerator
    settings: Settings
    features: FeatureCache
    statistics: Mapping[int, Statistics] = field(default_factory=dict)
    """For each grid's side. There are none where teaching starts from nothing."""
    taught: Sequence[TaughtDisease] = ()
    """By name, whatever the order of the lessons."""
    before_frame: Callable[[], None] | None = None
    """Lets a caller pause or stop the scoring of a long case."""

    def __post_init__(self) -> None:
        encoder, extractor = self.features.encoder, self.network.extractor
        encoder.device, encoder.amp = extractor.device, extractor.amp

    def measured(self, cases: Sequence[Case]) -> Self:
        """With the statistics of these training cases."""
        sides, ridge = useful_sides(annotated_frames(cases)), self.settings.ridge
        return replace(self, statistics={s: measure(cases, self.features, s, ridge) for s in sides})

    @cached_property
    def model(self) -> ReportGenerator:
        shots = {x.disease: x.assessment.frames for x in self.taught}
        return with_names(self.network, shots)

    @property
    def assessments(self) -> Mapping[str, Assessment]:  # type: ignore[override]
        return {x.disease.name: x.assessment for x in self.taught}

    @property
    def threshold(self) -> float:
        assert self.network.threshold is not None
        return self.network.threshold

    def add(
        self,
        supports: Sequence[Support],
        cases: Sequence[Case] = (),
        seed: int = 0,
        assess: bool = False,
    ) -> Self:
        absences = only_frames(cases, choose_frames(cases, TRAINING_FRAMES))
        kept = self.remove([support.name for support in supports]).taught
        given = self.features, self.statistics, self.settings
        new = [fit_disease(replace(s, cases=s.cases + absences), *given) for s in supports]
        return replace(self, taught=sorted([*kept, *new], key=lambda x: x.disease.name))

    def remove(self, names: Collection[str]) -> Self:
        return replace(self, taught=[x for x in self.taught if x.disease.name not in names])

    def score(
        self, batch: CaseBatch, found: Detections, allowed: Collection[str] | None = None
    ) -> list[Lesions]:
        names = self.network.diseases.names
        listed = list_lesions(batch, found, names)
        if not (asked := [x for x in self.taught if allowed is None or x.disease.name in allowed]):
            return listed
        seen = names if allowed is None else allowed
        return [
            settle(own, list(self.claims(case.frames, asked)), len(case.frames), seen)
            for case, own in zip(batch.cases, listed)
        ]

    def claims(self, frames: Sequence[Frame], diseases: Sequence[TaughtDisease]) -> Iterator[Claim]:
        sides = sorted({x.side for x in diseases})
        coming = {side: self.features.each(frames, side) for side in sides}
        for frame in frames:
            if self.before_frame:
                self.before_frame()
            for side in sides:
                own = [x for x in diseases if x.side == side]
                yield from self._claims_on(frame, next(coming[side]), own)

    def _claims_on(
        self, frame: Frame, features: Features, diseases: Sequence[TaughtDisease]
    ) -> Iterator[Claim]:
        for disease, found in zip(diseases, find_candidates(diseases, frame, features)):
            for x in found:
                if score := disease.score(x.peak, self.threshold):
                    lesion = Lesion(0, frame.name, x.box, disease.disease.name, score, False)
                    yield Claim(disease, x, lesion)

    def look_alikes(self, support: Support) -> set[str]:
        [own] = [x for x in self.taught if x.disease.name == support.name]
        others = [x for x in self.taught if x is not own]
        rivalling = max(self.threshold, own.score(RIVAL_SHARE * own.usual_peak, self.threshold))
        lesions = {
            frame: [
                replace(x.lesion, counted=x.lesion.score >= rivalling)
                for x in self.claims([frame], others)
            ]
            for frame in support.boxed
        }
        return claimants(support.name, lesions)

    def set_precision(self, amp: bool | None) -> None:
        self.network.extractor.amp = self.features.encoder.amp = amp

    def to_plain(self) -> dict[str, Any]:
        stored = {
            'settings': asdict(self.settings),
            'statistics': {side: vars(x) for side, x in self.statistics.items()},
            'taught': [x.to_plain() for x in self.taught],
        }
        return {'closed_form': stored}

    @classmethod
    def from_plain(
        cls, network: ReportGenerator, features: FeatureCache, plain: Mapping[str, Any]
    ) -> Self:
        return cls(
            network,
            Settings(**plain['settings']),
            features,
            {side: Statistics(**x) for side, x in plain['statistics'].items()},
            [TaughtDisease.from_plain(x) for x in plain['taught']],
        )


def with_names(model: ReportGenerator, shots: Mapping[Disease, int]) -> ReportGenerator:
    """A model that can write these diseases, each taught from so many frames.

    Such a name gets no vector: it steers no decoder, and needs no text encoder.
    """
    if not shots:
        return model
    counts = {disease.name: count for disease, count in shots.items()}
    vectors = dict.fromkeys(counts, model.diseases.mean)
    return with_parts(model, diseases=model.diseases.extended(list(shots), vectors, counts))

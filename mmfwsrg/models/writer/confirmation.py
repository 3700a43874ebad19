"""A second opinion on the detector's boxes, from the frozen features.

A detector that has learned its training cases by heart is sure of its false boxes too. A linear
predictor on other features errs elsewhere, and also knows how often each view shows a lesion.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .inputs import CaseInputs
from .regression import Design

RIDGE = 1
DETECTOR_WEIGHT = 0.05
"""What a logit of the detector's score above its threshold adds to the predicted chance."""
FEWEST_OF_EACH = 10
GAIN = 0.03
"""In the F1 of the validation cases' boxes."""

Judged = Sequence[tuple[CaseInputs, Tensor]]
"""Each case's boxes, and for each box whether it lies on a true lesion."""


@dataclass(frozen=True)
class Confirmation:
    weights: Tensor  # (D,)
    bias: float
    by_view: Tensor  # (N,): what each view adds; empty where the site has no fixed views
    threshold: float
    """The detector's."""
    bar: float = 0

    @classmethod
    def fit(
        cls, train: Judged, val: Judged, lesions: int, threshold: float
    ) -> 'Confirmation | None':
        """None unless it helps on `val`: the counted boxes of cases with so many true `lesions`."""
        hits = torch.cat([own for _, own in train]).float()
        if min(hits.sum(), (1 - hits).sum()) < FEWEST_OF_EACH:
            return None
        count = max(len(inputs.views or ()) for inputs, _ in train)
        views = torch.cat([_views(inputs, count) for inputs, _ in train])
        by_view = (hits - hits.mean()) @ views / (views.sum(0) + 1)
        design = Design.of(torch.cat([_looks(x) for x, _ in train]), torch.arange(len(hits)))
        fitted = cls(*design.solve(hits - views @ by_view, RIDGE), by_view, threshold)
        chances = torch.cat([fitted.chances(inputs) for inputs, _ in val])
        true, bars = torch.cat([own for _, own in val]), torch.arange(2, 15) / 20
        kept = chances >= torch.cat([torch.tensor([-torch.inf]), bars])[:, None]
        f1 = 2 * (kept & true).sum(1) / (kept.sum(1) + lesions)
        if f1.max() < f1[0] + GAIN:
            return None
        # The lowest of the nearly best, as a missed lesion is worse than a false one.
        return replace(fitted, bar=float(bars[f1[1:] >= f1.max() - 0.01][0]))

    def chances(self, inputs: CaseInputs) -> Tensor:
        """(R,): about the chance that each track lies on a lesion."""
        scores = torch.tensor([self.threshold, *(track.best.score for track in inputs.tracks)])
        margins = scores[1:].logit(1e-3) - scores[0].logit(1e-3)
        by_view = _views(inputs, len(self.by_view)) @ self.by_view
        return _looks(inputs) @ self.weights + self.bias + by_view + DETECTOR_WEIGHT * margins


def _looks(inputs: CaseInputs) -> Tensor:
    return torch.cat([inputs.look, inputs.anatomy], 1)


def _views(inputs: CaseInputs, count: int) -> Tensor:
    return inputs.order if inputs.views else torch.zeros(len(inputs.tracks), count)

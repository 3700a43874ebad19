"""The pointing decoder's case encoder: one token for the lesions of each detected disease."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot, pad

from mmfwsrg.registry import MODELS
from mmfwsrg.structures.tensors import PADDING, Evidence, Memory, batched_gather

from ..diseases import Diseases
from ..evidence import PHASES, best_by_class
from .pooling import embedding, join, plain_memory

WAVES = 3
LAYOUT_WIDTH = 4 + 4 * WAVES + 3 * PHASES + 1


def layout(evidence: Evidence, weights: Tensor) -> Tensor:
    """(B, M, LAYOUT_WIDTH): where and when each token's lesions lie. `weights` is (B, M, L)."""
    centres = evidence.boxes[..., :2] + evidence.boxes[..., 2:] - 1
    sides = (evidence.boxes[..., 2:] - evidence.boxes[..., :2]).clamp(min=1e-3).log() / 2 + 1
    angles = centres[..., None] * math.pi / 2 * 2 ** torch.arange(WAVES, device=centres.device)
    boxes = torch.cat([2 * centres, sides, angles.sin().flatten(2), angles.cos().flatten(2)], -1)
    where = normalize(weights, p=1, dim=-1) @ boxes
    by_phase = weights[:, :, None] * one_hot(evidence.phases, PHASES).mT[:, None]
    best, index = by_phase.max(-1)  # (B, M, phases)
    seen = best > 0
    size = sides.mean(-1).gather(1, index.flatten(1)).view_as(best)
    growth = 4 * (size - where[..., 2:4].mean(-1, keepdim=True)) * seen
    # 1 where found, -1 where looked for in vain, 0 where the case has no frame.
    when = 2 * seen.float() - (evidence.phase_shares > 0)[:, None].float()
    count = (weights > 0).sum(-1, keepdim=True).log1p() / 2
    return torch.cat([where, when, best, growth, count], -1)


@MODELS.register_module()
class LesionTokenEncoder(nn.Module):
    """Up to `tokens` disease tokens, then a summary of the frames of each phase.

    In training a token loses its name with chance `hide_name`, and its look with `hide_look`.
    It is then as strange as a novel disease, and must be described from the rest. A name
    whose vector is zero is always hidden.
    """

    def __init__(
        self,
        width: int,
        patches: int,
        patch_width: int,
        lesion_width: int,
        name_width: int,
        tokens: int = 8,
        hide_name: float = 0.3,
        hide_look: float = 0.5,
        dropout: float = 0.3,
    ) -> None:
        super().__init__()
        self.tokens, self.hide_name, self.hide_look = tokens, hide_name, hide_look
        self.look = embedding(lesion_width, width, dropout)
        self.name = embedding(name_width, width, dropout)
        self.layout = nn.Sequential(
            nn.Linear(LAYOUT_WIDTH, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.layout_norm = nn.LayerNorm(width)
        self.patch = embedding(patch_width, 16, dropout)
        self.frame = nn.Linear(patches * 16, width)
        self.phases = nn.Parameter(torch.randn(PHASES, width) * 0.5)

    def hidden(self, values: Tensor, chance: float) -> Tensor:
        if not self.training and chance < 1:
            return values
        return values * (torch.rand_like(values[..., :1]) >= chance)

    def forward(self, evidence: Evidence, diseases: Diseases) -> Memory:
        scores = evidence.scores * evidence.counted
        best = best_by_class(scores, evidence.labels, len(diseases.known))
        best, labels = pad(best, (0, self.tokens)).sort(descending=True, stable=True)
        mask = best[:, : self.tokens] > 0
        labels = torch.where(mask, labels[:, : self.tokens], PADDING)
        weights = (evidence.labels[:, None] == labels[..., None]) * scores[:, None]  # (B, M, L)

        look = self.look(normalize(weights, p=1, dim=-1) @ evidence.features)
        vectors = diseases.vectors()[labels]
        name = self.name(vectors) * vectors.any(-1, keepdim=True)
        tokens = self.layout_norm(self.layout(layout(evidence, weights)))
        tokens = tokens + self.hidden(look, self.hide_look) + self.hidden(name, self.hide_name)
        lesions = Memory(
            tokens, mask, labels, batched_gather(evidence.true_labels, weights.argmax(-1))
        )
        frames = self.frame(self.patch(evidence.patches).flatten(2)) + self.phases
        return join(lesions, plain_memory(frames, evidence.phase_shares > 0))

"""The one owner of what the model knows about diseases as words."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from mmfwsrg.structures import Disease
from mmfwsrg.text.mentions import MentionMatcher


class Diseases(nn.Module):
    """Label c is `known[c]`. The `untaught` diseases have a name but no classifier row yet."""

    embeddings: Tensor  # (known + untaught, D)
    mean: Tensor  # (D,), frozen, so that teaching never moves an earlier name

    def __init__(
        self,
        known: Sequence[Disease],
        untaught: Sequence[Disease],
        embeddings: Tensor,
        mean: Tensor | None = None,
        shots: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__()
        self.known, self.untaught = tuple(known), tuple(untaught)
        self.names = [disease.name for disease in known]
        self.shots = dict(shots or {})
        self.matcher = MentionMatcher([*known, *untaught])
        self.register_buffer('embeddings', embeddings)
        self.register_buffer('mean', embeddings.mean(0) if mean is None else mean)

    @property
    def width(self) -> int:
        return self.embeddings.shape[1]

    def vectors(self) -> Tensor:
        """W_emb of Eq. 2, centred: raw name embeddings are all nearly parallel."""
        return normalize(self.embeddings - self.mean, dim=-1)

    def by_name(self) -> dict[str, Tensor]:
        return {d.name: row for d, row in zip(self.known + self.untaught, self.embeddings)}

    def mask(self, names: Sequence[str] | None = None) -> Tensor:
        """(C,): the labels that a setting allows; all of them by default."""
        allowed = [names is None or name in names for name in self.names]
        return torch.tensor(allowed, device=self.mean.device)

    def extended(
        self, new: Sequence[Disease], embeddings: Mapping[str, Tensor], shots: Mapping[str, int]
    ) -> 'Diseases':
        known = [*self.known, *new]
        untaught = [disease for disease in self.untaught if disease.name not in shots]
        table = {**self.by_name(), **embeddings}
        rows = torch.stack([table[d.name].to(self.mean) for d in known + untaught])
        return Diseases(known, untaught, rows, self.mean, {**self.shots, **shots})

    def without(self, names: Collection[str]) -> 'Diseases':
        kept = [disease for disease in self.known if disease.name not in names]
        rows = torch.stack([row for name, row in self.by_name().items() if name not in names])
        shots = {name: count for name, count in self.shots.items() if name not in names}
        return Diseases(kept, self.untaught, rows, self.mean, shots)

    def to_plain(self) -> dict[str, Any]:
        return {
            'known': [[d.name, list(d.aliases)] for d in self.known],
            'foreseen': [[d.name, list(d.aliases)] for d in self.untaught],
            'shots': self.shots,
            'width': self.width,
        }

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> 'Diseases':
        """With blank embeddings, which loading the weights fills."""
        known, untaught = (
            [Disease(name, tuple(aliases)) for name, aliases in plain[group]]
            for group in ('known', 'foreseen')
        )
        blank = torch.zeros(len(known) + len(untaught), plain['width'])
        return cls(known, untaught, blank, shots=plain['shots'])

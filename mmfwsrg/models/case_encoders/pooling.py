"""Case encoders, the second seam: from evidence to the tokens that a report head attends to."""

import torch
from torch import Tensor, nn

from mmfwsrg.registry import MODELS
from mmfwsrg.structures.tensors import PADDING, Evidence, Memory

from ..diseases import Diseases


def embedding(source: int, width: int, dropout: float) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(source), nn.Dropout(dropout), nn.Linear(source, width))


def plain_memory(tokens: Tensor, mask: Tensor | None = None) -> Memory:
    """Tokens that stand for no lesion."""
    none = torch.full(tokens.shape[:2], PADDING, device=tokens.device)
    return Memory(tokens, none == PADDING if mask is None else mask, none, none)


def join(*parts: Memory) -> Memory:
    return Memory(**{key: torch.cat([vars(p)[key] for p in parts], 1) for key in vars(parts[0])})


def mean_frame(evidence: Evidence) -> Tensor:
    return torch.einsum('bn,bnpd->bpd', evidence.phase_shares, evidence.patches)


@MODELS.register_module()
class PatchEncoder(nn.Module):
    """One token for each patch of the case's mean frame."""

    def __init__(self, width: int, patches: int, patch_width: int, dropout: float = 0.1) -> None:
        super().__init__()
        self.embed = embedding(patch_width, width, dropout)
        self.places = nn.Parameter(torch.randn(patches, width) * 0.5)

    def forward(self, evidence: Evidence, diseases: Diseases) -> Memory:
        return plain_memory(self.embed(mean_frame(evidence)) + self.places)


@MODELS.register_module()
class MeanLesionEncoder(nn.Module):
    """The paper's single token: the confidence-weighted mean of the multi-view features."""

    def __init__(
        self,
        width: int,
        lesion_width: int,
        name_width: int,
        multi_view: bool = True,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.multi_view = multi_view
        self.embed = embedding(lesion_width + multi_view * name_width, width, dropout)

    def mean_feature(self, evidence: Evidence, names: Tensor) -> Tensor:
        """F_mult of Section 2.0.5, (B, D). A case without lesions gives zeros."""
        features = evidence.features
        if self.multi_view:
            features = torch.cat([features, names[evidence.labels]], -1)
        weights = evidence.scores * evidence.counted
        count = evidence.counted.sum(1, keepdim=True).clamp(min=1)
        return torch.einsum('bl,bld->bd', weights, features) / count

    def forward(self, evidence: Evidence, diseases: Diseases) -> Memory:
        return plain_memory(self.embed(self.mean_feature(evidence, diseases.vectors()))[:, None])


@MODELS.register_module()
class RegionEncoder(nn.Module):
    """A token for the whole case, then one for each top region: its feature, box and score."""

    def __init__(
        self,
        width: int,
        patches: int,
        patch_width: int,
        lesion_width: int,
        regions: int = 36,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.regions = regions
        self.whole = embedding(patches * patch_width, width, dropout)
        self.look = embedding(lesion_width, width, dropout)
        self.place = nn.Linear(5, width)

    def forward(self, evidence: Evidence, diseases: Diseases) -> Memory:
        top = slice(None), slice(self.regions)
        place = torch.cat([evidence.boxes[top], evidence.scores[top][..., None]], -1)
        tokens = self.look(evidence.features[top]) + self.place(2 * place - 1)
        mask = evidence.scores[top] > 0
        labels = torch.where(mask, evidence.labels[top], PADDING)
        whole = plain_memory(self.whole(mean_frame(evidence).flatten(1))[:, None])
        return join(whole, Memory(tokens, mask, labels, evidence.true_labels[top]))

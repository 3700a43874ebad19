"""The Grounded baseline: two LSTMs with top-down attention that true boxes supervise.

It is a reconstruction. The paper's reference [28] is probably Zhou et al., CVPR 2020.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mmfwsrg.registry import MODELS
from mmfwsrg.structures import Case
from mmfwsrg.structures.tensors import IGNORED, Memory
from mmfwsrg.text.vocabulary import Vocabulary

from ..diseases import Diseases
from ..extractor import Losses
from .base import ReportHead, State, parse


@MODELS.register_module()
class TopDownReportHead(ReportHead):
    def __init__(
        self,
        vocabulary: Vocabulary,
        max_length: int,
        width: int = 512,
        dropout: float = 0.3,
        grounding_weight: float = 0.1,
    ) -> None:
        super().__init__(vocabulary, max_length, width)
        self.grounding_weight = grounding_weight
        self.words = nn.Embedding(len(vocabulary), width)
        self.attention_lstm = nn.LSTMCell(3 * width, width)
        self.language_lstm = nn.LSTMCell(2 * width, width)
        self.key, self.query = nn.Linear(width, width), nn.Linear(width, width)
        self.energy = nn.Linear(width, 1)
        self.drop, self.out = nn.Dropout(dropout), nn.Linear(width, len(vocabulary))

    def start(self, memory: Memory) -> tuple[State, State]:
        tokens, mask = memory.tokens, memory.mask
        mean = (tokens * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        context = {'tokens': tokens, 'keys': self.key(tokens), 'mask': mask, 'mean': mean}
        state = {name: torch.zeros_like(mean) for name in ('h1', 'c1', 'h2', 'c2')}
        return context, state | {'attention': torch.zeros_like(tokens[..., 0])}

    def step(
        self, tokens: Tensor, position: Tensor, context: State, state: State
    ) -> tuple[Tensor, State]:
        inputs = torch.cat([state['h2'], context['mean'], self.words(tokens)], -1)
        h1, c1 = self.attention_lstm(inputs, (state['h1'], state['c1']))
        energy = self.energy((context['keys'] + self.query(h1)[:, None]).tanh())[..., 0]
        attention = energy.masked_fill(~context['mask'], -torch.inf).softmax(-1)
        attended = (attention[:, None] @ context['tokens'])[:, 0]
        h2, c2 = self.language_lstm(torch.cat([attended, h1], -1), (state['h2'], state['c2']))
        return self.out(self.drop(h2)), dict(h1=h1, c1=c1, h2=h2, c2=c2, attention=attention)

    def loss(
        self, memory: Memory, cases: Sequence[Case], diseases: Diseases, skipped: Tensor | None
    ) -> Losses:
        inputs, targets = self.batch(self.encode(cases, diseases), memory, skipped)
        logits, states = self.unroll(inputs, memory)
        attention = torch.stack([state['attention'] for state in states], 1)  # (B, T, M)
        named = named_labels(cases, diseases, targets.shape[1]).to(targets.device)
        right = named[..., None] == memory.true_labels[:, None]
        supervised = right.any(-1) & (targets != Vocabulary.PAD)
        misses = -((attention * right).sum(-1) + 1e-8).log() * supervised
        grounding = self.grounding_weight * misses.sum() / supervised.sum().clamp(min=1)
        return self.text_loss(logits, targets) | {'loss_grounding': grounding}


def named_labels(cases: Sequence[Case], diseases: Diseases, length: int) -> Tensor:
    """(B, T): the class whose name each target word is part of, or IGNORED."""
    labels = torch.full((len(cases), length), IGNORED)
    for row, case in zip(labels, cases):
        for mention in parse(case.report, diseases.matcher)[1]:
            if mention.disease in diseases.names:
                row[mention.start : mention.end] = diseases.names.index(mention.disease)
    return labels

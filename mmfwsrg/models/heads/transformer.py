"""The paper's report generator."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from mmfwsrg.options import Count
from mmfwsrg.registry import MODELS
from mmfwsrg.structures.tensors import Memory
from mmfwsrg.text.vocabulary import Vocabulary

from .base import ReportHead, State
from .layers import DecoderLayer, PlainNorm, sinusoids


@MODELS.register_module()
class TransformerReportHead(ReportHead):
    """`layers` encoder layers over the memory, and as many decoder layers."""

    extra_words = 0
    decoder: Any
    positions: Tensor
    causal_bias: Tensor

    def __init__(
        self,
        vocabulary: Vocabulary,
        max_length: int,
        width: Count = 512,
        layers: Count = 3,
        heads: Count = 8,
        hidden: Count = 512,
        dropout: float = 0.1,
    ) -> None:
        super().__init__(vocabulary, max_length, width)
        self.heads = heads
        self.encoder = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, heads, hidden, dropout, batch_first=True, norm_first=True
            )
            for _ in range(layers)
        )
        self.encoder_norm, self.decoder_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.decoder = nn.ModuleList(
            DecoderLayer(width, heads, hidden, dropout, self.norm_maker()) for _ in range(layers)
        )
        self.words = nn.Embedding(len(vocabulary) + self.extra_words, width)
        self.out = nn.Linear(width, len(vocabulary) + self.extra_words)
        self.drop = nn.Dropout(dropout)
        # A GPU's attention kernel would otherwise pad the cache's bias at every step.
        future = torch.full((max_length, -(-max_length // 16) * 16), -torch.inf).triu(1)
        self.register_buffer('positions', sinusoids(max_length, width), persistent=False)
        self.register_buffer('causal_bias', future, persistent=False)

    def norm_maker(self) -> Callable[[int], nn.Module]:
        return PlainNorm

    def read(self, memory: Memory) -> State:
        tokens = memory.tokens
        for layer in self.encoder:
            tokens = layer(tokens, src_key_padding_mask=~memory.mask)
        tokens = self.encoder_norm(tokens)
        return {
            'tokens': tokens,
            'sources': torch.stack([layer.read(tokens) for layer in self.decoder], 1),
            'bias': torch.where(memory.mask, 0.0, -torch.inf)[:, None, None],
        }

    def decode(self, x: Tensor, context: State, condition: Tensor | None = None) -> Tensor:
        """Hidden states for the embedded text `x`, (B, T, D)."""
        x = self.drop(x + self.positions[: x.shape[1]])
        for layer, source in zip(self.decoder, context['sources'].unbind(1)):
            x = layer(x, source, context['bias'], condition)
        return self.decoder_norm(x)

    def decode_next(
        self,
        x: Tensor,
        position: Tensor,
        context: State,
        state: State,
        condition: Tensor | None = None,
    ) -> Tensor:
        """The same for one embedded token, (B, D). It adds to the state's cache."""
        x = (x + self.positions.index_select(0, position))[:, None]
        bias = self.causal_bias.index_select(0, position)
        caches, sources = state['cache'].unbind(1), context['sources'].unbind(1)
        for layer, source, cache in zip(self.decoder, sources, caches):
            x = layer(x, source, context['bias'], condition, (cache, position, bias))
        return self.decoder_norm(x[:, 0])

    def forward(self, tokens: Tensor, memory: Memory) -> Tensor:
        return self.out(self.decode(self.words(tokens), self.read(memory)))

    def start(self, memory: Memory) -> tuple[State, State]:
        context, length = self.read(memory), self.causal_bias.shape[1]
        if memory.tokens.shape[1] == 1:
            sources = zip(self.decoder, context['sources'].unbind(1))
            context['sources'] = torch.stack([layer.settle(x) for layer, x in sources], 1)
        shape = len(self.decoder), 2, self.heads, length, self.width // self.heads
        return context, {'cache': memory.tokens.new_zeros(len(memory.tokens), *shape)}

    def step(
        self, tokens: Tensor, position: Tensor, context: State, state: State
    ) -> tuple[Tensor, State]:
        return self.out(self.decode_next(self.words(tokens), position, context, state)), state

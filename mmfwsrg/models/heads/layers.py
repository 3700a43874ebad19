"""Decoder layers that run on a whole text, or on one token with a key/value cache."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention


def sinusoids(length: int, width: int) -> Tensor:
    angles = torch.arange(length)[:, None] * 1e4 ** (-torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


def split_heads(values: Tensor, parts: int, heads: int) -> Tensor:
    """(B, T, parts * D) to (B, parts, heads, T, D / heads)."""
    return values.unflatten(-1, (parts, heads, -1)).permute(0, 2, 3, 1, 4)


def attend(queries: Tensor, keys_values: Tensor, bias: Tensor | None, causal: bool) -> Tensor:
    keys, values = keys_values.unbind(1)
    mixed = scaled_dot_product_attention(queries, keys, values, bias, is_causal=causal)
    return mixed.transpose(1, 2).flatten(2)


class PlainNorm(nn.LayerNorm):
    def forward(self, x: Tensor, condition: Tensor | None = None) -> Tensor:
        return super().forward(x)


class DecoderLayer(nn.Module):
    """Pre-norm. Each norm also gets `condition`, which R2Gen's norms depend on."""

    def __init__(
        self, width: int, heads: int, hidden: int, dropout: float, norm: Callable[[int], nn.Module]
    ) -> None:
        super().__init__()
        self.heads = heads
        self.norms = nn.ModuleList(norm(width) for _ in range(3))
        self.own, self.own_out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.query, self.source = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.source_out = nn.Linear(width, width)
        self.feed = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width))
        self.drop = nn.Dropout(dropout)

    def read(self, memory: Tensor) -> Tensor:
        return split_heads(self.source(memory), 2, self.heads)

    def settle(self, source: Tensor) -> Tensor:
        """Attention to a single token ignores the query, so `forward` can take its result."""
        return self.source_out(source[:, 1].flatten(1))[:, None]

    def forward(
        self,
        x: Tensor,
        source: Tensor,
        source_bias: Tensor,
        condition: Tensor | None = None,
        past: tuple[Tensor, Tensor, Tensor] | None = None,
    ) -> Tensor:
        """`past` is the cache, which is written in place, the position, and the cache's bias."""
        own = split_heads(self.own(self.norms[0](x, condition)), 3, self.heads)
        keys_values, bias = own[:, 1:], None
        if past is not None:
            cache, position, bias = past
            keys_values = cache.index_copy_(3, position, keys_values)
        x = x + self.drop(self.own_out(attend(own[:, 0], keys_values, bias, past is None)))
        if source.ndim > x.ndim:
            queries = split_heads(self.query(self.norms[1](x, condition)), 1, self.heads)[:, 0]
            source = self.source_out(attend(queries, source, source_bias, False))
        x = x + self.drop(source)
        return x + self.drop(self.feed(self.norms[2](x, condition)))

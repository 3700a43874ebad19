"""R2Gen (Chen et al., EMNLP 2020): a relational memory that steers the decoder's layer norms."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from mmfwsrg.registry import MODELS
from mmfwsrg.structures.tensors import Memory

from .base import State
from .layers import attend, split_heads
from .transformer import TransformerReportHead


class RelationalMemory(nn.Module):
    """Slots (B, slots, D) attend to themselves and the last word, and are updated through gates."""

    first: Tensor

    def __init__(self, slots: int, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.source = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.mix = nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.word_gates, self.slot_gates = nn.Linear(width, 2 * width), nn.Linear(width, 2 * width)
        self.register_buffer('first', torch.eye(slots, width), persistent=False)

    def forward(self, slots: Tensor, word: Tensor) -> Tensor:
        word = word[:, None]
        queries = split_heads(self.query(slots), 1, self.heads)[:, 0]
        source = split_heads(self.source(torch.cat([slots, word], 1)), 2, self.heads)
        update = slots + self.mix(attend(queries, source, None, False))
        update = update + self.feed(update)
        gates = self.word_gates(word) + self.slot_gates(slots.tanh())
        admit, retain = gates.sigmoid().chunk(2, -1)
        return retain * slots + admit * update.tanh()


class ConditionalNorm(nn.Module):
    """Layer norm whose gain and bias are shifted by the relational memory."""

    def __init__(self, width: int, condition_width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, elementwise_affine=False)
        self.gain, self.bias = (
            nn.Sequential(nn.Linear(condition_width, width), nn.ReLU(), nn.Linear(width, width))
            for _ in range(2)
        )

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        return (1 + self.gain(condition)) * self.norm(x) + self.bias(condition)


@MODELS.register_module()
class R2GenReportHead(TransformerReportHead):
    def __init__(self, slots: int = 3, **transformer: Any) -> None:
        self.slots = slots
        super().__init__(**transformer)
        self.relations = RelationalMemory(slots, self.width, self.heads)

    def norm_maker(self) -> Callable[[int], nn.Module]:
        return lambda width: ConditionalNorm(width, self.slots * width)

    def forward(self, tokens: Tensor, memory: Memory) -> Tensor:
        words, slots = self.words(tokens), self.relations.first.expand(len(tokens), -1, -1)
        conditions = []
        for word in words.unbind(1):
            slots = self.relations(slots, word)
            conditions.append(slots.flatten(1))
        return self.out(self.decode(words, self.read(memory), torch.stack(conditions, 1)))

    def start(self, memory: Memory) -> tuple[State, State]:
        context, state = super().start(memory)
        return context, state | {'slots': self.relations.first.expand(len(memory.tokens), -1, -1)}

    def step(
        self, tokens: Tensor, position: Tensor, context: State, state: State
    ) -> tuple[Tensor, State]:
        word = self.words(tokens)
        slots = self.relations(state['slots'], word)
        hidden = self.decode_next(word, position, context, state, slots.flatten(1)[:, None])
        return self.out(hidden), state | {'slots': slots}

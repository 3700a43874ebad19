"""The plus model's report head, which names a disease only by pointing at its lesions.

A sentence about a lesion opens with an unprinted pointer to a memory token. That token is added
to every input until the sentence ends, and a slot later in the sentence takes its class name.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from mmfwsrg.registry import MODELS
from mmfwsrg.structures import Case, Lesion, Sentence
from mmfwsrg.structures.tensors import PADDING, Memory, batched_gather
from mmfwsrg.text.slots import Item, Pointer, Slot, from_script, to_script
from mmfwsrg.text.vocabulary import Vocabulary

from ..diseases import Diseases
from ..extractor import Losses
from .base import State, parse
from .transformer import TransformerReportHead


@MODELS.register_module()
class PointingReportHead(TransformerReportHead):
    """Ids run through the words, then the slots, then a pointer for each memory token.

    With `coverage`, the text cannot end before it has pointed at every lesion token.
    """

    links = True
    extra_words = len(Slot)
    is_stop: Tensor
    is_slot: Tensor

    def __init__(self, coverage: bool = True, **transformer: Any) -> None:
        super().__init__(**transformer)
        self.coverage = coverage
        self.first_slot = len(self.vocabulary)
        self.first_pointer = self.first_slot + len(Slot)
        self.pointer_word = nn.Parameter(torch.randn(self.width))
        self.subject, self.query = (nn.Linear(self.width, self.width) for _ in range(2))
        ids = torch.arange(self.first_pointer)
        stops = torch.tensor([*self.vocabulary.stops, self.first_slot + Slot.SENTENCE])
        self.register_buffer('is_stop', torch.isin(ids, stops), persistent=False)
        self.register_buffer('is_slot', ids >= self.first_slot, persistent=False)

    def choices(self, memory: Memory) -> int:
        return self.first_pointer + memory.tokens.shape[1]

    def read(self, memory: Memory) -> State:
        context = super().read(memory)
        # Row 0 stands for a sentence without a pointer.
        context['subjects'] = pad(self.subject(context['tokens'] + memory.tokens), (0, 0, 1, 0))
        return context | {'lesions': memory.mask & (memory.labels != PADDING)}

    def embed(self, tokens: Tensor, subjects: Tensor, context: State) -> Tensor:
        points = tokens >= self.first_pointer
        words = torch.where(points[..., None], self.pointer_word, self.words(tokens * ~points))
        return words + batched_gather(context['subjects'], subjects)

    def logits(self, hidden: Tensor, context: State, unsaid: Tensor) -> Tensor:
        pointers = self.query(hidden) @ context['tokens'].mT / self.width**0.5
        return torch.cat([self.out(hidden), pointers.masked_fill(~unsaid, -torch.inf)], -1)

    def pointed(self, tokens: Tensor, context: State) -> Tensor:
        """(..., M): the memory token that each id points at, if any."""
        slots = torch.arange(context['lesions'].shape[1], device=tokens.device)
        return tokens[..., None] == slots + self.first_pointer

    def kind(self, table: Tensor, tokens: Tensor) -> Tensor:
        return table[tokens * (tokens < self.first_pointer)]

    def forward(self, tokens: Tensor, memory: Memory) -> Tensor:
        context = self.read(memory)
        changes = (tokens >= self.first_pointer) | self.kind(self.is_stop, tokens)
        latest = (changes * torch.arange(tokens.shape[1], device=tokens.device)).cummax(1).values
        subjects = (tokens.gather(1, latest) - self.first_pointer + 1).clamp(min=0)
        unsaid = context['lesions'][:, None] & (self.pointed(tokens, context).cumsum(1) == 0)
        hidden = self.decode(self.embed(tokens, subjects, context), context)
        return self.logits(hidden, context, unsaid)

    def start(self, memory: Memory) -> tuple[State, State]:
        context, state = super().start(memory)
        subject = torch.zeros_like(memory.labels[:, 0])
        return context, state | {
            'subject': subject,
            'name_pending': subject > 0,
            'unsaid': context['lesions'],
        }

    def step(
        self, tokens: Tensor, position: Tensor, context: State, state: State
    ) -> tuple[Tensor, State]:
        points = tokens >= self.first_pointer
        subject = state['subject'] * ~self.kind(self.is_stop, tokens)
        subject = torch.where(points, tokens - self.first_pointer + 1, subject)
        name_pending = points | state['name_pending'] & ~self.kind(
            self.is_slot, tokens
        )  # a name is still to come
        unsaid = state['unsaid'] & ~self.pointed(tokens, context)

        x = self.embed(tokens[:, None], subject[:, None], context)[:, 0]
        hidden = self.decode_next(x, position, context, state)[:, None]
        logits = self.logits(hidden, context, (unsaid & ~name_pending[:, None])[:, None])[:, 0]
        banned = torch.where(name_pending[:, None], self.is_stop & ~self.is_slot, self.is_slot)
        banned[:, Vocabulary.EOS] = name_pending | unsaid.any(1) if self.coverage else name_pending
        logits[:, : self.first_pointer].masked_fill_(banned, -torch.inf)
        return logits, state | {'subject': subject, 'name_pending': name_pending, 'unsaid': unsaid}

    def loss(
        self, memory: Memory, cases: Sequence[Case], diseases: Diseases, skipped: Tensor | None
    ) -> Losses:
        texts, masks = [], []
        for case, labels in zip(cases, memory.labels.tolist()):
            tokens, mentions = parse(case.report, diseases.matcher)
            true = case.diseases | {mention.disease for mention in mentions}
            found = {diseases.names[c]: slot for slot, c in enumerate(labels) if c != PADDING}
            # A false detection is hidden, or the head would learn to pass over its lesions.
            masks.append([c == PADDING or diseases.names[c] in true for c in labels])
            script = to_script(tokens, mentions, [name for name in found if name in true])
            texts.append([self.to_id(item, found) for item in script] if tokens else [])
        memory = replace(memory, mask=memory.mask & memory.mask.new_tensor(masks))
        inputs, targets = self.batch(texts, memory, skipped)
        return self.text_loss(self(inputs, memory), targets)

    def to_id(self, item: Item, slots: dict[str, int]) -> int:
        if isinstance(item, Pointer):
            return self.first_pointer + slots[item.disease]
        if isinstance(item, Slot):
            return self.first_slot + item
        return self.vocabulary.encode([item])[0]

    def to_item(self, token: int, labels: list[int], diseases: Diseases) -> Item:
        if token >= self.first_pointer:
            return Pointer(diseases.names[labels[token - self.first_pointer]])
        if token >= self.first_slot:
            return Slot(token - self.first_slot)
        return self.vocabulary.decode([token])[0]

    def render(
        self, text: list[int], labels: list[int], lesions: Sequence[Lesion], diseases: Diseases
    ) -> tuple[Sentence, ...]:
        script = [self.to_item(token, labels, diseases) for token in text]
        cut_short = len(text) == self.max_length
        return from_script(script, lesions, diseases.matcher, cut_short, self.coverage)

"""What every report head offers to training and to the search."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from mmfwsrg.structures import Case, Lesion, Sentence
from mmfwsrg.structures.tensors import Memory
from mmfwsrg.text.mentions import Mention, MentionMatcher
from mmfwsrg.text.tokenizer import detokenize, split_sentences, with_stop
from mmfwsrg.text.vocabulary import Vocabulary

from ..diseases import Diseases
from ..extractor import Losses

State = dict[str, Tensor]
"""Batch-first tensors of fixed shape."""


@lru_cache(maxsize=2**14)
def parse(report: str, matcher: MentionMatcher) -> tuple[list[str], list[Mention]]:
    """A report's tokens, with a stop after each sentence, and the diseases that it asserts."""
    tokens: list[str] = []
    mentions = []
    for sentence in matcher.read(report):
        shift, words = len(tokens), [word.lower() for word in sentence.words]
        asserted = (x for x in sentence.mentions if x.is_asserted)
        mentions += [replace(x, start=x.start + shift, end=x.end + shift) for x in asserted]
        tokens += with_stop(words)
    return tokens, mentions


class ReportHead(nn.Module):
    """A subclass writes `start` and `step`. It may add a `forward` that does all steps at once."""

    links = False

    def __init__(self, vocabulary: Vocabulary, max_length: int, width: int) -> None:
        super().__init__()
        self.vocabulary, self.max_length, self.width = vocabulary, max_length, width

    def choices(self, memory: Memory) -> int:
        """How many logits `step` gives."""
        return len(self.vocabulary)

    def start(self, memory: Memory) -> tuple[State, State]:
        """The context, which all beams of a case share, and the first state."""
        raise NotImplementedError

    def step(
        self, tokens: Tensor, position: Tensor, context: State, state: State
    ) -> tuple[Tensor, State]:
        """The logits (B, V) that follow `tokens` (B,) at `position` (1,), and the next state."""
        raise NotImplementedError

    def unroll(self, tokens: Tensor, memory: Memory) -> tuple[Tensor, list[State]]:
        context, state = self.start(memory)
        steps = []
        for position, column in zip(torch.arange(tokens.shape[1]).to(tokens)[:, None], tokens.T):
            logits, state = self.step(column, position, context, state)
            steps.append((logits, state))
        return torch.stack([logits for logits, _ in steps], 1), [state for _, state in steps]

    def forward(self, tokens: Tensor, memory: Memory) -> Tensor:
        """The logits (B, T, V) that follow each of the given tokens."""
        return self.unroll(tokens, memory)[0]

    def batch(
        self, texts: Sequence[list[int]], memory: Memory, skipped: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Inputs and targets (B, T). Skipped cases and those without a report have no targets."""
        marked = [[Vocabulary.BOS, *text, Vocabulary.EOS] for text in texts]
        rows = [torch.tensor(text[: self.max_length + 1]) for text in marked]
        tokens = pad_sequence(rows, True, Vocabulary.PAD)
        unused = torch.tensor([not text for text in texts])
        unused = unused if skipped is None else unused | skipped
        targets = tokens[:, 1:].masked_fill(unused[:, None], Vocabulary.PAD)
        device = memory.tokens.device
        return tokens[:, :-1].to(device, non_blocking=True), targets.to(device, non_blocking=True)

    def encode(self, cases: Sequence[Case], diseases: Diseases) -> list[list[int]]:
        return [self.vocabulary.encode(parse(case.report, diseases.matcher)[0]) for case in cases]

    def text_loss(self, logits: Tensor, targets: Tensor) -> Losses:
        """Eq. 3, as the mean over all tokens."""
        total = cross_entropy(
            logits.flatten(0, 1), targets.flatten(), ignore_index=Vocabulary.PAD, reduction='sum'
        )
        return {'loss_report': total / (targets != Vocabulary.PAD).sum().clamp(min=1)}

    def loss(
        self, memory: Memory, cases: Sequence[Case], diseases: Diseases, skipped: Tensor | None
    ) -> Losses:
        inputs, targets = self.batch(self.encode(cases, diseases), memory, skipped)
        return self.text_loss(self(inputs, memory), targets)

    def render(
        self, text: list[int], labels: list[int], lesions: Sequence[Lesion], diseases: Diseases
    ) -> tuple[Sentence, ...]:
        """`labels` are the memory's, and `lesions` those that count for the text."""
        words = self.vocabulary.decode(text)
        return tuple(Sentence(detokenize(words[s.start : s.stop])) for s in split_sentences(words))

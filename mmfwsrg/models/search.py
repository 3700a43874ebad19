"""One beam search for every report head."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch.nn.functional import pad

from mmfwsrg.options import Count, Signed
from mmfwsrg.structures.tensors import Memory
from mmfwsrg.text.vocabulary import Vocabulary

from .heads.base import ReportHead, State

STEPS_PER_CHECK = 10
Step = Callable[[State], State]


def advance(head: ReportHead, context: State, beams: State) -> State:
    """Extends each beam by a token. Shapes are fixed and nothing is read back to the host."""
    scores, position = beams['scores'], beams['position']
    cases, width = scores.shape
    state = {key.removeprefix('head.'): v for key, v in beams.items() if key.startswith('head.')}
    logits, state = head.step(beams['last'], position, context, state)
    gains = torch.where(
        beams['done'][:, None], context['only_pad'], (logits + context['ban']).log_softmax(-1)
    )
    scores, index = (scores.view(-1, 1) + gains).view(cases, -1).topk(width)
    parent = (index // gains.shape[1] + context['first_beam']).flatten()
    last = (index % gains.shape[1]).flatten()
    return {
        'scores': scores,
        'position': position + 1,
        'last': last,
        'done': last <= Vocabulary.EOS,
        'text': beams['text'].index_select(0, parent).index_copy_(1, position, last[:, None]),
        **{f'head.{key}': value.index_select(0, parent) for key, value in state.items()},
    }


class CapturedStep:
    """`advance` as a CUDA graph: a step is about a hundred tiny kernels, so launches dominate."""

    def __init__(self, head: ReportHead, context: State, beams: State) -> None:
        self.context = {key: value.clone() for key, value in context.items()}
        self.beams = {key: value.clone() for key, value in beams.items()}
        self.graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            advance(head, self.context, self.beams)
            # Other threads go on loading frames meanwhile.
            self.graph.capture_begin(capture_error_mode='thread_local')
            self.load({}, advance(head, self.context, self.beams))
            self.graph.capture_end()
        torch.cuda.current_stream().wait_stream(stream)

    def load(self, context: State, beams: State) -> None:
        for stored, given in ((self.context, context), (self.beams, beams)):
            for key, value in given.items():
                stored[key].copy_(value)

    def __call__(self, beams: State) -> State:
        self.graph.replay()
        return self.beams


CAPTURED: WeakKeyDictionary[ReportHead, dict[Any, CapturedStep]] = WeakKeyDictionary()


def stepper(head: ReportHead, context: State, beams: State) -> Step:
    if not beams['scores'].is_cuda:
        return lambda beams: advance(head, context, beams)
    graphs = CAPTURED.setdefault(head, {})
    key = next(head.parameters()).data_ptr(), *(v.shape for v in (beams | context).values())
    if key not in graphs:
        graphs[key] = CapturedStep(head, context, beams)
    graphs[key].load(context, beams)
    return graphs[key]


def first_beams(head: ReportHead, memory: Memory, width: int) -> tuple[State, State]:
    cases, device = len(memory.tokens), memory.tokens.device
    context, state = (
        {key: value.repeat_interleave(width, 0) for key, value in part.items()}
        for part in head.start(memory)
    )
    ids = torch.arange(head.choices(memory), device=device)
    never = (ids < Vocabulary.EOS) | (ids == Vocabulary.UNK)
    context['ban'] = torch.where(never, -torch.inf, 0.0)
    context['only_pad'] = torch.where(ids == Vocabulary.PAD, 0.0, -torch.inf)
    context['first_beam'] = torch.arange(cases, device=device)[:, None] * width
    last = torch.full((cases * width,), Vocabulary.BOS, device=device)
    return context, {
        'scores': pad(torch.zeros(cases, 1, device=device), (0, width - 1), value=-torch.inf),
        'position': last.new_zeros(1),
        'last': last,
        'done': last != Vocabulary.BOS,
        'text': last.new_zeros(cases * width, head.max_length),
        **{f'head.{key}': value for key, value in state.items()},
    }


@torch.no_grad()
def beam_search(
    head: ReportHead, memory: Memory, beam_size: Count = 3, length_penalty: Signed = 1.0
) -> list[list[int]]:
    """Each case's best ids, without the end mark, by log-probability / length ** penalty."""
    cases = len(memory.tokens)
    if memory.tokens.is_cuda:  # Few batch sizes mean few graphs.
        memory = memory[torch.arange(1 << (cases - 1).bit_length()).clamp(max=cases - 1)]
    context, beams = first_beams(head, memory, beam_size)
    step = stepper(head, context, beams)
    for position in range(1, head.max_length + 1):
        beams = step(beams)
        if (
            position % STEPS_PER_CHECK == 0
            and (beams['done'] | beams['scores'].flatten().isinf()).all()
        ):
            break
    texts = beams['text'].view(-1, beam_size, head.max_length)[:cases].cpu()
    lengths = (texts != Vocabulary.PAD).sum(-1).clamp(min=1)
    winners = (beams['scores'][:cases].cpu() / lengths**length_penalty).argmax(1)
    best = texts[torch.arange(cases), winners].tolist()
    return [[token for token in text if token > Vocabulary.EOS] for text in best]

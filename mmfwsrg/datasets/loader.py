"""From cases to batches, in an order that depends only on the seed and the epoch."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch.utils.data import DataLoader

from mmfwsrg.errors import UserError
from mmfwsrg.options import Count
from mmfwsrg.structures import Case, Frame
from mmfwsrg.structures.tensors import IGNORED, PADDING, CaseBatch, Truth

from .cache import FrameCache

Item = TypeVar('Item')
BATCH_CASES = 32
BATCH_PIXELS = 2**24


@dataclass
class StreamedFrames:
    """Stands in for the tensor of a very long case, and decodes each chunk when it is asked for."""

    frames: Sequence[Frame]
    cache: FrameCache

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.frames), 3, self.cache.height, self.cache.width

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, chunk: slice) -> torch.Tensor:
        return self.cache.load(self.frames[chunk])


def make_truth(frames: Sequence[Frame], names: Sequence[str], canvas: Sequence[int]) -> Truth:
    """Boxes of a disease that is not in `names` become regions to ignore."""
    most = max(1, *(len(frame.boxes) for frame in frames))
    boxes = np.zeros((len(frames), most, 4), np.float32)
    labels = np.full((len(frames), most), PADDING)
    label_of = {name: label for label, name in enumerate(names)}
    for row, frame in enumerate(frames):
        if count := len(frame.boxes):
            scale = [canvas[1] / frame.width, canvas[0] / frame.height] * 2
            boxes[row, :count] = np.multiply([box.bbox for box in frame.boxes], scale)
            labels[row, :count] = [
                IGNORED if box.ignore else label_of.get(box.disease, IGNORED) for box in frame.boxes
            ]
    annotated = torch.tensor([frame.annotated for frame in frames])
    return Truth(torch.from_numpy(boxes), torch.from_numpy(labels), annotated)


def make_batch(
    cases: Sequence[Case],
    cache: FrameCache,
    names: Sequence[str] | None = None,
    stream: bool = False,
) -> CaseBatch:
    """Without `names`, the batch carries no truth. `stream` is for prediction only."""
    frames = [frame for case in cases for frame in case.frames]
    truth = None if names is None else make_truth(frames, names, (cache.height, cache.width))
    if stream and not fits(cases, cache):
        return CaseBatch(cases, cast(torch.Tensor, StreamedFrames(frames, cache)), truth)
    return CaseBatch(cases, cache.load(frames), truth)


def fits(cases: Sequence[Case], cache: FrameCache) -> bool:
    return sum(len(case.frames) for case in cases) * cache.height * cache.width <= BATCH_PIXELS


def in_batches(cases: Iterable[Case], cache: FrameCache) -> Iterator[list[Case]]:
    """For prediction. A case that does not fit is a batch of its own."""
    batch: list[Case] = []
    for case in cases:
        if batch and (len(batch) == BATCH_CASES or not fits([*batch, case], cache)):
            yield batch
            batch = []
        batch.append(case)
    if batch:
        yield batch


def one_case_each(frames: Iterable[Frame]) -> list[Case]:
    return [Case(frame.name, (frame,)) for frame in frames]


def prefetch(items: Iterator[Item]) -> Iterator[Item]:
    """Makes the next item in a thread while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


@dataclass
class CaseSampler:
    """Yields one process's cases for each step."""

    cases: Sequence[Case]
    seed: int
    rank: int
    processes: int
    only_annotated: bool
    batch_size: Count = 4
    """Cases a step: in each process, or with `shared_batch` over all of them."""
    shared_batch: bool = False
    max_frames: int | None = None
    """A longer case gives this many of its frames to a step, up to half of them boxed ones."""
    min_epoch_steps: int = 1
    """A small dataset is gone through again until an epoch is this long."""
    epoch: int = 0

    def __post_init__(self) -> None:
        self.step_size = self.batch_size * (1 if self.shared_batch else self.processes)
        if self.step_size % self.processes:
            raise UserError(
                f'{self.step_size} cases a step cannot be shared among {self.processes} '
                'processes. Change train_dataloader.batch_size.'
            )

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return max(self.min_epoch_steps, math.ceil(len(self.cases) / self.step_size))

    def __iter__(self) -> Iterator[list[Case]]:
        rng = random.Random(f'{self.seed} {self.epoch}')
        order: list[Case] = []
        for _ in range(len(self)):
            while len(order) < self.step_size:
                order += rng.sample(self.cases, len(self.cases))
            step = [self.shorten(order.pop(0), rng) for _ in range(self.step_size)]
            yield step[self.rank :: self.processes]

    def shorten(self, case: Case, rng: random.Random) -> Case:
        usable = [i for i, f in enumerate(case.frames) if f.annotated or not self.only_annotated]
        rng.shuffle(usable)
        count = self.max_frames or len(usable)
        boxed = [i for i in usable if case.frames[i].annotated][: (count + 1) // 2]
        chosen = list(dict.fromkeys(boxed + usable))[:count]
        return replace(case, frames=tuple(case.frames[i] for i in sorted(chosen)))


class TrainingLoader(DataLoader):
    """Threads, not worker processes, so that one cache serves all epochs."""

    sampler: CaseSampler

    def __init__(self, sampler: CaseSampler, cache: FrameCache, names: Sequence[str]) -> None:
        super().__init__(sampler.cases, batch_size=None, sampler=sampler)  # type: ignore[arg-type]
        self.cache, self.names = cache, names

    def __iter__(self) -> Any:
        return prefetch(make_batch(cases, self.cache, self.names) for cases in self.sampler)

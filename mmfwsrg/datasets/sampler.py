"""The batches of training, in an order that depends only on the seed and the epoch."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from torch.utils.data import DataLoader

from mmfwsrg.errors import UserError
from mmfwsrg.options import Count
from mmfwsrg.structures import Case

from .cache import FrameCache
from .loader import make_batch, prefetch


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

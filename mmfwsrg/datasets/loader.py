"""From cases to batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from mmengine.dist import all_gather_object, get_dist_info

from mmfwsrg.progress import progress
from mmfwsrg.structures import Case, Frame
from mmfwsrg.structures.tensors import IGNORED, PADDING, CaseBatch, Targets

from .cache import FrameCache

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

    def __getitem__(self, chunk: slice | list[int]) -> torch.Tensor:
        chosen = self.frames[chunk] if isinstance(chunk, slice) else [self.frames[i] for i in chunk]
        return self.cache.load(chosen)


def make_truth(
    frames: Sequence[Frame], names: Sequence[str], extents: Sequence[Sequence[int]]
) -> Targets:
    """Boxes of a disease that is not in `names` become regions to ignore."""
    most = max(1, *(len(frame.boxes) for frame in frames))
    boxes = np.zeros((len(frames), most, 4), np.float32)
    labels = np.full((len(frames), most), PADDING)
    label_of = {name: label for label, name in enumerate(names)}
    for row, (frame, (width, height)) in enumerate(zip(frames, extents)):
        if count := len(frame.boxes):
            scale = [width / frame.width, height / frame.height] * 2
            boxes[row, :count] = np.multiply([box.bbox for box in frame.boxes], scale)
            labels[row, :count] = [
                IGNORED if box.ignore else label_of.get(box.disease, IGNORED) for box in frame.boxes
            ]
    annotated = torch.tensor([frame.annotated for frame in frames])
    return Targets(torch.from_numpy(boxes), torch.from_numpy(labels), annotated)


def make_batch(
    cases: Sequence[Case],
    cache: FrameCache,
    names: Sequence[str] | None = None,
    stream: bool = False,
) -> CaseBatch:
    """Without `names`, the batch carries no truth. `stream` is for prediction only."""
    frames = [frame for case in cases for frame in case.frames]
    extents = [cache.extent(frame) for frame in frames]
    truth = None if names is None else make_truth(frames, names, extents)
    streamed = stream and not fits(cases, cache)
    pixels = cast(torch.Tensor, StreamedFrames(frames, cache)) if streamed else cache.load(frames)
    return CaseBatch(cases, pixels, truth, extents=torch.tensor(extents))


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


@torch.no_grad()
def map_batches[Item](
    function: Callable[[CaseBatch], Item],
    cases: Iterable[Case],
    cache: FrameCache,
    names: Sequence[str] | None = None,
) -> list[Item]:
    """Every process gets all results, in order. Batches are the same however many there are."""
    rank, processes = get_dist_info()
    batches = list(in_batches(cases, cache))
    own = batches[rank::processes]
    loaded = prefetch(make_batch(group, cache, names, stream=True) for group in own)
    results = [function(batch) for batch in progress(loaded, 'Reading cases', total=len(own))]
    gathered = all_gather_object(results)
    return [gathered[index % processes][index // processes] for index in range(len(batches))]


def one_case_each(frames: Iterable[Frame]) -> list[Case]:
    return [Case(frame.name, (frame,)) for frame in frames]


def prefetch[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Makes the next item in a thread while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item

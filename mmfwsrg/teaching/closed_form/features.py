"""Each frame's grid of features, computed once."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import batched
from threading import Lock
from typing import Any, cast

import numpy as np
import torch
from cachetools import LRUCache
from PIL import Image
from safetensors.torch import load, save
from torch import Tensor

from mmfwsrg.io.images.reader import read_frame, read_resized, version_of
from mmfwsrg.io.sealed_store import SealedStore
from mmfwsrg.models.backbones.frozen import FrozenEncoder
from mmfwsrg.structures import Box, Frame

from .grids import FINE, grid_of

MEMORY_BYTES = 2**30
GPU_CELLS = 2**14
"""How many a GPU encodes at once. A CPU gains nothing from more than one frame."""


@dataclass(frozen=True)
class Features:
    cells: Tensor  # (H, W, D) in half precision
    grey: np.ndarray  # (FINE * H, FINE * W) from 0 to 1

    @property
    def nbytes(self) -> int:
        return self.cells.nbytes + self.grey.nbytes


@dataclass
class Pending:
    """A frame on its way to features."""

    pixels: np.ndarray
    grey: np.ndarray
    secret: bytes = b''
    cells: Tensor | None = None


class FeatureCache:
    """Keeps the most recently used features in memory, and more of them on the disk."""

    def __init__(self, encoder: FrozenEncoder) -> None:
        self.encoder = encoder
        self.kept: LRUCache = LRUCache(MEMORY_BYTES, lambda features: features.nbytes)
        self.store = SealedStore.of_this_user()
        self.lock, self.pool = Lock(), ThreadPoolExecutor()

    def __call__(self, frame: Frame, side: int, window: Box | None = None) -> Features:
        """Of the frame, or of a square window on it, with `side` cells along the longer side."""
        return self.load([frame], side, window)[0]

    def each(self, frames: Sequence[Frame], side: int) -> Iterator[Features]:
        """Of any number of frames, in batches that suit the device."""
        count = 1 if self.encoder.device.type == 'cpu' else max(1, GPU_CELLS // side**2)
        for batch in batched(frames, count):
            yield from self.load(batch, side)

    def load(self, frames: Sequence[Frame], side: int, window: Box | None = None) -> list[Features]:
        keys = [(version_of(frame), side, window, self.encoder.amp) for frame in frames]
        with self.lock:
            found = {key: self.kept[key] for key in keys if key in self.kept}
            missing = {key: frame for key, frame in zip(keys, frames) if key not in found}
            for key, features in zip(missing, self.compute(list(missing.values()), side, window)):
                found[key] = features
                if features.nbytes <= self.kept.maxsize:
                    self.kept[key] = features
        return [found[key] for key in keys]

    def compute(self, frames: Sequence[Frame], side: int, window: Box | None) -> list[Features]:
        run: Callable[..., Iterator[Any]] = self.pool.map if len(frames) > 1 else map
        pending: list[Pending] = list(run(partial(self.read, side=side, window=window), frames))
        unknown = [x for x in pending if x.cells is None]
        for shape in {x.pixels.shape for x in unknown}:
            alike = [x for x in unknown if x.pixels.shape == shape]
            pictures = torch.from_numpy(np.stack([x.pixels for x in alike])).permute(0, 3, 1, 2)
            list(run(self.finish, alike, self.encoder(pictures)))
        return [Features(cast(Tensor, x.cells), x.grey) for x in pending]

    def read(self, frame: Frame, side: int, window: Box | None) -> Pending:
        """With its cells, if they are on the disk."""
        height, width = (side, side) if window else grid_of(frame, side)
        size = self.encoder.stride * width, self.encoder.stride * height
        if window:
            image = read_frame(frame).crop(window).resize(size, Image.Resampling.BICUBIC)
        else:
            image = read_resized(frame, size, Image.Resampling.BICUBIC)
        grey = image.convert('F').resize((FINE * width, FINE * height), Image.Resampling.BOX)
        pending = Pending(pixels := np.asarray(image), np.asarray(grey) / 255)
        if self.store:
            facts = repr((pixels.shape, self.encoder.precision, self.encoder.device.type)).encode()
            pending.secret = hashlib.sha256(self.encoder.fingerprint + facts + pixels.data).digest()
            if (content := self.store.get(pending.secret)) is not None:
                pending.cells = load(content)['cells']
        return pending

    def finish(self, pending: Pending, cells: Tensor) -> None:
        # A copy, as a view would keep its whole batch in memory.
        pending.cells = cells.clone(memory_format=torch.contiguous_format)
        if self.store:
            self.store.put(pending.secret, save({'cells': pending.cells}))

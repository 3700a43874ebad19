"""Each frame's grid of features, computed once."""

import hashlib
from dataclasses import dataclass
from threading import Lock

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


@dataclass(frozen=True)
class Features:
    cells: Tensor  # (H, W, D) in half precision
    grey: np.ndarray  # (FINE * H, FINE * W) from 0 to 1

    @property
    def nbytes(self) -> int:
        return self.cells.nbytes + self.grey.nbytes


class FeatureCache:
    """Keeps the most recently used features in memory, and more of them on the disk."""

    def __init__(self, encoder: FrozenEncoder) -> None:
        self.encoder = encoder
        self.kept: LRUCache = LRUCache(MEMORY_BYTES, lambda features: features.nbytes)
        self.store = SealedStore.of_this_user()
        self.lock = Lock()

    def __call__(self, frame: Frame, side: int, window: Box | None = None) -> Features:
        """Of the frame, or of a square window on it, with `side` cells along the longer side."""
        key = version_of(frame), side, window, self.encoder.amp
        with self.lock:
            if (features := self.kept.get(key)) is None:
                features = self.compute(frame, side, window)
                if features.nbytes <= self.kept.maxsize:
                    self.kept[key] = features
        return features

    def compute(self, frame: Frame, side: int, window: Box | None) -> Features:
        height, width = (side, side) if window else grid_of(frame, side)
        size = self.encoder.stride * width, self.encoder.stride * height
        if window:
            image = read_frame(frame).crop(window).resize(size, Image.Resampling.BICUBIC)
        else:
            image = read_resized(frame, size, Image.Resampling.BICUBIC)
        grey = image.convert('F').resize((FINE * width, FINE * height), Image.Resampling.BOX)
        return Features(self.encode(np.array(image)), np.asarray(grey) / 255)

    def encode(self, pixels: np.ndarray) -> Tensor:
        picture = torch.from_numpy(pixels).permute(2, 0, 1)
        if self.store is None:
            return self.encoder(picture)
        facts = repr((pixels.shape, self.encoder.precision, self.encoder.device.type)).encode()
        secret = hashlib.sha256(self.encoder.fingerprint + facts + pixels.tobytes()).digest()
        if (content := self.store.get(secret)) is not None:
            return load(content)['cells']
        cells = self.encoder(picture).contiguous()
        self.store.put(secret, save({'cells': cells}))
        return cells

"""Each frame's grid of features, computed once."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

import numpy as np
import torch
from cachetools import LRUCache
from PIL import Image
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from mmfwsrg.files import atomic_write
from mmfwsrg.io.images.reader import read_frame, read_resized, version_of
from mmfwsrg.models.backbones.frozen import FrozenEncoder
from mmfwsrg.structures import Box, Frame

from .grids import FINE, grid_of

MEMORY_BYTES = 2**30
DISK_BYTES = 8 * 2**30
FOLDER_VARIABLE = 'MMFWSRG_CACHE'


@dataclass(frozen=True)
class Features:
    cells: Tensor  # (H, W, D) in half precision
    grey: np.ndarray  # (FINE * H, FINE * W) from 0 to 1

    @property
    def nbytes(self) -> int:
        return self.cells.nbytes + self.grey.nbytes


class FeatureCache:
    """Keeps the most recently used features in memory.

    They are derived from patients' images, so they reach the disk only if the environment names
    a folder for them.
    """

    def __init__(self, encoder: FrozenEncoder) -> None:
        self.encoder = encoder
        self.kept: LRUCache = LRUCache(MEMORY_BYTES, lambda features: features.nbytes)
        self.folder = Path(name) if (name := os.environ.get(FOLDER_VARIABLE)) else None
        self.room = 0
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
        if self.folder is None:
            return self.encoder(picture)
        facts = repr((pixels.shape, self.encoder.amp, self.encoder.device.type)).encode()
        name = hashlib.sha256(self.encoder.fingerprint + facts + pixels.tobytes()).hexdigest()
        path = self.folder / f'{name}.features'
        with suppress(FileNotFoundError, SafetensorError):
            os.utime(path)
            return load(path.read_bytes())['cells']
        content = save({'cells': (cells := self.encoder(picture).contiguous())})
        if len(content) > self.room:
            self.room = make_room(self.folder)
        self.room -= len(content)
        with atomic_write(path) as file:
            file.write(content)
        return cells


def make_room(folder: Path) -> int:
    """Deletes the longest unused features until a tenth of the bound is free. Returns the room."""
    files = []
    for path in folder.glob('*.features'):
        with suppress(FileNotFoundError):  # Another process may be at it too.
            files.append((path.stat().st_mtime_ns, path.stat().st_size, path))
    room = DISK_BYTES - sum(size for _, size, _ in files)
    for _, size, path in sorted(files):
        if room >= DISK_BYTES // 10:
            break
        path.unlink(missing_ok=True)
        room += size
    return room

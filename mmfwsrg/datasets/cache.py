"""Frames as the model takes them: on one canvas, and decoded only once."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import torch
from PIL import Image
from torch import Tensor

from mmfwsrg.io.images.reader import read_resized, version_of
from mmfwsrg.structures import Frame


class FrameCache:
    """Keeps frames in memory until the processes of a machine have used a third of it.

    A full cache takes no more: training reads in cycles, in which eviction would leave no hits.
    With `keep_shape` a frame lies in the canvas's upper left corner; without, it is stretched.
    """

    def __init__(self, canvas: Sequence[int], keep: bool = True, keep_shape: bool = False) -> None:
        (self.height, self.width), self.keep_shape = canvas, keep_shape
        share = psutil.virtual_memory().total // 3 // int(os.environ.get('LOCAL_WORLD_SIZE', 1))
        self.capacity = share // (3 * self.height * self.width) if keep else 0
        self.kept: dict[tuple[object, ...], tuple[object, np.ndarray]] = {}
        self.pool = ThreadPoolExecutor(min(16, os.cpu_count() or 1))

    def extent(self, frame: Frame) -> tuple[int, int]:
        """The frame's width and height on the canvas."""
        if not self.keep_shape:
            return self.width, self.height
        scale = min(self.width / frame.width, self.height / frame.height)
        return max(1, round(scale * frame.width)), max(1, round(scale * frame.height))

    def decode(self, frame: Frame) -> np.ndarray:
        image = read_resized(frame, self.extent(frame), Image.Resampling.BILINEAR)
        canvas = self.width, self.height
        return np.asarray(image if image.size == canvas else image.crop((0, 0, *canvas)))

    def load(self, frames: Sequence[Frame]) -> Tensor:
        """(F, 3, H, W) bytes, channels last."""
        shape, pinned = (len(frames), self.height, self.width, 3), torch.cuda.is_available()
        batch = torch.empty(shape, dtype=torch.uint8, pin_memory=pinned)
        rows, missing = batch.numpy(), []
        for row, frame in zip(rows, frames):
            key, version = (frame.path, frame.page), version_of(frame)
            if key in self.kept and self.kept[key][0] == version:
                row[:] = self.kept[key][1]
            else:
                missing.append((row, key, version, self.pool.submit(self.decode, frame)))
        while missing:
            row, key, version, decoding = missing.pop()
            row[:] = pixels = decoding.result()
            if len(self.kept) < self.capacity or key in self.kept:
                self.kept[key] = version, pixels
        return batch.permute(0, 3, 1, 2)

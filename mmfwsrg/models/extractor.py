"""The first seam: from frames to evidence."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate
from torch.utils.checkpoint import checkpoint

from mmfwsrg.errors import UserError
from mmfwsrg.options import Count, PartConfig
from mmfwsrg.registry import MODELS, build
from mmfwsrg.structures.tensors import Detections, Targets

from .backbones.tiles import tiled
from .diseases import Diseases
from .hardware import autocast, pool_to_grid

Losses = dict[str, Tensor]
LossSums = dict[str, tuple[Tensor, Tensor]]
"""Each loss as a sum and its count, so that chunks add up to the whole batch's mean."""

CPU_CHUNK_PIXELS = 2**18
"""A CPU is fastest on chunks that stay near its cache."""
TILE_MARGIN = 64
PROBE = 64
"""The side of the blank frame that measures a part."""


def with_parts[Module: nn.Module](module: Module, **parts: nn.Module) -> Module:
    """A module with these children replaced, which shares the others with the original."""
    twin = copy.copy(module)
    twin._modules, twin._buffers = {**module._modules, **parts}, dict(module._buffers)
    return twin


def surroundings(pixels: Tensor) -> Tensor:
    """Each pixel's mean over about 40 px."""
    coarse = avg_pool2d(avg_pool2d(pixels, 8), 5, 1, 2, count_include_pad=False)
    return interpolate(coarse, pixels.shape[2:], mode='bilinear')


def sharpen(pixels: Tensor, gain: float) -> Tensor:
    """Amplifies faint detail. Strong edges level off within the range that the backbone knows."""
    smooth = surroundings(pixels)
    return smooth + 3 * ((pixels - smooth) * (gain / 3)).tanh()


@torch.no_grad()
def output_sizes(part: Any, blank: Any) -> tuple[list[int], list[int]]:
    """The widths and strides of a part's maps: those that it declares, or those of a blank's."""
    if hasattr(part, 'out_strides'):
        return list(part.out_channels), list(part.out_strides)
    try:
        maps = part.eval()(blank)
    except (AssertionError, IndexError, RuntimeError, ValueError) as error:
        raise UserError(
            f'{type(part).__name__} fails on a frame of {PROBE} px: {error}. It must take frames '
            'of any size, and have the maps that the config names.'
        ) from error
    part.train()
    return [level.shape[1] for level in maps], [PROBE // level.shape[2] for level in maps]


@MODELS.register_module()
class Extractor(nn.Module):
    """A bare backbone, which finds no lesions. `LesionDetector` builds on it.

    `chunk` frames pass at a time, and each is summed up on a `grid` x `grid` map. A frame
    passes in pieces of `tile` px, if that is set.
    """

    threshold: Tensor | None
    lesion_width = 0
    pixel_mean: Tensor
    pixel_std: Tensor

    def __init__(
        self,
        backbone: PartConfig,
        grid: Count = 7,
        chunk: Count = 64,
        detail_gain: float = 1,
        tile: int | None = None,
    ) -> None:
        super().__init__()
        self.backbone = build(backbone)
        self.grid, self.chunk, self.detail_gain, self.tile = grid, chunk, detail_gain, tile
        self.amp: bool | None = None  # None: bfloat16 where the hardware has it
        imagenet = {'pixel_mean': (123.675, 116.28, 103.53), 'pixel_std': (58.395, 57.12, 57.375)}
        for name, values in imagenet.items():
            self.register_buffer(name, torch.tensor(values).view(3, 1, 1))
        if own := getattr(self.backbone, 'normalisation', None):
            self.normalise_by(*own)
        self.register_buffer('threshold', None)
        self.widths, self.strides = output_sizes(self.backbone, torch.zeros(1, 3, PROBE, PROBE))
        self.patch_width = self.widths[-1]

    @property
    def device(self) -> torch.device:
        return self.pixel_mean.device

    def normalise_by(self, mean: Sequence[float], std: Sequence[float]) -> None:
        """Both are for pixels from 0 to 1."""
        for buffer, values in ((self.pixel_mean, mean), (self.pixel_std, std)):
            buffer.copy_(255 * torch.tensor(values).view(-1, 1, 1))

    def pretrained_parts(self) -> list[nn.Module]:
        """The parts whose first weights are those of an image classifier."""
        return [self.backbone]

    def autocast(self) -> torch.autocast:
        return autocast(self.device, self.amp)

    def extract_feat(self, frames: Tensor) -> tuple[Sequence[Tensor], Tensor]:
        """The backbone's maps, and the patches of the last one."""
        pixels = (frames.to(self.device, non_blocking=True) - self.pixel_mean) / self.pixel_std
        if self.detail_gain != 1:
            pixels = sharpen(pixels, self.detail_gain)
        with self.autocast():
            pixels = pixels.contiguous(memory_format=torch.channels_last)
            maps = tiled(self.backbone, pixels, self.tile, TILE_MARGIN)
        return maps, pool_to_grid(maps[-1], self.grid).flatten(2).mT

    def chunks(self, frames: Tensor) -> Iterator[slice]:
        size = self.chunk
        if self.device.type == 'cpu' and not self.training:
            size = min(size, max(1, CPU_CHUNK_PIXELS // (frames.shape[2] * frames.shape[3])))
        return (slice(start, start + size) for start in range(0, len(frames), size))

    def pad_batch(self, frames: Tensor) -> Tensor:
        """Repeats the last frame up to a multiple of 8 on a GPU: each new shape costs a plan."""
        frames = frames.to(self.device, non_blocking=True)
        missing = -len(frames) % 8 if frames.is_cuda else 0
        return torch.cat([frames, frames[-1:].expand(missing, -1, -1, -1)]) if missing else frames

    def forward_regions(self, frames: Tensor) -> Any:
        """The work on a chunk that no disease or label mask affects, for `detect` to read."""
        return self.extract_feat(frames)[1]

    def detect(self, observed: Any, diseases: Diseases, allowed: Tensor) -> Detections:
        none = torch.zeros(len(observed), 1, device=self.device)
        boxes, features = none[..., None].expand(-1, -1, 4), none[..., None][..., :0]
        flags = none.bool()
        return Detections(boxes, none.long(), none, flags, flags, features, observed, boxes)

    def features_at(self, frames: Tensor, boxes: Tensor) -> Tensor:
        """(F, L, D): the lesion features of any boxes (F, L, 4), in canvas pixels."""
        return boxes[..., :0]

    def chunk_loss(
        self, frames: Tensor, truth: Targets, diseases: Diseases, detect: bool
    ) -> tuple[LossSums, Detections | None]:
        return {}, self.detect(self.forward_regions(frames), diseases, diseases.mask())

    def loss(
        self, frames: Tensor, truth: Targets, diseases: Diseases, detect: bool = False
    ) -> tuple[Losses, Detections | None]:
        """With `detect`, also the detections that the report loss is to be based on."""
        chunks = list(self.chunks(frames))
        # Only the last chunk keeps its activations; the others are run again when needed.
        results = [
            checkpoint(self.chunk_loss, frames[c], truth[c], diseases, detect, use_reentrant=False)
            for c in chunks[:-1]
        ]
        results.append(self.chunk_loss(frames[chunks[-1]], truth[chunks[-1]], diseases, detect))
        sums, detections = zip(*results)
        losses = {}
        for name in sums[0]:
            total, count = (torch.stack(parts).sum() for parts in zip(*(s[name] for s in sums)))
            losses[name] = total / count.clamp(min=1)
        return losses, Detections.cat(detections) if detect else None

    def with_rows(self, kept: Sequence[int], added: int = 0) -> 'Extractor':
        """An extractor for the labels `kept`, then `added` new ones, that shares all else."""
        return self

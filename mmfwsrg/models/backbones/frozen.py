"""A pretrained vision model that is never trained, and gives a grid of features."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import layer_norm

from mmfwsrg.errors import UserError

from ..hardware import autocast, uses_bfloat16
from .dinov2 import Dinov2, is_dinov2
from .hugging_face import (
    as_grid,
    check_config,
    hidden_states,
    make_network,
    patch_size,
    read_pretrained,
)
from .tiles import tiled

TILE_CELLS, MARGIN_CELLS = 32, 2


@dataclass(eq=False)
class FrozenEncoder:
    """Plain values and half-precision weights. The network is made only when a frame is first
    encoded."""

    name: str
    layers: list[int]
    """The hidden states whose features are joined, as transformers numbers them."""
    config: dict[str, Any]
    mean: list[float]
    std: list[float]
    weights: dict[str, Tensor]

    def __post_init__(self) -> None:
        self.device = torch.device('cpu')
        self.amp: bool | None = None
        check_config(self.config, self.name)
        self.stride = patch_size(self.config)
        self.own_networks: dict[tuple[torch.device, torch.dtype], Dinov2] = {}

    @classmethod
    def from_pretrained(cls, name: str, layers: Sequence[int]) -> 'FrozenEncoder':
        """`name` is a Hugging Face model, timm's among them, or a folder that holds one."""
        try:
            config, mean, std, weights = read_pretrained(name, max(layers))
            halved = {k: v.half() if v.is_floating_point() else v for k, v in weights.items()}
            encoder = cls(name, list(layers), config, mean, std, halved)
            encoder(torch.zeros(1, 3, 2 * encoder.stride, 4 * encoder.stride))
        except Exception as error:  # Each architecture fails in its own way.
            raise UserError(
                f'The encoder {name!r} could not be loaded with the layers {list(layers)}: '
                f'{str(error).strip().splitlines()[0]}\nCheck the name and the network, or give a '
                'local folder: --cfg-options closed_form.encoder=PATH, or --encoder PATH for teach.'
            ) from error
        return encoder

    def to_plain(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    @cached_property
    def fingerprint(self) -> bytes:
        digest = hashlib.sha256(
            json.dumps([self.layers, self.config, self.mean, self.std]).encode()
        )
        for weight in self.weights.values():
            digest.update(weight.contiguous().numpy().data)
        return digest.digest()

    @property
    def precision(self) -> torch.dtype:
        return torch.bfloat16 if uses_bfloat16(self.device, self.amp) else torch.float32

    @cached_property
    def network(self) -> Any:
        network = make_network(self.config)
        try:
            network.load_state_dict(self.weights)
        except RuntimeError as error:
            raise UserError(f'The weights of the encoder do not fit it: {error}') from error
        return network.float().eval().requires_grad_(False)

    def __call__(self, pictures: Tensor) -> Tensor:
        """(F, H, W, D) in half precision, from (F, 3, H * stride, W * stride) values up to 255."""
        mean, std = torch.tensor([self.mean, self.std], device=self.device)[..., None, None]
        pixels = (pictures.to(self.device) / 255 - mean) / std
        tile, margin = TILE_CELLS * self.stride, MARGIN_CELLS * self.stride
        maps = tiled(self.forward_features, pixels, tile, margin)
        cells = [level.permute(0, 2, 3, 1).float() for level in maps]
        return torch.cat([layer_norm(x, x.shape[-1:]) for x in cells], -1).half().cpu()

    def forward_features(self, pixels: Tensor) -> list[Tensor]:
        grid = [side // self.stride for side in pixels.shape[2:]]
        return [as_grid(state, grid) for state in self.hidden_states(pixels)]

    def hidden_states(self, pixels: Tensor) -> Sequence[Tensor]:
        if is_dinov2(self.config):
            if (key := (self.device, self.precision)) not in self.own_networks:
                self.own_networks[key] = Dinov2(self.config, self.weights, *key)
            return self.own_networks[key](pixels, self.layers)
        with autocast(self.device, self.amp):
            states = hidden_states(self.network.to(self.device), pixels)
        return [states[layer] for layer in self.layers]

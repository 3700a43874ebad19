"""A pretrained vision model that is never trained, and gives a grid of features."""

import hashlib
import inspect
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import interpolate, layer_norm

from mmfwsrg.errors import UserError

from ..hardware import autocast
from .tiles import tiled

TILE_CELLS, MARGIN_CELLS = 32, 2
UNUSED_KEYS = ('id2label', 'label2id', 'label_names', 'label_descriptions', 'num_classes')
DEPTH_KEYS = ('stage_names', 'out_features', 'out_indices')
LOADING_KEYS = re.compile('^_|implementation|model_args|quantization|auto_map|backbone|_config$')
"""With these, transformers or timm would fetch code or read another file."""


@dataclass(eq=False)
class FrozenEncoder:
    """Plain values and half-precision weights. The network, and with it transformers, is loaded
    only when a frame is first encoded."""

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
        architecture = str(self.config.get('architecture', ''))
        if any(map(LOADING_KEYS.search, self.config)) or re.search(r'[^\w.]', architecture):
            raise UserError(f'The encoder {self.name!r} has settings that could run foreign code.')
        named = re.search(r'patch(\d+)', architecture)
        self.stride = int(named[1] if named else self.config.get('patch_size', 16))

    @classmethod
    def from_pretrained(cls, name: str, layers: Sequence[int]) -> 'FrozenEncoder':
        """`name` is a Hugging Face model, timm's among them, or a folder that holds one."""
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            encoder = cls(name, list(layers), *read_pretrained(name, max(layers)))
            encoder(torch.zeros(3, 2 * encoder.stride, 4 * encoder.stride))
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
            digest.update(weight.numpy().tobytes())
        return digest.digest()

    @cached_property
    def network(self) -> Any:
        import transformers

        config = transformers.AutoConfig.for_model(**self.config)
        if self.config.get('pretrained_cfg', {}).get('fixed_input_size'):
            config.model_args = {'dynamic_img_size': True}
        with torch.random.fork_rng([]):
            network = transformers.AutoModel.from_config(config, trust_remote_code=False)
        try:
            network.load_state_dict(self.weights)
        except RuntimeError as error:
            raise UserError(f'The weights of the encoder do not fit it: {error}') from error
        return network.float().eval().requires_grad_(False)

    def __call__(self, picture: Tensor) -> Tensor:
        """(H, W, D) in half precision, from (3, H * stride, W * stride) values up to 255."""
        mean, std = torch.tensor([self.mean, self.std], device=self.device)[..., None, None]
        pixels = (picture.to(self.device)[None] / 255 - mean) / std
        tile, margin = TILE_CELLS * self.stride, MARGIN_CELLS * self.stride
        self.network.to(self.device)
        with autocast(self.device, self.amp):
            maps = tiled(self.forward_features, pixels, tile, margin)
        cells = [level[0].permute(1, 2, 0).float() for level in maps]
        return torch.cat([layer_norm(x, x.shape[-1:]) for x in cells], -1).half().cpu()

    def forward_features(self, pixels: Tensor) -> list[Tensor]:
        grid = [side // self.stride for side in pixels.shape[2:]]
        offered = {'output_hidden_states': True}
        if 'interpolate_pos_encoding' in inspect.signature(self.network.forward).parameters:
            offered['interpolate_pos_encoding'] = True
        states = self.network(pixels, **offered).hidden_states
        return [as_grid(states[layer], grid) for layer in self.layers]


def as_grid(state: Tensor, grid: Sequence[int]) -> Tensor:
    """(1, D, H, W) from a map of any stride, or from tokens that end with those of the patches."""
    if state.ndim == 3:
        return state[:, -grid[0] * grid[1] :].mT.unflatten(2, grid)
    return interpolate(state.float(), grid, mode='bilinear', antialias=True)


def read_pretrained(
    name: str, depth: int
) -> tuple[dict[str, Any], list[float], list[float], dict[str, Tensor]]:
    """The config, the pixels' mean and spread, and the weights, without the unused last blocks."""
    import transformers

    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    dropped: tuple[str, ...] = UNUSED_KEYS
    if getattr(config, 'num_hidden_layers', 0) > depth and not hasattr(config, 'depths'):
        config.num_hidden_layers, dropped = depth, dropped + DEPTH_KEYS
    network, info = transformers.AutoModel.from_pretrained(
        name, config=config, trust_remote_code=False, output_loading_info=True
    )
    if missing := sorted(key for key in info['missing_keys'] if 'pooler' not in key):
        raise ValueError(f'it lacks weights such as {missing[0]}, which would be random.')
    plain = json.loads(config.to_json_string(use_diff=False))
    plain = {k: v for k, v in plain.items() if k not in dropped and not LOADING_KEYS.search(k)}
    if timm := plain.get('pretrained_cfg'):
        mean, std = timm['mean'], timm['std']
    else:
        processor, _ = transformers.ImageProcessingMixin.get_image_processor_dict(name)
        mean, std = processor['image_mean'], processor['image_std']
    weights = {k: v.half() if v.is_floating_point() else v for k, v in network.state_dict().items()}
    return plain, list(mean), list(std), weights

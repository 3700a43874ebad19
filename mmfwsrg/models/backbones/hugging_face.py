"""A Hugging Face vision model as plain settings and weights, and its hidden states as maps."""

import inspect
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from mmfwsrg.errors import UserError

UNUSED_KEYS = ('id2label', 'label2id', 'label_names', 'label_descriptions', 'num_classes')
DEPTH_KEYS = ('stage_names', 'out_features', 'out_indices')
LOADING_KEYS = re.compile('^_|implementation|model_args|quantization|auto_map|backbone|_config$')
"""With these, transformers or timm would fetch code or read another file."""


def check_config(config: Mapping[str, Any], name: str) -> None:
    architecture = str(config.get('architecture', ''))
    if any(map(LOADING_KEYS.search, config)) or re.search(r'[^\w.]', architecture):
        raise UserError(f'The encoder {name!r} has settings that could run foreign code.')


def patch_size(config: Mapping[str, Any]) -> int:
    named = re.search(r'patch(\d+)', str(config.get('architecture', '')))
    return int(named[1] if named else config.get('patch_size', 16))


def plain_config(config: Any, dropped: Sequence[str] = UNUSED_KEYS) -> dict[str, Any]:
    plain = json.loads(config.to_json_string(use_diff=False))
    return {k: v for k, v in plain.items() if k not in dropped and not LOADING_KEYS.search(k)}


def make_network(plain: Mapping[str, Any]) -> Any:
    """With random weights."""
    import transformers

    config = transformers.AutoConfig.for_model(**plain)
    if plain.get('pretrained_cfg', {}).get('fixed_input_size'):
        config.model_args = {'dynamic_img_size': True}
    with torch.random.fork_rng([]):
        return transformers.AutoModel.from_config(config, trust_remote_code=False).float()


def hidden_states(network: Any, pixels: Tensor) -> Sequence[Tensor]:
    offered = {'output_hidden_states': True}
    if 'interpolate_pos_encoding' in inspect.signature(network.forward).parameters:
        offered['interpolate_pos_encoding'] = True
    return network(pixels, **offered).hidden_states


def as_grid(state: Tensor, grid: Sequence[int]) -> Tensor:
    """(F, D, H, W) from a map of any stride, or from tokens that end with those of the patches."""
    if state.ndim == 3:
        return state[:, -grid[0] * grid[1] :].mT.unflatten(2, grid)
    return interpolate(state.float(), grid, mode='bilinear', antialias=True)


def read_pretrained(
    name: str, depth: int
) -> tuple[dict[str, Any], list[float], list[float], dict[str, Tensor]]:
    """The config, the pixels' mean and spread, and the weights, without the unused last blocks."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    dropped: tuple[str, ...] = UNUSED_KEYS
    if getattr(config, 'num_hidden_layers', 0) > depth and not hasattr(config, 'depths'):
        config.num_hidden_layers, dropped = depth, dropped + DEPTH_KEYS
    network, info = transformers.AutoModel.from_pretrained(
        name, config=config, trust_remote_code=False, output_loading_info=True
    )
    if missing := sorted(key for key in info['missing_keys'] if 'pooler' not in key):
        raise ValueError(f'it lacks weights such as {missing[0]}, which would be random.')
    plain = plain_config(config, dropped)
    if timm := plain.get('pretrained_cfg'):
        mean, std = timm['mean'], timm['std']
    else:
        processor, _ = transformers.ImageProcessingMixin.get_image_processor_dict(name)
        mean, std = processor['image_mean'], processor['image_std']
    return plain, list(mean), list(std), network.state_dict()

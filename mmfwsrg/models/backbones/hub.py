"""Any timm or Hugging Face vision model as the detector's backbone."""

import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from mmfwsrg.errors import UserError, suggest
from mmfwsrg.options import PartConfig
from mmfwsrg.registry import MODELS

from . import hugging_face

STRIDES = (4, 8, 16, 32)
Normalisation = tuple[Sequence[float], Sequence[float]]
"""The mean and the spread of each colour, for values from 0 to 1."""


class PretrainedBackbone(nn.Module, ABC):
    """Its maps get the last of the strides 4, 8, 16 and 32, also where they all have one size, as
    a vision transformer's do. BatchNorm keeps its statistics, as a batch has few patients."""

    normalisation: Normalisation | None = None

    @abstractmethod
    def forward_features(self, pixels: Tensor) -> Sequence[Tensor]:
        """(F, D, H, W) each, the finest first."""

    @abstractmethod
    def load_pretrained(self, source: str) -> Normalisation:
        """Returns what those weights expect of the pixels."""

    def forward(self, pixels: Tensor) -> list[Tensor]:
        maps = list(self.forward_features(pixels))
        if len(maps) > len(STRIDES):
            raise UserError(f'A backbone gives at most {len(STRIDES)} maps. Choose fewer.')
        native = [round(pixels.shape[3] / level.shape[3]) for level in maps]
        is_pyramid = set(native) <= set(STRIDES) and len(set(native)) == len(native)
        strides = native if is_pyramid else STRIDES[-len(maps) :]
        sizes = [tuple(side // stride for side in pixels.shape[2:]) for stride in strides]
        return [
            level if level.shape[2:] == size else interpolate(level, size, mode='bilinear')
            for level, size in zip(maps, sizes)
        ]

    def train(self, mode: bool = True) -> Self:
        for module in super().train(mode).modules():
            if isinstance(module, nn.modules.batchnorm._BatchNorm):
                module.eval()
        return self


@MODELS.register_module()
class TimmBackbone(PretrainedBackbone):
    """`model_name` is an architecture of timm's. By default its last four maps are used."""

    def __init__(self, model_name: str, out_indices: Sequence[int] | None = None) -> None:
        super().__init__()
        import timm

        if not re.fullmatch(r'[\w.]+', model_name) or not timm.is_model(model_name):
            raise UserError(
                f'timm has no model {model_name!r}. {suggest(model_name, timm.list_models())}'
            )
        self.name, self.out_indices = model_name, out_indices
        with _explaining(f'{model_name} cannot be a backbone'):
            self.network = self._create(model_name)
        self.normalisation = _timm_normalisation(self.network)

    def _create(self, name: str, **options: Any) -> Any:
        import timm

        with torch.device('meta'):
            whole = timm.create_model(self.name)
        offered = dict(dynamic_img_size=True, dynamic_img_pad=True, strict_img_size=False)
        named = inspect.signature(type(whole)).parameters
        options |= {key: value for key, value in offered.items() if key in named}
        if self.out_indices is not None:
            options['out_indices'] = tuple(self.out_indices)
        return timm.create_model(name, features_only=True, **options)

    def forward_features(self, pixels: Tensor) -> list[Tensor]:
        maps = self.network(pixels)[-len(STRIDES) if self.out_indices is None else 0 :]
        is_last = str(getattr(self.network, 'output_fmt', '')).endswith('NHWC')
        return [level.permute(0, 3, 1, 2) if is_last else level for level in maps]

    def load_pretrained(self, source: str) -> Normalisation:
        path = Path(source)
        name = (
            self.name
            if path.is_file()
            else f'{"local-dir" if path.is_dir() else "hf-hub"}:{source}'
        )
        overlay = {'file': source, 'custom_load': False} if path.is_file() else None
        with _explaining(f'The weights {source} could not be fetched, or do not fit {self.name}'):
            loaded = self._create(name, pretrained=True, pretrained_cfg_overlay=overlay)
            self.network.load_state_dict(loaded.state_dict())
        return _timm_normalisation(loaded)


@MODELS.register_module()
class HuggingFaceBackbone(PretrainedBackbone):
    """The model that `pretrained` names. `layers` are hidden states, as transformers numbers them.

    `config` is filled in for you.
    """

    def __init__(self, config: PartConfig, layers: Sequence[int] = (1, 2, 3, 4)) -> None:
        super().__init__()
        hugging_face.check_config(config, 'backbone')
        self.layers, self.stride = list(layers), hugging_face.patch_size(config)
        self.network = hugging_face.make_network(config)

    @staticmethod
    def read_config(source: str, options: PartConfig) -> Mapping[str, Any]:
        with _explaining(f'The backbone {source!r} could not be loaded'):
            return hugging_face.read_pretrained(source, max(options.get('layers', [4])))[0]

    def forward_features(self, pixels: Tensor) -> list[Tensor]:
        if hasattr(self.network.config, 'depths'):  # It has stages, and so maps of its own.
            output = self.network(pixels, output_hidden_states=True)
            states = output.get('reshaped_hidden_states') or output.hidden_states
            return [states[layer] for layer in self.layers]
        grid = [round(side / self.stride) for side in pixels.shape[2:]]
        pixels = interpolate(pixels, [self.stride * cells for cells in grid], mode='bilinear')
        states = hugging_face.hidden_states(self.network, pixels)
        return [
            x if x.ndim == 4 else hugging_face.as_grid(x, grid)
            for x in map(states.__getitem__, self.layers)
        ]

    def load_pretrained(self, source: str) -> Normalisation:
        _, mean, std, weights = hugging_face.read_pretrained(source, max(self.layers))
        self.network.load_state_dict(weights)
        return mean, std


def _timm_normalisation(network: Any) -> Normalisation:
    return network.pretrained_cfg['mean'], network.pretrained_cfg['std']


@contextmanager
def _explaining(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each architecture, and the hub's client, fails in its own way.
        cause = ' '.join(str(error).split())[:200]
        raise UserError(
            f'{what}: {cause}\nCheck model.extractor.backbone and `pretrained`.'
        ) from error

"""A backbone's first weights, from a hub or a file."""

import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from mmfwsrg.errors import UserError
from mmfwsrg.models import Extractor
from mmfwsrg.models.backbones.hub import HuggingFaceBackbone, PretrainedBackbone
from mmfwsrg.models.backbones.resnet import Folding

PREFIXES = ('module.', 'backbone.', 'roi_head.shared_head.')
"""Around a backbone's names in OpenMMLab's checkpoints."""
NOT_LEARNED = ('num_batches_tracked', 'relative_position_index', 'attn_mask')


def with_backbone_settings(model: Mapping[str, Any], pretrained: str | None) -> dict[str, Any]:
    """A Hugging Face backbone's architecture goes into the checkpoint, to be built offline."""
    extractor = model.get('extractor', {})
    if (backbone := extractor.get('backbone', {})).get('type') != HuggingFaceBackbone.__name__:
        return dict(model)
    if not pretrained:
        raise UserError('HuggingFaceBackbone needs `pretrained`: a Hugging Face name or a folder.')
    own = {**backbone, 'config': HuggingFaceBackbone.read_config(pretrained, backbone)}
    return {**model, 'extractor': {**extractor, 'backbone': own}}


def load_pretrained(extractor: Extractor, source: str, norm: float | None = None) -> None:
    """`source` is a hub name or a file, and must hold just the backbone's architecture."""
    if isinstance(extractor.backbone, PretrainedBackbone):
        extractor.normalise_by(*extractor.backbone.load_pretrained(source))
    else:
        weights = read_weights(source)
        for part in extractor.pretrained_parts():
            _load(part, weights, source)
    if norm:
        rescale(extractor.pretrained_parts(), norm)


def read_weights(source: str) -> dict[str, Tensor]:
    path = Path(source) if Path(source).is_file() else download(source)
    try:
        content = load_file(path) if path.suffix == '.safetensors' else _load_tensors(path)
        weights = dict(content.get('state_dict', content))
    except Exception as error:  # The unpickler raises nearly every kind on a damaged file.
        raise UserError(
            f'The weights {source} are damaged, or hold more than tensors. Copy them again, or '
            'save the state dict alone.'
        ) from error
    if 'caffe' in path.name or "style='caffe'" in str(content.get('meta')):
        raise UserError(
            f'{source} is in the Caffe style, with other strides. Use PyTorch-style weights.'
        )
    for prefix in PREFIXES:
        weights = {name.removeprefix(prefix): value for name, value in weights.items()}
    return weights


class _Ignored:
    """Stands in for any object beside the tensors, such as MMEngine's logs. Nothing of it runs."""

    def __init__(self, *args: Any) -> None: ...

    def __setstate__(self, state: Any) -> None: ...


def _load_tensors(path: Path) -> Any:
    is_archive = zipfile.is_zipfile(path)
    names = torch.serialization.get_unsafe_globals_in_checkpoint(path) if is_archive else []
    with torch.serialization.safe_globals([(_Ignored, name) for name in names]):
        return torch.load(path, 'cpu', weights_only=True)


def _load(part: nn.Module, weights: Mapping[str, Tensor], source: str) -> None:
    needed = {k: v for k, v in part.state_dict().items() if not k.endswith(NOT_LEARNED)}
    wrong = [k for k, v in needed.items() if k not in weights or weights[k].shape != v.shape]
    # A classifier or a later stage may be left over, but not a block within a stage.
    stages = {_stage(name) for name in needed}
    wrong += [
        k
        for k in weights
        if k not in needed and _stage(k) in stages and not k.endswith(NOT_LEARNED)
    ]
    if wrong:
        raise UserError(
            f'The weights {source} do not fit {type(part).__name__}: {len(wrong)} are missing, '
            f'left over or of another shape, such as {wrong[0]}. Set `pretrained` to matching '
            'weights, or to None.'
        )
    part.load_state_dict({name: weights[name] for name in needed}, strict=False)


def _stage(name: str) -> str:
    first, second, *_ = *name.split('.'), ''
    return f'{first}.{second}' if first in ('stages', 'features') else first


@torch.no_grad()
def rescale(parts: list[nn.Module], norm: float) -> None:
    """Brings the usual length of a filter near `norm`, and leaves the network's output as it is.

    Adam takes steps of one size whatever the weights' own, and training recipes leave weights of
    very different sizes. The BatchNorm that follows makes up for the change, and a power of two
    loses no bit.
    """
    pairs = [pair for part in parts for pair in _convolutions_with_norms(part)]
    if not pairs:
        return
    lengths = torch.stack([conv.weight.flatten(1).norm(dim=1).median() for conv, _ in pairs])
    factor = 2.0 ** round(math.log2(norm / float(lengths.median())))
    for conv, batch_norm in pairs:
        conv.weight.mul_(factor)
        batch_norm.running_mean.mul_(factor)
        batch_norm.weight.div_(factor)
    for part in parts:
        part.train(part.training)  # It drops any weights that were folded before.


def _convolutions_with_norms(part: nn.Module) -> list[tuple[nn.Conv2d, Any]]:
    """Those of a ResNet of ours, whose BatchNorm is frozen and follows each convolution."""
    if not isinstance(part, Folding):
        return []
    modules = [x for x in part.modules() if isinstance(x, nn.Conv2d | nn.BatchNorm2d)]
    convolutions = [x for x in modules if isinstance(x, nn.Conv2d)]
    return list(
        zip(convolutions, (x for x in modules if isinstance(x, nn.BatchNorm2d)), strict=True)
    )


def download(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    if '://' in name:
        raise UserError(
            f'{name} is not fetched. Give a file, or a name such as timm/resnet50.tv_in1k.'
        )
    try:
        return Path(hf_hub_download(name, 'model.safetensors'))
    except Exception as error:  # The hub's client raises those of its HTTP library too.
        raise UserError(
            f'The backbone weights {name!r} could not be fetched: {str(error).splitlines()[0]}\n'
            'Check the name and the network, or use --cfg-options pretrained=FILE.safetensors.'
        ) from error

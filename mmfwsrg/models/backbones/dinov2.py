"""DINOv2's forward pass on transformers' weights (Oquab et al., 2023).

It spares every report the seconds that importing transformers takes, and is faster on a CPU.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

OLDER_NAMES = {
    **{f'attention.{name}.': f'{name[0]}_proj.' for name in ('query', 'key', 'value')},
    'output.dense.': 'o_proj.',
}
"""What earlier releases of transformers called the weights."""


def is_dinov2(config: Mapping[str, Any]) -> bool:
    """Whether it is one of the sizes that have biases and a plain GELU."""
    facts = [config.get(key) for key in ('model_type', 'hidden_act', 'qkv_bias', 'use_swiglu_ffn')]
    return facts == ['dinov2', 'gelu', True, False]


class Dinov2:
    """Products are in `dtype`, and the sum that runs through the blocks is in float32."""

    def __init__(
        self,
        config: Mapping[str, Any],
        weights: Mapping[str, Tensor],
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        self.heads, self.epsilon = config['num_attention_heads'], config['layer_norm_eps']
        self.patch, self.dtype, self.weights = config['patch_size'], dtype, {}
        for name, weight in weights.items():
            for old, new in OLDER_NAMES.items():
                name = name.replace(old, new)
            is_product = 'proj' in name or '.mlp.' in name
            self.weights[name] = weight.to(device, dtype if is_product else torch.float32)
        self.positions = lru_cache(8)(self._positions)

    def __call__(self, pixels: Tensor, layers: Sequence[int]) -> list[Tensor]:
        """(F, T, D) after each of the `layers`, of which 0 is the embedding. As in transformers,
        the first token is the class token."""
        projection = self.layer('embeddings.patch_embeddings.projection')
        patches = functional.conv2d(pixels.to(self.dtype), *projection, stride=self.patch)
        first = self.weights['embeddings.cls_token'].expand(len(pixels), -1, -1)
        x = torch.cat([first, patches.flatten(2).mT.float()], 1)
        states = [x + self.positions(*patches.shape[2:])]
        for block in range(max(layers)):
            states.append(self.block(states[-1], f'encoder.layer.{block}'))
        return [states[layer] for layer in layers]

    def block(self, x: Tensor, name: str) -> Tensor:
        normed = self.norm(x, f'{name}.norm1')
        parts = (self.linear(normed, f'{name}.attention.{part}_proj') for part in 'qkv')
        attended = attend(*(part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in parts))
        mixed = self.linear(attended, f'{name}.attention.o_proj')
        x = torch.addcmul(x, mixed.float(), self.weights[f'{name}.layer_scale1.lambda1'])
        hidden = functional.gelu(self.linear(self.norm(x, f'{name}.norm2'), f'{name}.mlp.fc1'))
        mixed = self.linear(hidden, f'{name}.mlp.fc2')
        return x.addcmul_(mixed.float(), self.weights[f'{name}.layer_scale2.lambda1'])

    def layer(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f'{name}.weight'], self.weights[f'{name}.bias']

    def linear(self, x: Tensor, name: str) -> Tensor:
        return functional.linear(x, *self.layer(name))

    def norm(self, x: Tensor, name: str) -> Tensor:
        return functional.layer_norm(x, x.shape[2:], *self.layer(name), self.epsilon).to(self.dtype)

    def _positions(self, height: int, width: int) -> Tensor:
        stored = self.weights['embeddings.position_embeddings'][0]
        grid = stored[1:].T.unflatten(1, (round((len(stored) - 1) ** 0.5), -1))[None]
        resized = functional.interpolate(grid, (height, width), mode='bicubic')
        return torch.cat([stored[:1], resized[0].flatten(1).T])


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """(F, T, D) from (F, heads, T, D / heads) each."""
    if queries.is_cpu and queries.dtype == torch.bfloat16:
        # One head's scores stay in the cache. torch's fused kernel takes twice as long.
        parts = (x.unbind(1) for x in (queries * queries.shape[-1] ** -0.5, keys, values))
        return torch.cat([(q @ k.mT).softmax(-1) @ v for q, k, v in zip(*parts)], 2)
    return functional.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2)

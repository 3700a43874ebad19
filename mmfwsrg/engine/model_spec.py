"""What a model is built from, and the parts that a file may ask for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from mmengine import registry as root

from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.errors import UserError, suggest
from mmfwsrg.models import Diseases, ReportGenerator
from mmfwsrg.registry import ADAPTATION_STEPS, MODELS, TASK_UTILS, TRANSFORMS, build, registered
from mmfwsrg.text.vocabulary import Vocabulary

BUILDING_BLOCKS = (
    *(f'mmdet.models.{kind}.' for kind in ('backbones', 'necks', 'layers', 'losses')),
    'mmdet.models.task_modules.coders.',
    'mmdet.models.task_modules.prior_generators.',
    'mmcv.cnn.bricks.',
    'torch.nn.',
)
LOADING_KEYS = ('_scope_', 'init_cfg', 'pretrained')
"""With these, MMEngine imports a package or unpickles a file."""


@dataclass(frozen=True)
class ModelSpec:
    """All that a checkpoint holds besides diseases, vocabulary and weights."""

    model: dict[str, Any]
    canvas: list[int]
    """The height and width on which the detector sees every frame."""
    text_encoder: str
    adaptation: list[dict[str, Any]]
    search: dict[str, Any]
    trained_on: dict[str, Any] = field(default_factory=dict)
    """The `digest` of all cases and of the training cases, and the protocol's settings."""
    keep_shape: bool = False
    """Whether a frame keeps its shape on the canvas, or is stretched to fill it."""
    record: dict[str, Any] = field(default_factory=dict)
    """What `info` tells of training: how much data it had, and how each disease validated."""
    time_series: bool = False
    writer: dict[str, Any] = field(default_factory=lambda: {'type': 'PhraseWriter'})
    fingerprints: dict[str, Any] = field(default_factory=dict)
    """Of the frames that it learned from. Checkpoints from before 0.3.0 have none."""
    training: dict[str, Any] = field(default_factory=dict)
    """The settings that it was trained with, and how far training ran."""

    def frame_cache(self, keep: bool = True) -> FrameCache:
        return FrameCache(self.canvas, keep, self.keep_shape)


def dictionaries(value: Any) -> Iterator[Mapping[str, Any]]:
    if isinstance(value, Mapping):
        yield value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from dictionaries(item)


def check_parts(spec: ModelSpec) -> None:
    """Allows only our registered parts, the user's, and MMDetection's plain building blocks."""
    own = {
        name for r in (MODELS, TASK_UTILS, ADAPTATION_STEPS, TRANSFORMS) for name in r.module_dict
    }
    others = {**root.MODELS.module_dict, **registered(MODELS), **registered(TASK_UTILS)}
    allowed = own | {k for k, kind in others.items() if kind.__module__.startswith(BUILDING_BLOCKS)}
    for part in dictionaries([spec.model, spec.adaptation, spec.writer]):
        if keys := [key for key in LOADING_KEYS if part.get(key)]:
            raise UserError(
                f'A part of the model has the key {keys[0]!r}, which could run foreign code. '
                "Remove it: first weights come from the config's top-level `pretrained`."
            )
        if 'type' in part and str(part['type']) not in allowed:
            raise UserError(
                f'The model names the part {part["type"]!r}, which is not registered. '
                f'{suggest(str(part["type"]), allowed)} If it is your own, pass --import MODULE.'
            )


def build_model(spec: ModelSpec, diseases: Diseases, vocabulary: Vocabulary) -> ReportGenerator:
    """The one way that a model is made, for training as for every other verb."""
    check_parts(spec)
    return build(spec.model, diseases=diseases, vocabulary=vocabulary)

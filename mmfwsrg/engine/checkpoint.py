"""Self-contained checkpoints of tensors and plain values. Nothing in one is ever run."""

import hashlib
import io
import json
import pickle
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import torch
from mmengine import registry as root

from mmfwsrg import __version__
from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.datasets.protocol import Protocol
from mmfwsrg.errors import UserError, suggest
from mmfwsrg.files import atomic_write
from mmfwsrg.models import Diseases, ReportGenerator
from mmfwsrg.models.backbones.frozen import FrozenEncoder
from mmfwsrg.models.hardware import choose_device
from mmfwsrg.models.writer import Confirmation, Familiarity, PhraseWriter
from mmfwsrg.registry import ADAPTATION_STEPS, MODELS, TASK_UTILS, TRANSFORMS, build, registered
from mmfwsrg.structures import Case
from mmfwsrg.teaching import Assessment, ClosedFormTeacher, ImprintingTeacher, Teacher
from mmfwsrg.teaching.closed_form import FeatureCache
from mmfwsrg.text.vocabulary import Vocabulary

from .migrations import FORMAT, migrate
from .reporting import Reporter
from .runner.stage import run_stage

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
class Recipe:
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


@dataclass(frozen=True)
class Checkpoint:
    recipe: Recipe
    teacher: Teacher
    writer: PhraseWriter
    features: FeatureCache | None = None
    """The frozen encoder's, which teaching, the writer and `familiarity` share."""
    familiarity: Familiarity | None = None
    confirmation: Confirmation | None = None

    @classmethod
    def of(
        cls,
        recipe: Recipe,
        model: ReportGenerator,
        cache: FrameCache | None = None,
        assessments: Mapping[str, Assessment] | None = None,
    ) -> 'Checkpoint':
        """One that teaches by the steps of the recipe's `adaptation`, with an unfitted writer."""
        steps, cache = recipe.adaptation, cache or recipe.frame_cache()
        teacher = ImprintingTeacher(
            model, steps, recipe.text_encoder, cache, run_stage, assessments or {}
        )
        return cls(recipe, teacher, build(recipe.writer))

    def reporter(self, force: bool = False) -> Reporter:
        search, time_series = self.recipe.search, self.recipe.time_series
        if self.features:
            extractor, encoder = self.teacher.network.extractor, self.features.encoder
            encoder.device, encoder.amp = extractor.device, extractor.amp
        checks = self.familiarity, self.confirmation
        return Reporter(search, time_series, self.writer, *checks, self.features, force)

    @property
    def model(self) -> ReportGenerator:
        return self.teacher.model

    def save(self, path: Path, **extra: Any) -> None:
        network = self.teacher.network
        content = {
            'format': FORMAT,
            'version': __version__,
            **plain(vars(self.recipe)),
            'diseases': network.diseases.to_plain(),
            'vocabulary': network.vocabulary.words,
            'weights': {name: value.cpu() for name, value in network.state_dict().items()},
            'wording': self.writer.to_plain(),
            'encoder': self.features and self.features.encoder.to_plain(),
            'familiarity': self.familiarity and vars(self.familiarity),
            'confirmation': self.confirmation and vars(self.confirmation),
            **self.teacher.to_plain(),
            **extra,
        }
        # Through a buffer, as torch turns a full disk into an error that does not say so.
        torch.save(content, buffer := io.BytesIO())
        with atomic_write(path) as file:
            file.write(buffer.getbuffer())


def plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=str))


def digest(cases: Iterable[Case]) -> str:
    """Tells whether two sets of cases are the same without telling who is in them."""
    names = sorted(frame.name for case in cases for frame in case.frames)
    return hashlib.sha256(json.dumps(names).encode()).hexdigest()[:16]


def has_same_training_cases(recipe: Recipe, protocol: Protocol) -> bool:
    digests = digest(protocol.train), digest(protocol.train_of_format_2)
    return recipe.trained_on['train'] in digests


def dictionaries(value: Any) -> Iterator[Mapping[str, Any]]:
    if isinstance(value, Mapping):
        yield value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from dictionaries(item)


def check_parts(recipe: Recipe) -> None:
    """Allows only our registered parts, the user's, and MMDetection's plain building blocks."""
    own = {
        name for r in (MODELS, TASK_UTILS, ADAPTATION_STEPS, TRANSFORMS) for name in r.module_dict
    }
    others = {**root.MODELS.module_dict, **registered(MODELS), **registered(TASK_UTILS)}
    allowed = own | {k for k, kind in others.items() if kind.__module__.startswith(BUILDING_BLOCKS)}
    for part in dictionaries([recipe.model, recipe.adaptation, recipe.writer]):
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


def build_model(recipe: Recipe, diseases: Diseases, vocabulary: Vocabulary) -> ReportGenerator:
    """The one way that a model is made, for training as for every other verb."""
    check_parts(recipe)
    return build(recipe.model, diseases=diseases, vocabulary=vocabulary)


def read_content(path: Path) -> dict[str, Any]:
    try:
        # torch does not verify the archive's checksums, so a flipped byte would load.
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise zipfile.BadZipFile
        content = torch.load(path, map_location='cpu', weights_only=True)
    except pickle.UnpicklingError:
        raise UserError(
            f'{path} holds pickled code, so it was refused and nothing in it ran. '
            'Use a checkpoint that mmfwsrg wrote.'
        ) from None
    except (zipfile.BadZipFile, RuntimeError, EOFError):
        raise UserError(f'{path} is truncated, damaged or no checkpoint. Copy it again.') from None
    if not isinstance(content, dict) or not {'format', 'weights'} <= content.keys():
        raise UserError(f'{path} is not an mmfwsrg checkpoint. Use the model.pth from `train`.')
    if content['format'] not in range(1, FORMAT + 1):
        raise UserError(f'{path} has format {content["format"]}, not {FORMAT}. Upgrade mmfwsrg.')
    with fitting(path):
        return migrate(content)


@contextmanager
def fitting(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise UserError(f'The parts of {path} do not fit together: {error}') from error


def restore(content: Mapping[str, Any], path: Path, device: str = 'cpu') -> Checkpoint:
    with fitting(path):
        recipe = Recipe(**{x.name: content[x.name] for x in fields(Recipe) if x.name in content})
        diseases = Diseases.from_plain(content['diseases'])
        model = build_model(recipe, diseases, Vocabulary(content['vocabulary']))
        model.load_state_dict(content['weights'])
    model.to(device)
    with fitting(path):
        assessments = {k: Assessment(**x) for k, x in content.get('assessments', {}).items()}
        checkpoint = Checkpoint.of(recipe, model, assessments=assessments)
        if content['wording']:
            checkpoint.writer.load(content['wording'])
        features = content['encoder'] and FeatureCache(FrozenEncoder(**content['encoder']))
        familiarity = content['familiarity'] and Familiarity(**content['familiarity'])
        confirmation = content['confirmation'] and Confirmation(**content['confirmation'])
        teacher = checkpoint.teacher
        if 'closed_form' in content:
            teacher = ClosedFormTeacher.from_plain(model, features, content['closed_form'])
    return Checkpoint(recipe, teacher, checkpoint.writer, features, familiarity, confirmation)


def load_checkpoint(path: str | Path, device: str | None = None) -> Checkpoint:
    """Ready to predict, on the GPU if there is one."""
    if 'run' in (content := read_content(Path(path))):
        raise UserError(
            f'{path} is an epoch of a run, before its threshold and report side were finished. '
            'Use the model.pth beside it; if there is none, `train --resume` writes it.'
        )
    checkpoint = restore(content, Path(path), choose_device(device))
    checkpoint.model.eval()
    return checkpoint

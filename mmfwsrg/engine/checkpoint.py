"""Self-contained checkpoints of tensors and plain values. Nothing in one is ever run."""

import hashlib
import io
import json
import pickle
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import torch

from mmfwsrg import __version__
from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.datasets.protocol import Protocol
from mmfwsrg.errors import UserError
from mmfwsrg.files import atomic_write
from mmfwsrg.models import Diseases, ReportGenerator
from mmfwsrg.models.backbones.frozen import FrozenEncoder
from mmfwsrg.models.hardware import choose_device
from mmfwsrg.models.writer import Confirmation, Familiarity, PhraseWriter
from mmfwsrg.registry import build
from mmfwsrg.structures import Case
from mmfwsrg.teaching import Assessment, ClosedFormTeacher, ImprintingTeacher, Teacher
from mmfwsrg.teaching.closed_form import FeatureCache
from mmfwsrg.text.vocabulary import Vocabulary

from .inference.reporting import Reporter
from .migrations import FORMAT, migrate
from .model_spec import ModelSpec, build_model
from .runner.stage import run_stage


@dataclass(frozen=True)
class Checkpoint:
    spec: ModelSpec
    teacher: Teacher
    writer: PhraseWriter
    features: FeatureCache | None = None
    """The frozen encoder's, which teaching, the writer and `familiarity` share."""
    familiarity: Familiarity | None = None
    confirmation: Confirmation | None = None

    @classmethod
    def of(
        cls,
        spec: ModelSpec,
        model: ReportGenerator,
        cache: FrameCache | None = None,
        assessments: Mapping[str, Assessment] | None = None,
    ) -> 'Checkpoint':
        """One that teaches by the steps of the spec's `adaptation`, with an unfitted writer."""
        steps, cache = spec.adaptation, cache or spec.frame_cache()
        teacher = ImprintingTeacher(
            model, steps, spec.text_encoder, cache, run_stage, assessments or {}
        )
        return cls(spec, teacher, build(spec.writer))

    def reporter(self, force: bool = False) -> Reporter:
        search, time_series = self.spec.search, self.spec.time_series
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
            **plain(vars(self.spec)),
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


def has_same_training_cases(spec: ModelSpec, protocol: Protocol) -> bool:
    digests = digest(protocol.train), digest(protocol.train_of_format_2)
    return spec.trained_on['train'] in digests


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
    with explaining_misfits(path):
        return migrate(content)


@contextmanager
def explaining_misfits(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise UserError(f'The parts of {path} do not fit together: {error}') from error


def restore(content: Mapping[str, Any], path: Path, device: str = 'cpu') -> Checkpoint:
    with explaining_misfits(path):
        spec = ModelSpec(
            **{x.name: content[x.name] for x in fields(ModelSpec) if x.name in content}
        )
        diseases = Diseases.from_plain(content['diseases'])
        model = build_model(spec, diseases, Vocabulary(content['vocabulary']))
        model.load_state_dict(content['weights'])
    model.to(device)
    with explaining_misfits(path):
        assessments = {k: Assessment(**x) for k, x in content.get('assessments', {}).items()}
        checkpoint = Checkpoint.of(spec, model, assessments=assessments)
        if content['wording']:
            checkpoint.writer.load(content['wording'])
        features = content['encoder'] and FeatureCache(FrozenEncoder(**content['encoder']))
        familiarity = content['familiarity'] and Familiarity(**content['familiarity'])
        confirmation = content['confirmation'] and Confirmation(**content['confirmation'])
        teacher = checkpoint.teacher
        if 'closed_form' in content:
            teacher = ClosedFormTeacher.from_plain(model, features, content['closed_form'])
    return Checkpoint(spec, teacher, checkpoint.writer, features, familiarity, confirmation)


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

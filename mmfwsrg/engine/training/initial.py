"""A model before training: its sizes come from the data, and its first weights from a hub."""

import torch
from mmengine import Config

from mmfwsrg.datasets.dataset import CaseDataset
from mmfwsrg.datasets.protocol import Protocol
from mmfwsrg.errors import UserError
from mmfwsrg.models import Diseases, ReportGenerator
from mmfwsrg.models.backbones.frozen import FrozenEncoder
from mmfwsrg.models.writer import PhraseWriter
from mmfwsrg.options import call, check_value
from mmfwsrg.teaching.closed_form import ClosedFormTeacher, FeatureCache, Settings
from mmfwsrg.text.embeddings import embed_names
from mmfwsrg.text.privacy import ReportCleaner
from mmfwsrg.text.vocabulary import Vocabulary

from ..checkpoint import Checkpoint, digest, plain
from ..config import closed_form_settings
from ..model_spec import ModelSpec, build_model
from .pretrained import load_pretrained, with_backbone_settings
from .sizing import STRIDE, choose_canvas, model_sizes


def make_model_spec(config: Config, data: CaseDataset, protocol: Protocol) -> ModelSpec:
    cases = protocol.train
    preprocess = dict(config.preprocess)
    contrast, keep_shape = preprocess.pop('contrast', 0), preprocess.pop('keep_shape', False)
    check_value(keep_shape, bool, 'The keep_shape of preprocess')
    canvas = call(choose_canvas, preprocess, 'preprocess', cases=cases)
    derived = model_sizes(cases, canvas, contrast, preprocess.get('max_size'))
    trained_on = {
        'dataset': digest(data.dataset.cases),
        'train': digest(cases),
        'seed': data.seed,
        'level': data.level,
        **({'fold': str(data.own_fold)} if data.fold else {}),
    }
    return ModelSpec(
        **plain({key: config[key] for key in ('text_encoder', 'adaptation', 'search', 'writer')}),
        model=plain(derived | with_backbone_settings(config.model, config.pretrained)),
        canvas=canvas,
        trained_on=trained_on,
        keep_shape=keep_shape,
        time_series=data.dataset.time_series,
    )


def initial_model(
    config: Config, data: CaseDataset, protocol: Protocol, spec: ModelSpec
) -> ReportGenerator:
    by_name = {disease.name: disease for disease in data.dataset.diseases}
    seen, later = data.split.seen, data.split.val + data.split.novel
    embeddings = embed_names(seen + later, spec.text_encoder)
    diseases = Diseases([by_name[n] for n in seen], [by_name[n] for n in later], embeddings)
    if not any(case.report for case in protocol.train):
        raise UserError(f'No training report has findings. `mmfwsrg check {data.root}` shows why.')
    reports = [case.report for case in protocol.train if spec.model.get('report_head')]
    rare = ReportCleaner(data.dataset.diseases).rare_words(protocol.train)
    vocabulary = Vocabulary.from_reports(reports, without=rare)
    model = build_model(spec, diseases, vocabulary)
    if hasattr(neck := getattr(model.extractor, 'neck', None), 'init_weights'):
        neck.init_weights()  # type: ignore[union-attr]
    if config.pretrained and not (config.load_from or config.extractor_from):
        load_pretrained(model.extractor, config.pretrained, config.pretrained_norm)
    return model


def frozen_features(config: Config, model: ReportGenerator) -> FeatureCache | None:
    """If teaching or the writer needs them. A failed download should not wait for the end."""
    if model.decodes and not closed_form_settings(config):
        return None
    settings = call(Settings, config.closed_form or {}, 'closed_form')
    return FeatureCache(FrozenEncoder.from_pretrained(settings.encoder, settings.layers))


def untrained_checkpoint(settings: Settings, device: str) -> Checkpoint:
    """For teaching from nothing: the bare encoder, and plain wording."""
    spec = ModelSpec({'type': 'NoDetector'}, [STRIDE, STRIDE], '', [], {}, keep_shape=True)
    model = build_model(spec, Diseases([], [], torch.zeros(0, 1), torch.zeros(1)), Vocabulary([]))
    features = FeatureCache(FrozenEncoder.from_pretrained(settings.encoder, settings.layers))
    teacher = ClosedFormTeacher(model.to(device).eval(), settings, features)
    return Checkpoint(spec, teacher, PhraseWriter(), features)

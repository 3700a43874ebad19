"""A model before training: its sizes come from the data, and its first weights from a hub."""

from dataclasses import replace
from pathlib import Path

import torch
from mmengine import Config
from safetensors.torch import load_file

from mmfwsrg.datasets.protocol import Protocol
from mmfwsrg.errors import UserError
from mmfwsrg.models import Diseases, Extractor, ReportGenerator
from mmfwsrg.models.backbones.frozen import FrozenEncoder
from mmfwsrg.models.writer import PhraseWriter
from mmfwsrg.options import call, check_value
from mmfwsrg.teaching.closed_form import ClosedFormTeacher, FeatureCache, Settings
from mmfwsrg.text.embeddings import embed_names
from mmfwsrg.text.privacy import ReportCleaner
from mmfwsrg.text.vocabulary import Vocabulary

from .checkpoint import (
    Checkpoint,
    Recipe,
    build_model,
    digest,
    has_same_training_cases,
    load_checkpoint,
    plain,
)
from .config import Data, closed_form_settings
from .sizing import STRIDE, choose_canvas, model_sizes


def make_recipe(config: Config, data: Data, protocol: Protocol) -> Recipe:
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
    }
    return Recipe(
        **plain({key: config[key] for key in ('text_encoder', 'adaptation', 'search', 'writer')}),
        model=plain(derived | config.model),
        canvas=canvas,
        trained_on=trained_on,
        keep_shape=keep_shape,
        time_series=data.dataset.time_series,
    )


def initial_model(
    config: Config, data: Data, protocol: Protocol, recipe: Recipe
) -> ReportGenerator:
    by_name = {disease.name: disease for disease in data.dataset.diseases}
    seen, later = data.split.seen, data.split.val + data.split.novel
    embeddings = embed_names(seen + later, recipe.text_encoder)
    diseases = Diseases([by_name[n] for n in seen], [by_name[n] for n in later], embeddings)
    if not any(case.report for case in protocol.train):
        raise UserError(f'No training report has findings. `mmfwsrg check {data.root}` shows why.')
    reports = [case.report for case in protocol.train if recipe.model.get('report_head')]
    rare = ReportCleaner(data.dataset.diseases).rare_words(protocol.train)
    vocabulary = Vocabulary.from_reports(reports, without=rare)
    model = build_model(recipe, diseases, vocabulary)
    if neck := getattr(model.extractor, 'neck', None):
        neck.init_weights()
    if config.pretrained:
        load_pretrained(model.extractor, config.pretrained)
    return model


def frozen_features(config: Config, model: ReportGenerator) -> FeatureCache | None:
    """If teaching or the writer needs them. A failed download should not wait for the end."""
    if model.decodes and not closed_form_settings(config):
        return None
    settings = call(Settings, config.closed_form or {}, 'closed_form')
    return FeatureCache(FrozenEncoder.from_pretrained(settings.encoder, settings.layers))


def untrained_checkpoint(settings: Settings, device: str) -> Checkpoint:
    """For teaching from nothing: the bare encoder, and plain wording."""
    recipe = Recipe({'type': 'NoDetector'}, [STRIDE, STRIDE], '', [], {}, keep_shape=True)
    model = build_model(recipe, Diseases([], [], torch.zeros(0, 1), torch.zeros(1)), Vocabulary([]))
    features = FeatureCache(FrozenEncoder.from_pretrained(settings.encoder, settings.layers))
    teacher = ClosedFormTeacher(model.to(device).eval(), settings, features)
    return Checkpoint(recipe, teacher, PhraseWriter(), features)


def reuse_extractor(
    recipe: Recipe, model: ReportGenerator, source: Path, protocol: Protocol
) -> Recipe:
    """Returns the recipe with the donor's way of laying frames on the canvas."""
    donor = load_checkpoint(source)
    ours, theirs = (
        (own.model.get('extractor'), own.canvas, network.diseases.names)
        for own, network in ((recipe, model), (donor.recipe, donor.teacher.network))
    )
    if ours != theirs or not has_same_training_cases(donor.recipe, protocol):
        raise UserError(
            f'{source} has another extractor, canvas, classes or training cases than this config. '
            'Use the same settings, or leave out extractor_from.'
        )
    extractor = donor.model.extractor
    model.to(extractor.device).extractor.load_state_dict(extractor.state_dict())
    return replace(recipe, keep_shape=donor.recipe.keep_shape)


def load_pretrained(extractor: Extractor, source: str) -> None:
    """`source` is a hub name or a file. Every weight of the backbone must be in it."""
    path = Path(source) if Path(source).is_file() else download(source)
    try:
        is_safetensors = path.suffix == '.safetensors'
        weights = load_file(path) if is_safetensors else torch.load(path, 'cpu', weights_only=True)
    except Exception as error:  # The unpickler raises nearly every kind on a damaged file.
        raise UserError(
            f'The weights {source} are damaged, or hold more than tensors. Copy them again, or '
            'save the state dict alone.'
        ) from error
    for part in extractor.pretrained_parts():
        needed = {k: v for k, v in part.state_dict().items() if 'num_batches_tracked' not in k}
        if wrong := [
            k for k, v in needed.items() if k not in weights or weights[k].shape != v.shape
        ]:
            raise UserError(
                f'The weights {source} do not fit {type(part).__name__}: {len(wrong)} are missing '
                f'or of another shape, such as {wrong[0]}. Set `pretrained` to matching weights.'
            )
        part.load_state_dict({name: weights[name] for name in needed}, strict=False)


def download(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, 'model.safetensors'))
    except Exception as error:  # The hub's client raises those of its HTTP library too.
        raise UserError(
            f'The backbone weights {name!r} could not be fetched: {str(error).splitlines()[0]}\n'
            'Check the name and the network, or use --cfg-options pretrained=FILE.safetensors.'
        ) from error

"""A model before training: its sizes come from the data, and its first weights from a hub."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from mmengine import Config
from safetensors.torch import load_file

from mmfwsrg.datasets.protocol import Protocol
from mmfwsrg.errors import UserError
from mmfwsrg.models import Diseases, Extractor
from mmfwsrg.registry import call
from mmfwsrg.structures import Case
from mmfwsrg.text.embeddings import embed_names
from mmfwsrg.text.tokenizer import tokenize
from mmfwsrg.text.vocabulary import Vocabulary

from .checkpoint import Checkpoint, Recipe, build_model, digest, plain
from .config import Data

STRIDE = 32
MAX_TOKENS = 400


def box_shares(cases: Sequence[Case]) -> np.ndarray:
    """Each true box's side as a share of its frame's, by area."""
    shares = [
        ((b.bbox[2] - b.bbox[0]) * (b.bbox[3] - b.bbox[1]) / (f.width * f.height)) ** 0.5
        for case in cases
        for f in case.frames
        for b in f.boxes
        if not b.ignore
    ]
    if not shares:
        raise UserError('No training case has a box. `mmfwsrg check DATA` shows what is left out.')
    return np.array(shares)


def choose_canvas(
    cases: Sequence[Case],
    size: int,
    max_size: int | None = None,
    lesion_size: float = 8,
    square: bool = False,
) -> list[int]:
    """The usual frame's shape, with a long side of at most `size`, or with `square` just that.

    The long side grows towards `max_size` until nine lesions in ten are `lesion_size` px across.
    """
    usual = np.median([(f.height, f.width) for case in cases for f in case.frames], 0)
    usual = np.array([size, size]) if square else usual
    shape = usual / usual.max()
    needed = lesion_size / np.quantile(box_shares(cases), 0.1) / shape.prod() ** 0.5
    long_side = max(min(size, usual.max()), min(needed, max_size or 0))
    return [max(2, round(side / STRIDE)) * STRIDE for side in shape * long_side]


def make_recipe(config: Config, data: Data, protocol: Protocol) -> Recipe:
    cases = protocol.train
    canvas = call(choose_canvas, config.preprocess, 'preprocess', cases=cases)
    sides = np.quantile(box_shares(cases), [0.05, 0.99]) * np.prod(canvas) ** 0.5
    longest = max(len(tokenize(case.report)) for case in cases)
    derived = {
        'lesion_sides': [round(sides[0], 1), round(max(sides[1], 2 * sides[0]), 1)],
        # Room for a report that tells of more diseases than any training report does.
        'max_length': min(MAX_TOKENS, longest + max(16, longest // 4)),
    }
    trained_on = {
        'dataset': digest(data.dataset.cases),
        'train': digest(cases),
        'seed': data.seed,
        'level': data.level,
    }
    model, adaptation, search = plain([derived | config.model, config.adaptation, config.search])
    return Recipe(model, canvas, str(config.text_encoder), adaptation, search, trained_on)


def initial_checkpoint(
    config: Config, data: Data, protocol: Protocol, recipe: Recipe
) -> Checkpoint:
    by_name = {disease.name: disease for disease in data.dataset.diseases}
    seen, later = data.split.seen, data.split.val + data.split.novel
    embeddings = embed_names(seen + later, recipe.text_encoder)
    diseases = Diseases([by_name[n] for n in seen], [by_name[n] for n in later], embeddings)
    vocabulary = Vocabulary.from_reports(case.report for case in protocol.train)
    if not vocabulary.words:
        raise UserError('No training case has a report. Convert the data again with --reports.')
    model = build_model(recipe, diseases, vocabulary)
    if neck := getattr(model.extractor, 'neck', None):
        neck.init_weights()
    if config.pretrained:
        load_pretrained(model.extractor, str(config.pretrained))
    return Checkpoint(recipe, model)


def load_pretrained(extractor: Extractor, source: str) -> None:
    """`source` is a hub name or a file. Every weight of the backbone must be in it."""
    path = Path(source) if Path(source).is_file() else download(source)
    is_safetensors = path.suffix == '.safetensors'
    weights = load_file(path) if is_safetensors else torch.load(path, 'cpu', weights_only=True)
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

"""A random model and random frames, so that nothing is downloaded."""

from pathlib import Path

import numpy as np
import torch
from mmengine import Config
from PIL import Image

from mmfwsrg.models import Diseases
from mmfwsrg.structures import Disease
from mmfwsrg.text.vocabulary import Vocabulary

from ..checkpoint import Checkpoint, Recipe, build_model, plain

CLASSES, WORDS, TOKENS, FILE_SIDE = 34, 1000, 90, 768


def random_checkpoint(config: Config) -> Checkpoint:
    """FFA-IR's class count, on a square canvas of `preprocess.size`."""
    size = config.preprocess.size
    model = plain({'lesion_sides': [size / 14, size / 2], 'max_length': TOKENS, **config.model})
    recipe = Recipe(model, [size, size], '', [], plain(config.search))
    known = [Disease(f'disease {n}') for n in range(CLASSES)]
    vocabulary = Vocabulary([f'word{n}' for n in range(WORDS)])
    generator = build_model(recipe, Diseases(known, [], torch.randn(CLASSES, 768)), vocabulary)
    generator.extractor.amp = config.amp
    return Checkpoint.of(recipe, generator)


def write_frames(folder: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    for number in range(count):
        coarse = Image.fromarray(rng.integers(256, size=(96, 96, 3), dtype=np.uint8))
        coarse.resize((FILE_SIDE, FILE_SIDE)).save(folder / f'{number}.jpg', quality=90)

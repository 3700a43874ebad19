"""A random model and random frames, so that nothing is downloaded."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import Config
from PIL import Image, ImageDraw

from mmfwsrg.engine.checkpoint import Checkpoint, plain
from mmfwsrg.engine.model_spec import ModelSpec, build_model
from mmfwsrg.models import Diseases
from mmfwsrg.models.backbones.frozen import FrozenEncoder
from mmfwsrg.models.backbones.hugging_face import plain_config
from mmfwsrg.models.writer import Familiarity
from mmfwsrg.structures import Case, Disease, Frame
from mmfwsrg.structures.tensors import CaseBatch, Targets
from mmfwsrg.teaching.closed_form import ClosedFormTeacher, FeatureCache, Settings
from mmfwsrg.text.vocabulary import Vocabulary

CLASSES, WORDS, TOKENS, FILE_SIDE, WIDTH = 34, 1000, 90, 768, 384
SPOT = (300, 300, 360, 360)


def random_checkpoint(config: Config, device: torch.device) -> Checkpoint:
    """FFA-IR's class count, on a square canvas of `preprocess.size`. If the config teaches in
    closed form, it has an encoder of the default one's size, which also checks each frame."""
    size = config.preprocess.size
    model = plain({'lesion_sides': [size / 14, size / 2], 'max_length': TOKENS, **config.model})
    spec = ModelSpec(model, [size, size], '', [], plain(config.search))
    known = [Disease(f'disease {n}') for n in range(CLASSES)]
    vocabulary = Vocabulary([f'word{n}' for n in range(WORDS)])
    generator = build_model(spec, Diseases(known, [], torch.randn(CLASSES, 768)), vocabulary)
    generator.to(device).eval().extractor.amp = config.amp
    if generator.decodes:  # Every report then runs to its full length.
        generator.report_head.get_parameter('out.bias').data[Vocabulary.EOS] = -1e4
    checkpoint = Checkpoint.of(spec, generator)
    if not config.closed_form:
        return checkpoint
    network = random_dinov2(max(Settings.layers))
    weights = {name: weight.half() for name, weight in network.state_dict().items()}
    given = list(Settings.layers), plain_config(network.config), [0.5] * 3, [0.25] * 3, weights
    features = FeatureCache(FrozenEncoder('random', *given))
    teacher = ClosedFormTeacher(generator, Settings(), features)
    familiarity = Familiarity(torch.zeros(WIDTH), torch.zeros(WIDTH, 1), bar=1e9)
    return replace(checkpoint, teacher=teacher, features=features, familiarity=familiarity)


def random_dinov2(blocks: int = 12) -> Any:
    from transformers import Dinov2Config, Dinov2Model

    sizes = dict(hidden_size=WIDTH, num_attention_heads=6, image_size=518, patch_size=14)
    return Dinov2Model(Dinov2Config(num_hidden_layers=blocks, **sizes)).eval()


def random_batch(count: int, side: int) -> CaseBatch:
    """Cases of two frames, with three boxes in each frame."""
    frames = torch.randint(256, (count, side, side, 3), dtype=torch.uint8).permute(0, 3, 1, 2)
    corners = torch.rand(count, 3, 2) * side / 2
    boxes = torch.cat([corners, corners + side * (0.1 + 0.4 * torch.rand(count, 3, 2))], -1)
    truth = Targets(boxes, torch.randint(CLASSES, (count, 3)), torch.ones(count, dtype=torch.bool))
    report = ' '.join(f'word{n}' for n in range(TOKENS - 2))
    case = Case('', (Frame('', Path(), side, side),) * 2, report)
    return CaseBatch([case] * (count // 2), frames, truth)


def write_frames(folder: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    folder.mkdir()
    for number in range(count):
        coarse = Image.fromarray(rng.integers(128, size=(96, 96, 3), dtype=np.uint8))
        ImageDraw.Draw(picture := coarse.resize((FILE_SIDE, FILE_SIDE))).ellipse(SPOT, 'white')
        picture.save(folder / f'{number}.jpg', quality=90)

"""Small stand-ins for the backbone and the text encoder, and models built from them."""

import json
import random
from pathlib import Path

import torch
from torch import nn

from mmfwsrg.datasets.loader import make_truth
from mmfwsrg.engine.checkpoint import plain
from mmfwsrg.engine.config import load_config
from mmfwsrg.engine.model_spec import ModelSpec, build_model
from mmfwsrg.models import Diseases
from mmfwsrg.models.hardware import seeded
from mmfwsrg.registry import MODELS
from mmfwsrg.structures import Case, Disease, Frame, TrueBox
from mmfwsrg.structures.tensors import CaseBatch
from mmfwsrg.text.vocabulary import Vocabulary

NAMES = ['leakage', 'cyst', 'hard exudate']
REPORTS = ['There is leakage in the left eye. No cyst.', 'A cyst is seen. Hard exudates are seen.']
UNHEARD = ['quokka spot', 'wombat ring']
STEPS = [
    dict(type='Imprint'),
    dict(type='FitNewRows', views=2, steps=30, augment=[dict(type='Reframe')]),
    dict(type='FineTune', steps=3),
    dict(type='Calibrate'),
]
"""The paper's way of teaching, cut short."""
HEAD = dict(width=32, layers=1, heads=2, hidden=64)
VARIANTS = [
    'fwsrg_r18',
    'pointing',
    *(f'ablation{n}' for n in (1, 2, 3, 4)),
    'r2gen',
    'grounded',
]


@MODELS.register_module()
class TinyBackbone(nn.Module):
    def __init__(self, out_indices=(0, 1), width=24):
        super().__init__()

        def block(source, stride):
            return [nn.Conv2d(source, width, 3, stride, 1), nn.GroupNorm(4, width), nn.ReLU()]

        self.fine = nn.Sequential(*block(3, 2), *block(width, 2), *block(width, 1))
        self.coarse = nn.Sequential(*block(width, 2), *block(width, 1))

    def forward(self, x):
        return [fine := self.fine(x), self.coarse(fine)]


def name_vector(name):
    """Names that share a word get similar vectors."""
    words = [random.Random(word) for word in name.split()]
    return [sum(word.gauss(0, 1) for word in words) for _ in range(16)]


def write_encoder(folder):
    """A small convolutional encoder with random weights, as a Hugging Face folder."""
    from transformers import ResNetConfig, ResNetModel

    config = ResNetConfig(
        embedding_size=24, hidden_sizes=[32, 40], depths=[1, 1], layer_type='basic'
    )
    with seeded(0):
        ResNetModel(config).save_pretrained(folder)
    pixels = {'image_mean': [0.4] * 3, 'image_std': [0.2] * 3}
    (folder / 'preprocessor_config.json').write_text(json.dumps(pixels))
    return str(folder)


def write_config(folder, data, base='fwsrg_plus_r18'):
    categories = json.loads((data / 'annotations.json').read_text())['categories']
    names = [category['name'] for category in categories] + UNHEARD
    (folder / 'names.json').write_text(json.dumps({name: name_vector(name) for name in names}))
    teaching = f'adaptation = {STEPS}'
    if base in ('fwsrg_plus_r18', 'pointing'):
        encoder = write_encoder(folder / 'encoder')
        teaching = f'closed_form = dict(encoder={encoder!r}, layers=(0, 1, 2))'
    (folder / 'tiny.py').write_text(f"""
_base_ = 'mmfwsrg::{base}.py'
data = dict(root={str(data)!r})
pretrained = None
text_encoder = {str(folder / 'names.json')!r}
amp = False
model = dict(
    extractor=dict(
        backbone=dict(_delete_=True, type='TinyBackbone'),
        neck=dict(out_channels=16, num_outs=2),
        rpn_head=dict(width=16, candidates=60, proposals=24, samples=64),
        roi_head=dict(width=48, bins=5),
        regions=dict(samples=24, unsampled=8, max_lesions=12),
    ),
    report_head={dict() if 'plus' in base else HEAD},
)
{teaching}
train_cfg = dict(max_epochs=1)
train_dataloader = dict(min_epoch_steps=2)
optim_wrapper = dict(optimizer=dict(lr=4e-3))
report_cfg = dict(steps_per_epoch=3, lr=1e-2)
""")
    (folder / 'steps.py').write_text(f"_base_ = 'tiny.py'\nadaptation = {STEPS}")
    decoder = dict(
        case_encoder=dict(type='LesionTokenEncoder'),
        report_head=dict(type='PointingReportHead', **HEAD),
    )
    for name in ('tiny', 'steps'):
        (folder / f'{name}_decoder.py').write_text(f"_base_ = '{name}.py'\nmodel = {decoder}")
    return folder / 'tiny.py'


def make_model(name, seed=0, **options):
    """An untrained model of a shipped config, at the CPU's sizes."""
    config = load_config(
        name, None if name.startswith(('fwsrg', 'pointing')) else 'fwsrg_r18', options
    )
    torch.manual_seed(seed)
    spec = ModelSpec(
        plain({'lesion_sides': [8, 32], 'max_length': 24, **config.model}), [64, 64], '', [], {}
    )
    vectors = torch.tensor([name_vector(name) for name in [*NAMES, UNHEARD[0]]])
    diseases = Diseases([Disease(name) for name in NAMES], [Disease(UNHEARD[0])], vectors)
    model = build_model(spec, diseases, Vocabulary.from_reports(REPORTS))
    model.extractor.amp = False
    return model.eval()


def make_cases(lengths=(2, 3), boxed=True, seed=0):
    """Coloured boxes on noise, in which case n shows what REPORTS[n % 2] says."""
    shown = [
        (TrueBox('leakage', (4, 8, 30, 28)),),
        (TrueBox('cyst', (30, 30, 50, 60)), TrueBox('hard exudate', (2, 40, 14, 52))),
    ]
    cases = [
        Case(
            f'case{n}',
            tuple(
                Frame(f'{n}/{i}', Path(), 64, 64, boxes=shown[n % 2] * boxed) for i in range(length)
            ),
            REPORTS[n % 2],
        )
        for n, length in enumerate(lengths)
    ]
    frames = [frame for case in cases for frame in case.frames]
    noise = torch.Generator().manual_seed(seed)
    pixels = torch.randint(256, (len(frames), 3, 64, 64), generator=noise, dtype=torch.uint8)
    for picture, frame in zip(pixels, frames):
        for box in frame.boxes:
            x1, y1, x2, y2 = box.bbox
            picture[NAMES.index(box.disease), y1:y2, x1:x2] = 255
    return CaseBatch(cases, pixels, make_truth(frames, NAMES, [(64, 64)] * len(frames)))

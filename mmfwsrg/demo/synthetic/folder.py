"""Draws whole cases and writes them as a dataset folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from mmfwsrg.errors import UserError
from mmfwsrg.files import write_json

from .diseases import GROUPS, PATTERNS, Pattern, deal_diseases
from .fundus import Fundus, draw_fundus, photograph
from .lesions import DrawnLesion, draw_lesions
from .wording import write_report

DESCRIPTION = 'Synthetic fluorescein angiograms with templated reports. They show no real patient.'
SMALLEST_SIZE = 48
UNANNOTATED_SHARE = 0.2
EYE_MOVEMENT = 0.016
FELLOW_EYE_EVERY = 20


@dataclass(frozen=True, slots=True)
class _Shot:
    picture: Image.Image
    boxes: dict[Pattern, list[int]]
    """COCO's x, y, width and height."""


def write_angiograms(root: Path, *, cases: int = 480, size: int = 128, seed: int = 0) -> None:
    """Write a dataset folder of `size` x `size` frames. The same arguments give the same files.

    Each case also records its `side` and the `place` of each lesion, for `score_places`.
    """
    if cases < 1 or size < SMALLEST_SIZE:
        raise UserError(
            f'Cannot draw {cases} cases of {size} px. '
            f'Ask for at least one case and {SMALLEST_SIZE} px.'
        )
    rng = np.random.default_rng(seed)
    coco: dict[str, Any] = {
        'info': {'description': DESCRIPTION, 'synthetic': True, 'seed': seed},
        'frames': 'time',
        'categories': [{'id': i, 'name': p.name} for i, p in enumerate(PATTERNS, 1)],
        'cases': [],
        'images': [],
        'annotations': [],
    }
    for patterns in deal_diseases(cases, rng):
        case = _next_eye(coco['cases'], rng)
        fundus = draw_fundus(case['side'], size, rng)
        lesions = draw_lesions(patterns, case['side'], fundus.disc_centre, size, rng)
        case['report'] = write_report(case['side'], lesions, rng)
        case['lesions'] = [{'disease': x.pattern.name, 'place': x.place} for x in lesions]
        coco['cases'].append(case)
        _add_frames(root, coco, case['id'], _shoot_series(fundus, lesions, rng), rng)
    write_json(root / 'classes.json', {g: [p.name for p in ps] for g, ps in GROUPS.items()})
    write_json(root / 'annotations.json', coco, indent=None)


def _next_eye(earlier: Sequence[dict[str, Any]], rng: np.random.Generator) -> dict[str, Any]:
    number = len(earlier) + 1
    if number % FELLOW_EYE_EVERY:
        patient, right = f'patient_{number:03}', rng.random() < 0.5
    else:
        patient, right = earlier[-1]['patient_id'], earlier[-1]['side'] == 'left'
    return {'id': f'case_{number:03}', 'patient_id': patient, 'side': 'right' if right else 'left'}


def _shoot_series(
    fundus: Fundus, lesions: Sequence[DrawnLesion], rng: np.random.Generator
) -> list[_Shot]:
    reach = round(EYE_MOVEMENT * len(fundus.choroid))
    shots = []
    for phase in np.linspace(rng.uniform(0, 0.2), rng.uniform(0.8, 1), rng.integers(2, 5)).tolist():
        scene, boxes = fundus.at(phase), {}
        dx, dy = rng.integers(-reach, reach + 1, 2).tolist()
        for lesion in lesions:
            scene, mask = lesion.paint(scene, phase)
            [(ys, xs)] = ndimage.find_objects(mask.view(np.uint8))
            width, height = xs.stop - xs.start, ys.stop - ys.start
            boxes[lesion.pattern] = [xs.start + dx, ys.start + dy, width, height]
        shots.append(_Shot(photograph(scene, (dx, dy), rng), boxes))
    return shots


def _add_frames(
    root: Path, coco: dict[str, Any], case_id: str, shots: Sequence[_Shot], rng: np.random.Generator
) -> None:
    (root / 'images' / case_id).mkdir(parents=True, exist_ok=True)
    annotated = rng.random(len(shots)) > UNANNOTATED_SHARE
    annotated[rng.integers(len(shots))] = True
    for index, shot in enumerate(shots):
        image = {
            'id': len(coco['images']) + 1,
            'file_name': f'{case_id}/{index + 1}.jpg',
            'width': shot.picture.width,
            'height': shot.picture.height,
            'case_id': case_id,
            'frame_index': index,
            'annotated': bool(annotated[index]),
        }
        shot.picture.save(root / 'images' / str(image['file_name']), quality=92)
        coco['images'].append(image)
        if annotated[index]:
            _add_boxes(coco['annotations'], len(coco['images']), shot)


def _add_boxes(annotations: list[dict[str, Any]], image_id: int, shot: _Shot) -> None:
    for pattern, box in shot.boxes.items():
        annotations.append(
            {
                'id': len(annotations) + 1,
                'image_id': image_id,
                'category_id': PATTERNS.index(pattern) + 1,
                'bbox': box,
                'area': box[2] * box[3],
                'iscrowd': 0,
            }
        )

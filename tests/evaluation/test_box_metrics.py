from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmfwsrg.evaluation.scorer import Labels, Predicted, boxes
from mmfwsrg.structures import Case, CaseReport, Frame, Lesion, TrueBox

NAMES = ['cyst', 'scar', 'nevus']


def random_case(random, id_):
    def box():
        x, y, width, height = *random.integers(0, 8, 2), *random.integers(8, 14, 2)
        return float(x), float(y), float(x + width), float(y + height)

    frames, lesions = [], []
    for name in (f'{id_}/1', f'{id_}/2'):
        truth = [TrueBox(random.choice(NAMES[:2]), box()) for _ in range(random.integers(1, 5))]
        truth += [TrueBox('cyst', box(), ignore=True)] * (random.random() < 0.3)
        annotated = name.endswith('1') or random.random() < 0.7
        frames.append(Frame(name, Path(name), 32, 32, annotated=annotated, boxes=tuple(truth)))
        for _ in range(random.integers(0, 12)):
            lesions.append(Lesion(len(lesions), name, box(), random.choice(NAMES), random.random()))
    return Case(id_, tuple(frames)), CaseReport(id_, (), tuple(lesions), threshold=0.5)


def coco_precision(pairs, use_classes):
    def record(image, disease, bbox, **rest):
        x1, y1, x2, y2 = bbox
        place = {'image_id': image, 'bbox': [x1, y1, x2 - x1, y2 - y1], 'area': 1}
        return {'category_id': NAMES.index(disease), **place, **rest}

    frames = [(frame, report) for case, report in pairs for frame in case.frames if frame.annotated]
    truth, found = [], []
    for image, (frame, report) in enumerate(frames):
        for box in frame.boxes:
            names = NAMES if box.ignore else [box.disease]
            truth += [record(image, name, box.bbox, iscrowd=box.ignore) for name in names]
        lesions = [x for x in report.lesions if x.frame == frame.name]
        found += [record(image, x.disease, x.bbox, score=x.score) for x in lesions]
    sides = COCO(), COCO()
    for side, records in zip(sides, (truth, found)):
        if not use_classes:
            records = [{**x, 'category_id': 0} for x in records]
        side.dataset = {
            'images': [{'id': image} for image in range(len(frames))],
            'categories': [{'id': label} for label in range(len(NAMES))],
            'annotations': [{'id': id_, **x} for id_, x in enumerate(records, 1)],
        }
        side.createIndex()
    evaluation = COCOeval(*sides, 'bbox')
    evaluation.evaluate()
    evaluation.accumulate()
    return np.ma.masked_less(evaluation.eval['precision'][..., 0, -1], 0)


@given(st.integers(0, 10_000))
def test_ap_equals_cocoeval_also_when_resampled(seed):
    random = np.random.default_rng(seed)
    pairs = [random_case(random, str(index)) for index in range(4)]
    weights = np.array([[1, 1, 1, 1], random.multinomial(4, [0.25] * 4)])
    scores = boxes(Predicted(*zip(*pairs)), Labels(NAMES), weights.astype(float))
    for row, counts in enumerate(weights):
        chosen = [pair for pair, count in zip(pairs, counts) for _ in range(count)]
        precision = coco_precision(chosen, use_classes=True)
        assert scores['bbox_mAP'][row] == pytest.approx(precision.mean())
        assert scores['bbox_mAP_50'][row] == pytest.approx(precision[0].mean())
        assert scores['lesion_AP_50'][row] == pytest.approx(coco_precision(chosen, False)[0].mean())


@pytest.mark.parametrize(
    ('found', 'threshold', 'ap'), [(200, 0.5, 1), (0, 0.5, 0), (0, None, None)]
)
def test_a_crowded_frame_scores_one_zero_or_null(found, threshold, ap):
    truth = tuple(TrueBox('cyst', (5.0 * i, 0.0, 5.0 * i + 4, 4.0)) for i in range(200))
    lesions = tuple(Lesion(i, 'f', box.bbox, 'cyst', 0.9) for i, box in enumerate(truth[:found]))
    case = Case('c', (Frame('f', Path('f'), 1000, 10, boxes=truth),))
    predicted = Predicted([case], [CaseReport('c', (), lesions, threshold)])
    scores = boxes(predicted, Labels(NAMES), np.ones((1, 1)))
    np.testing.assert_allclose(list(scores.values()), np.nan if ap is None else ap)

"""The first promise, with the default encoder: a taught disease is found in other patients."""

from dataclasses import replace

import numpy as np
import pytest
from running import renamed, verb
from tiny import UNHEARD

from mmfwsrg.apis import ReportInferencer
from mmfwsrg.datasets.dataset import CaseDataset
from mmfwsrg.datasets.loader import one_case_each
from mmfwsrg.demo.synthetic import write_angiograms
from mmfwsrg.engine.checkpoint import load_checkpoint
from mmfwsrg.engine.inference.prediction import PredictionTask, run_tasks
from mmfwsrg.engine.inference.reporting import Reporter
from mmfwsrg.io.folder import load_dataset
from mmfwsrg.structures import Disease
from mmfwsrg.structures.boxes import iou
from mmfwsrg.teaching import ClosedFormTeacher, Support
from mmfwsrg.teaching.assessment import true_boxes
from mmfwsrg.teaching.closed_form import FeatureCache, Settings
from mmfwsrg.teaching.support import drawn_supports

NEW = 'annular leakage'


@pytest.fixture(scope='module')
def encoder(default_features):
    return default_features.encoder


@pytest.fixture(scope='module')
def data(angiograms):
    return CaseDataset(angiograms)


@pytest.fixture(scope='module')
def base(encoder, trained, data):
    network = load_checkpoint(trained / 'model.pth').model
    return ClosedFormTeacher(network, Settings(), FeatureCache(encoder)).measured(
        data.protocol().train
    )


@pytest.fixture(scope='module')
def strangers(tmp_path_factory):
    """Patients who are in neither the training data nor the support."""
    write_angiograms(root := tmp_path_factory.mktemp('strangers'), cases=70, size=64, seed=1)
    return load_dataset(root).cases


def counted(teacher, cases, trained):
    cache = load_checkpoint(trained / 'model.pth').spec.frame_cache()
    [answers] = run_tasks([PredictionTask(teacher, cases)], cache, Reporter())
    return [{(x.frame, x.bbox, x.disease, x.score) for x in r.counted} for r in answers.on(cases)]


def test_it_is_found_in_other_patients_and_their_other_findings_stay(
    base, data, strangers, trained
):
    supports = [s for s in drawn_supports(data.dataset, data.protocol().draws[0]) if s.name == NEW]
    taught = base.add(supports)
    assert not taught.assessments[NEW].confused_with
    before, after = (counted(teacher, strangers, trained) for teacher in (base, taught))
    found, false, changed = [], [], []
    for case, old, new in zip(strangers, before, after):
        truth = {frame.name: true_boxes(frame, NEW) for frame in case.frames}
        said = [(frame, box) for frame, box, name, _ in new if name == NEW]
        assert {x for x in new if x[2] != NEW} <= old
        if NEW in case.diseases:
            found.append(any((iou([box], truth[frame]) >= 0.5).any() for frame, box in said))
        else:
            false.append(bool(said))
            changed.append(old != new)
    assert len(found) >= 4 and np.mean(found) >= 0.8
    assert np.mean(false) <= 0.1 and changed == false


def test_a_look_alike_of_a_seen_disease_is_named_and_takes_little_from_it(base, strangers, trained):
    seen = 'focal blockage'
    having = [case for case in strangers if seen in case.diseases]
    frames = [[f for f in case.frames if seen in f.diseases][-1] for case in having[:5]]
    frames = [
        replace(f, boxes=tuple(replace(b, disease='twin') for b in f.boxes if b.disease == seen))
        for f in frames
    ]
    taught = base.add([Support(Disease('twin'), tuple(one_case_each(frames)))])
    assert seen in taught.assessments['twin'].confused_with
    before, after = (
        sum(any(x[2] == seen for x in own) for own in counted(teacher, having[5:], trained))
        for teacher in (base, taught)
    )
    assert after >= 0.8 * before > 0


def test_teaching_from_nothing(encoder, support, strangers, tmp_path):
    verb('teach', support, '--out', tmp_path / 'new.pth')
    inferencer = ReportInferencer(tmp_path / 'new.pth')
    [name] = inferencer.diseases
    having = [case for case in strangers if NEW in case.diseases]
    normal = [case for case in strangers if not case.diseases]
    results = inferencer([case.frames[0].path.parent for case in having + normal])
    texts = [result['report'] for result in results]
    assert sum(
        x.startswith(f'There is evidence of {name}') for x in texts[: len(having)]
    ) >= 0.8 * len(having)
    assert all(text.startswith('No lesion was detected') for text in texts[len(having) :])
    inferencer.forget(name)
    assert inferencer(having[0].frames[0].path)[0]['lesions'] == []


def test_the_same_boxes_under_a_second_name_are_a_named_confusion(encoder, support, tmp_path):
    inferencer = ReportInferencer()
    inferencer.teach([support, renamed(support, tmp_path / 's', 'twin')])
    assert inferencer.assessments['twin'].confused_with == [UNHEARD[0]]


def test_a_single_example_is_enough_for_a_plain_disease(base, data, strangers, trained):
    frame = max(data.protocol().draws[0].support[NEW], key=lambda frame: frame.name[-5:])
    taught = base.add([Support(Disease(NEW), tuple(one_case_each([frame])))])
    said = [any(x[2] == NEW for x in own) for own in counted(taught, strangers, trained)]
    having = np.array([NEW in case.diseases for case in strangers])
    assert np.mean(said, where=having) >= 0.5 and np.mean(said, where=~having) <= 0.15

from dataclasses import replace

import pytest
import torch
from torch.nn.functional import normalize

from mmfwsrg.datasets.dataset import CaseDataset
from mmfwsrg.datasets.loader import one_case_each
from mmfwsrg.engine.checkpoint import load_checkpoint
from mmfwsrg.engine.inference.prediction import PredictionTask, run_tasks
from mmfwsrg.engine.inference.reporting import Reporter
from mmfwsrg.models.detector.statistics import RegionStatistics
from mmfwsrg.structures import Disease, TrueBox
from mmfwsrg.teaching import Support

FIT = [dict(type='Imprint'), dict(type='FitNewRows', views=1)]
FIRST, SECOND = 'annular leakage', 'linear hemorrhage'


@pytest.fixture(scope='module')
def data(angiograms):
    return CaseDataset(angiograms)


@pytest.fixture(scope='module')
def protocol(data):
    return data.protocol()


@pytest.fixture
def base(imprinting):
    return load_checkpoint(imprinting).teacher


def teach(teacher, steps, name, frames, cases=()):
    support = Support(Disease(name), tuple(one_case_each(frames)))
    return replace(teacher, steps=steps).add([support], cases)


def reports(teacher, cases):
    [answers] = run_tasks([PredictionTask(teacher, cases)], teacher.cache, Reporter())
    return answers.on(cases)


def share_asserting(teacher, name, cases):
    said = [any(x.disease == name for x in r.counted) for r in reports(teacher, cases)]
    return sum(said) / len(cases)


@pytest.mark.parametrize('with_data', [False, True])
def test_a_disease_that_looks_like_any_background_is_not_asserted_everywhere(
    with_data, base, data, protocol
):
    base.model.extractor.threshold.fill_(0.05)
    frames = [next(f for f in case.frames if f.annotated) for case in protocol.train[:5]]
    frames = [replace(f, boxes=(*f.boxes, TrueBox(FIRST, (20, 20, 36, 36)))) for f in frames]
    cases = protocol.train if with_data else ()
    others = [case for case in data.dataset.cases if case not in protocol.train[:5]]
    plain = teach(base, FIT, FIRST, frames, cases)
    calibrated = teach(base, [*FIT, dict(type='Calibrate')], FIRST, frames, cases)
    assert share_asserting(plain, FIRST, others) > 0.8
    assert share_asserting(calibrated, FIRST, others) < 0.3
    assert not calibrated.model.extractor.bbox_head.log_priors[:-1].any()


def test_calibrating_never_raises_a_score(base, protocol):
    base.model.extractor.threshold.fill_(0.99)
    steps = [*FIT, dict(type='Calibrate')]
    taught = teach(base, steps, FIRST, protocol.draws[0].support[FIRST], protocol.train)
    assert not taught.model.extractor.bbox_head.log_priors.any()


def test_fine_tuning_keeps_a_disease_that_was_taught_earlier(base, protocol):
    support = protocol.draws[0].support
    own = one_case_each(support[FIRST])
    one = teach(base, FIT, FIRST, support[FIRST])
    steps = [*FIT, dict(type='FineTune', steps=60, lr=2e-3)]
    two = teach(one, steps, SECOND, support[SECOND], protocol.train)
    assert share_asserting(one, FIRST, own) > 0.5
    assert share_asserting(two, FIRST, own) > 0.5  # It is 0 if the row is not fitted again.


def test_a_mean_without_regions_follows_a_linear_drift():
    torch.manual_seed(0)
    statistics, drift = RegionStatistics(4, 2), torch.eye(4) + 0.3 * torch.randn(4, 4)
    statistics.means.copy_(means := normalize(torch.randn(3, 4)))
    before, labels = normalize(torch.randn(50, 4)), torch.tensor([0, 2]).repeat(25)
    statistics.follow(range(1, 2), labels, before, before @ drift)
    assert torch.allclose(statistics.means[1], means[1] @ drift, atol=1e-3)
    assert torch.equal(statistics.means[::2], means[::2])


def test_a_low_prior_drops_no_lesion(base, protocol):
    def lesions():
        found = [x for report in reports(base, protocol.val) for x in report.lesions]
        return {(x.frame, x.bbox, x.disease) for x in found}

    base.model.extractor.regions.max_lesions = 1000
    before, head = lesions(), base.model.extractor.bbox_head
    head.log_priors[:4] = torch.tensor(1 / 16).log()
    lowered = base.model.diseases.names[:4]
    kept = [{x for x in found if x[2] in lowered} for found in (before, lesions())]
    assert kept[0] == kept[1] != set()


def test_a_silenced_disease_gives_a_seen_one_its_score_back(base):
    head = base.model.extractor.bbox_head
    predicted = torch.zeros(len(head.log_priors) + 1)
    predicted[[0, 1, -1]] = torch.tensor([0.108, 0.891, 0.001])
    head.log_priors[1] = -10
    seen, silenced = head.calibrated(predicted.log())[:2]
    assert seen == pytest.approx(0.108 / 0.109, abs=1e-3) and silenced < 1e-3


def test_forgetting_gives_back_the_earlier_reports(base, protocol):
    support, cases = protocol.draws[0].support, protocol.draws[0].mix
    one = teach(base, FIT, FIRST, support[FIRST])
    two = teach(one, FIT, SECOND, support[SECOND])
    assert reports(two, cases) != reports(one, cases) == reports(two.remove([SECOND]), cases)
    assert reports(two.remove([FIRST, SECOND]), cases) == reports(base, cases)
    assert two.remove([FIRST]).model.diseases.names[-2:] == [base.model.diseases.names[-1], SECOND]


def test_teaching_a_name_again_replaces_its_row(base, protocol):
    support, cases = protocol.draws[0].support, protocol.draws[0].mix
    again = teach(
        teach(base, FIT, FIRST, support[SECOND][:1] + support[FIRST][:1]),
        FIT,
        FIRST,
        support[FIRST],
    )
    assert reports(again, cases) == reports(teach(base, FIT, FIRST, support[FIRST]), cases)


def test_a_runner_up_keeps_its_true_score_and_does_not_count(base, protocol):
    base.model.extractor.threshold.fill_(0.03)
    lesions = [x for report in reports(base, protocol.val) for x in report.lesions]
    assert any(x.score > 0.03 and not x.counted for x in lesions)
    assert all(x.score >= 0.03 for x in lesions if x.counted)

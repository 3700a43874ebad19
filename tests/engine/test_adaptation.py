from dataclasses import replace

import pytest
import torch
from torch.nn.functional import normalize

from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.datasets.loader import one_case_each
from mmfwsrg.engine.adaptation import adapt
from mmfwsrg.engine.checkpoint import load_checkpoint
from mmfwsrg.engine.config import Data
from mmfwsrg.engine.prediction import Job, run_jobs
from mmfwsrg.models.detector.statistics import RegionStatistics
from mmfwsrg.structures import TrueBox

FIT = [dict(type='Imprint'), dict(type='FitNewRows', views=1)]
FIRST, SECOND = 'annular leakage', 'linear hemorrhage'


@pytest.fixture(scope='module')
def data(angiograms):
    return Data(angiograms)


@pytest.fixture(scope='module')
def protocol(data):
    return data.protocol()


@pytest.fixture
def base(trained):
    return load_checkpoint(trained / 'model.pth')


def teach(checkpoint, steps, data, name, frames, cases=()):
    checkpoint = replace(checkpoint, recipe=replace(checkpoint.recipe, adaptation=steps))
    diseases = [disease for disease in data.dataset.diseases if disease.name == name]
    return adapt(checkpoint, diseases, frames, FrameCache(checkpoint.recipe.canvas), cases)


def share_asserting(checkpoint, name, cases):
    [answers] = run_jobs([Job(checkpoint.model, cases)], FrameCache(checkpoint.recipe.canvas), {})
    return sum(any(x.disease == name for x in r.counted) for r in answers.on(cases)) / len(cases)


@pytest.mark.parametrize('with_data', [False, True])
def test_a_disease_that_looks_like_any_background_is_not_asserted_everywhere(
    with_data, base, data, protocol
):
    base.model.extractor.threshold.fill_(0.05)
    frames = [next(f for f in case.frames if f.annotated) for case in protocol.train[:5]]
    frames = [replace(f, boxes=(*f.boxes, TrueBox(FIRST, (20, 20, 36, 36)))) for f in frames]
    cases = protocol.train if with_data else ()
    others = [case for case in data.dataset.cases if case not in protocol.train[:5]]
    plain = teach(base, FIT, data, FIRST, frames, cases)
    calibrated = teach(base, [*FIT, dict(type='Calibrate')], data, FIRST, frames, cases)
    assert share_asserting(plain, FIRST, others) > 0.8
    assert share_asserting(calibrated, FIRST, others) < 0.3
    assert not calibrated.model.extractor.bbox_head.log_priors[:-1].any()


def test_calibrating_never_raises_a_score(base, data, protocol):
    base.model.extractor.threshold.fill_(0.99)
    steps = [*FIT, dict(type='Calibrate')]
    taught = teach(base, steps, data, FIRST, protocol.draws[0].support[FIRST], protocol.train)
    assert not taught.model.extractor.bbox_head.log_priors.any()


def test_fine_tuning_keeps_a_disease_that_was_taught_earlier(base, data, protocol):
    support = protocol.draws[0].support
    own = one_case_each(support[FIRST])
    one = teach(base, FIT, data, FIRST, support[FIRST])
    steps = [*FIT, dict(type='FineTune', steps=60, lr=2e-3)]
    two = teach(one, steps, data, SECOND, support[SECOND], protocol.train)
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
        [answers] = run_jobs([Job(base.model, protocol.val)], FrameCache(base.recipe.canvas), {})
        found = [x for report in answers.on(protocol.val) for x in report.lesions]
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

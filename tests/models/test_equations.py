"""Each equation of the paper against a value worked by hand."""

import math

import pytest
import torch
from tiny import make_cases, make_model

from mmfwsrg.models import Diseases
from mmfwsrg.models.case_encoders.pooling import MeanLesionEncoder
from mmfwsrg.models.detector.bbox_head import ImprintedBBoxHead
from mmfwsrg.models.losses import SemanticKLLoss
from mmfwsrg.structures import Disease
from mmfwsrg.structures.tensors import IGNORED, Evidence
from mmfwsrg.teaching.imprinting.imprint import imprint

# Once centred, the two names are (1, 0) and (-1, 0).
DISEASES = Diseases([Disease('a'), Disease('b')], [], torch.tensor([[5.0, 7], [1, 7]]))


@pytest.fixture
def head():
    """With the scale ln 2, a cosine of 1, 0 or -1 has the odds 2, 1 or 1/2."""
    head = ImprintedBBoxHead(
        width=2,
        classes=2,
        name_width=2,
        scale=math.log(2),
        bbox_coder=dict(type='mmdet.DeltaXYWHBBoxCoder'),
        loss_cls=dict(type='mmdet.CrossEntropyLoss'),
        loss_bbox=dict(type='mmdet.SmoothL1Loss'),
        loss_kl=dict(type='SemanticKLLoss', temperature=2 / math.log(3)),
    )
    head.visual.rows.data = torch.tensor([[3.0, 0], [0, 2]])
    head.visual.background.data = torch.tensor([[0.0, -1]])
    head.semantic.background.data = torch.tensor([[0.0, 1]])
    head.project.weight.data = torch.eye(2)
    head.regress.weight.data.zero_()
    return head


def test_eq_1_averages_the_visual_and_semantic_prediction(head):
    predicted = head.log_probabilities(torch.tensor([[9.0, 0]]), DISEASES).exp()
    expected = [(2 / 4 + 4 / 7) / 2, (1 / 4 + 1 / 7) / 2, (1 / 4 + 2 / 7) / 2]
    assert predicted[0].tolist() == pytest.approx(expected)


def test_a_setting_takes_the_softmax_over_its_own_labels(head):
    predicted = head.log_probabilities(torch.tensor([[9.0, 0]]), DISEASES, DISEASES.mask(['b']))
    assert predicted.exp()[0].tolist() == pytest.approx(
        [0, (1 / 2 + 1 / 3) / 2, (1 / 2 + 2 / 3) / 2]
    )


def test_eq_2_is_a_softmax_of_centred_cosines():
    labels = SemanticKLLoss(temperature=2 / math.log(3)).soft_labels(DISEASES.vectors())
    assert labels.flatten().tolist() == pytest.approx([3 / 4, 1 / 4, 1 / 4, 3 / 4])


def test_eq_4_region_terms_share_the_number_of_regions(head):
    features, labels = torch.tensor([[9.0, 0]] * 3), torch.tensor([0, 2, IGNORED])
    targets = torch.tensor([[0.5, 3, 0, 0]] * 3)
    sums = head.loss(features, labels, torch.zeros(3, 4), targets, DISEASES)
    assert {name: (total / count).item() for name, (total, count) in sums.items()} == pytest.approx(
        {
            'loss_cls': -(math.log(15 / 28) + math.log(15 / 56)) / 2,
            'loss_bbox': (0.5 * 0.5**2 + 3 - 0.5) / 2,
            'loss_kl': (0.75 * math.log(0.75 / 0.8) + 0.25 * math.log(0.25 / 0.2)) / 2,
        },
        abs=1e-6,
    )


def test_eq_4_has_every_term():
    assert set(make_model('fwsrg_r18').train().loss(make_cases())) == {
        *('loss_rpn_cls', 'loss_rpn_bbox', 'loss_cls', 'loss_bbox', 'loss_kl', 'loss_report')
    }


def test_eq_3_covers_every_token_and_no_padding():
    logits = torch.zeros(1, 3, 6)
    logits[0, 1, 5] = math.log(5)
    loss = make_model('fwsrg_r18').report_head.text_loss(logits, torch.tensor([[4, 5, 0]]))
    assert loss['loss_report'].item() == pytest.approx((math.log(6) + math.log(2)) / 2)


def test_the_case_feature_is_the_confidence_weighted_mean():
    evidence = Evidence(
        **dict.fromkeys(('patches', 'phase_shares', 'boxes', 'frames', 'phases', 'true_labels')),
        labels=torch.tensor([[0, 1, 1]] * 2),
        scores=torch.tensor([[0.8, 0.4, 0.1]] * 2),
        features=torch.tensor([[[1.0, 0], [0, 1], [1, 0]]] * 2),
        counted=torch.tensor([[True, True, False], [False] * 3]),
    )
    mean = MeanLesionEncoder(4, 2, 2).mean_feature(evidence, DISEASES.vectors())
    assert mean.flatten().tolist() == pytest.approx([0.4, 0.2, (0.8 - 0.4) / 2, 0] + [0] * 4)


def test_imprinting_averages_unit_features():
    features = torch.tensor([[10.0, 0], [0, 2]])
    assert imprint(features).tolist() == pytest.approx([0.5**0.5] * 2)
    assert imprint(features, torch.tensor([0.5, 0])).tolist() == pytest.approx([0, 1])

"""Backbones, weights and losses from timm, Hugging Face and OpenMMLab."""

import pytest
import timm
import torch
import torchvision
import transformers
from mmengine.logging import HistoryBuffer
from tiny import make_cases, make_model, write_encoder

from mmfwsrg.engine.training.pretrained import load_pretrained, with_backbone_settings
from mmfwsrg.errors import UserError
from mmfwsrg.models import Extractor
from mmfwsrg.models.losses import box_loss, class_loss
from mmfwsrg.registry import TASK_UTILS, build

PIXELS = torch.rand(2, 3, 64, 96, generator=torch.Generator().manual_seed(0))
STRIDES = [4, 8, 16, 32]


def resnet18():
    return Extractor(dict(type='FoldedResNet', depth=18)).eval()


@pytest.mark.parametrize(
    'name', ['test_resnet', 'test_efficientnet', 'test_vit', 'swin_tiny_patch4_window7_224']
)
def test_a_timm_model_gives_a_pyramid_at_any_size(name):
    extractor = Extractor(dict(type='TimmBackbone', model_name=name)).train()
    sizes = [tuple(level.shape[2:]) for level in extractor.backbone(PIXELS)]
    assert sizes == [(64 // s, 96 // s) for s in STRIDES[-len(sizes) :]] and len(sizes) >= 3
    mean = torch.tensor(timm.get_pretrained_cfg(name).mean)
    torch.testing.assert_close(extractor.pixel_mean.flatten(), 255 * mean)


def test_timm_weights_load_or_are_refused(tmp_path):
    torch.save((source := timm.create_model('resnet10t').eval()).state_dict(), tmp_path / 'w.pth')
    extractor = Extractor(dict(type='TimmBackbone', model_name='resnet10t')).eval()
    load_pretrained(extractor, str(tmp_path / 'w.pth'))
    torch.testing.assert_close(extractor.backbone(PIXELS)[-1], source.forward_features(PIXELS))
    with pytest.raises(UserError, match='do not fit resnet14t'):
        load_pretrained(
            Extractor(dict(type='TimmBackbone', model_name='resnet14t')), str(tmp_path / 'w.pth')
        )
    with pytest.raises(UserError, match='timm has no model'):
        Extractor(dict(type='TimmBackbone', model_name='hf-hub:someone/else'))


@pytest.mark.parametrize('kind', ['resnet', 'dinov2'])
def test_a_hugging_face_model_brings_its_weights_and_normalisation(kind, tmp_path):
    folder = write_encoder(tmp_path)
    if kind == 'dinov2':
        config = transformers.Dinov2Config(
            hidden_size=16, num_hidden_layers=3, num_attention_heads=2
        )
        transformers.Dinov2Model(config).save_pretrained(folder)
    given = {'extractor': {'backbone': dict(type='HuggingFaceBackbone', layers=(1, 2))}}
    extractor = Extractor(with_backbone_settings(given, folder)['extractor']['backbone']).eval()
    load_pretrained(extractor, folder)
    assert extractor.strides == ([4, 8] if kind == 'resnet' else [16, 32])
    assert extractor.pixel_mean.flatten().tolist() == [102] * 3
    ours, theirs = extractor.backbone.network, transformers.AutoModel.from_pretrained(folder)
    assert torch.equal(next(ours.parameters()), next(theirs.parameters()))


def test_openmmlab_weights_load_without_running_what_lies_beside_them(tmp_path):
    source = torchvision.models.resnet18()
    weights = {f'backbone.{name}': value for name, value in source.state_dict().items()}
    extras = {'meta': {'epoch': 12}, 'message_hub': {'loss': HistoryBuffer([1.0], [1])}}
    torch.save({'state_dict': weights | {'neck.x': torch.ones(1)}, **extras}, tmp_path / 'w.pth')
    load_pretrained(extractor := resnet18(), str(tmp_path / 'w.pth'))
    assert torch.equal(extractor.backbone.layer4[1].conv2.weight, source.layer4[1].conv2.weight)


@pytest.mark.parametrize('name', ['resnet34', 'seresnet18'])
def test_weights_with_more_blocks_are_refused(name, tmp_path):
    torch.save(timm.create_model(name).state_dict(), tmp_path / 'w.pth')
    with pytest.raises(UserError, match='left over'):
        load_pretrained(resnet18(), str(tmp_path / 'w.pth'))


def test_rescaling_changes_the_filters_and_no_output(tmp_path):
    source = torchvision.models.resnet18()
    source(PIXELS)  # Its BatchNorm gets statistics of its own.
    torch.save(source.state_dict(), tmp_path / 'w.pth')
    plain, scaled = resnet18(), resnet18()
    load_pretrained(plain, str(tmp_path / 'w.pth'))
    load_pretrained(scaled, str(tmp_path / 'w.pth'), 8)
    assert 5 < scaled.backbone.layer3[1].conv1.weight.flatten(1).norm(dim=1).median() < 12
    assert torch.equal(plain.backbone(PIXELS)[-1], scaled.backbone(PIXELS)[-1])


def test_an_iou_loss_is_given_boxes():
    coder = build(dict(type='mmdet.DeltaXYWHBBoxCoder'), TASK_UTILS)
    boxes, true = torch.tensor([[0, 0, 10, 10.0], [0, 0, 0, 0]]), torch.tensor([[0, 0, 10, 20.0]])
    targets = torch.cat([coder.encode(boxes[:1], true), torch.zeros(1, 4)])
    loss, positive = build(dict(type='mmdet.GIoULoss')), torch.tensor([[True], [False]])
    assert float(
        box_loss(loss, coder, boxes, torch.zeros(2, 4), targets, positive)
    ) == pytest.approx(0.5)


def test_focal_loss_works_on_the_classes_probabilities():
    loss = build(dict(type='mmdet.FocalLoss', gamma=2, alpha=0.5))
    predicted, labels = torch.tensor([[0.9, 0.1]] * 2).log(), torch.tensor([0, -2])
    expected = -0.5 * 0.1**2 * torch.tensor(0.9).log()
    torch.testing.assert_close(class_loss(loss, predicted, labels, labels >= 0), expected)


@pytest.mark.parametrize('boxed', [True, False])
@pytest.mark.parametrize('name', ['IoULoss', 'GIoULoss', 'DIoULoss', 'CIoULoss', 'EIoULoss'])
def test_every_iou_loss_has_finite_gradients(name, boxed):
    own = dict(_delete_=True, type=f'mmdet.{name}')
    model = make_model(
        'fwsrg_r18', **{f'model.extractor.{x}.loss_bbox': own for x in ('rpn_head', 'bbox_head')}
    )
    sum(model.train().loss(make_cases((1, 1), boxed)).values()).backward()
    assert all(x.grad.isfinite().all() for x in model.parameters() if x.grad is not None)

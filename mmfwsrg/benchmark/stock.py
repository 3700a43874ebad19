"""Stock MMDetection's Faster R-CNN as a twin of a `LesionDetector`: same layers, same weights."""

from collections.abc import Mapping
from typing import Any

import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine import ConfigDict, DefaultScope
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmfwsrg.errors import UserError
from mmfwsrg.models.backbones.resnet import FROZEN_NORM
from mmfwsrg.models.detector import LesionDetector
from mmfwsrg.models.detector.roi_heads import Res5RoIHead
from mmfwsrg.structures.tensors import Targets


def stock_detector(ours: LesionDetector, config: Mapping[str, Any]) -> nn.Module:
    """`config` is `model.extractor`. The twin has no semantic branch, and samples its anchors."""
    if config['backbone']['type'] != 'FoldedResNet':
        raise UserError('benchmark needs a FoldedResNet backbone to build the stock twin from.')
    ours_rpn, net, rpn = ours.rpn_head, ours.backbone, config['rpn_head']
    shape = ('depth', 'num_stages', 'strides', 'dilations', 'out_indices', 'frozen_stages')
    settings = dict(
        type='FasterRCNN',
        backbone=dict(type='ResNet', norm_cfg=FROZEN_NORM, **{k: getattr(net, k) for k in shape}),
        neck=ours.neck and dict(config['neck'], in_channels=ours.neck.in_channels),
        rpn_head=dict(
            type='RPNHead',
            in_channels=ours_rpn.conv.in_channels,
            feat_channels=ours_rpn.conv.out_channels,
            anchor_generator=dict(rpn['anchor_generator'], **ours_rpn.anchor_options),
            **{key: rpn[key] for key in ('bbox_coder', 'loss_bbox')},
        ),
        roi_head=roi_head(ours, config['bbox_head']),
        **rules(ours),
    )
    with DefaultScope.overwrite_default_scope('mmdet'):
        stock = MODELS.build(ConfigDict(settings))
    stock.load_state_dict(weights(ours))
    return stock.to(ours.device)


def roi_head(ours: LesionDetector, bbox_head: Mapping[str, Any]) -> dict[str, Any]:
    head, channels = ours.roi_head, ours.rpn_head.conv.in_channels
    layer = dict(output_size=head.bins, sampling_ratio=head.samples, use_torchvision=True)
    extractor = dict(
        type='SingleRoIExtractor',
        roi_layer=dict(type='RoIAlign', **layer),
        out_channels=channels,
        featmap_strides=ours.rpn_head.anchor_options['strides'],
        finest_scale=getattr(head, 'finest_scale', 56),
    )
    scale = ours.bbox_head.visual.log_scale.exp().item()
    branches = dict(
        num_classes=len(ours.bbox_head.visual.rows),
        reg_class_agnostic=True,
        cls_predictor_cfg=dict(type='NormedLinear', tempearture=scale, bias=False),
        **{key: bbox_head[key] for key in ('bbox_coder', 'loss_cls', 'loss_bbox')},
    )
    if isinstance(head, Res5RoIHead):
        shared = dict(type='ResLayer', depth=ours.backbone.depth, norm_cfg=FROZEN_NORM)
        branches |= dict(type='BBoxHead', with_avg_pool=True, in_channels=head.width)
        branches |= dict(roi_feat_size=(head.bins + 1) // 2)
    else:
        shared = None
        branches |= dict(type='Shared2FCBBoxHead', in_channels=channels, fc_out_channels=head.width)
        branches |= dict(roi_feat_size=head.bins)
    return dict(
        type='StandardRoIHead', shared_head=shared, bbox_roi_extractor=extractor, bbox_head=branches
    )


def rules(ours: LesionDetector) -> dict[str, Any]:
    rpn, regions = ours.rpn_head, ours.regions

    def stage(ious: Any, samples: int, share: float, rescue: bool) -> dict[str, Any]:
        bounds = dict(zip(('pos_iou_thr', 'neg_iou_thr', 'min_pos_iou'), ious))
        sampler = dict(num=samples, pos_fraction=share, add_gt_as_proposals=not rescue)
        return dict(
            assigner=dict(type='MaxIoUAssigner', match_low_quality=rescue, **bounds),
            sampler=dict(type='RandomSampler', **sampler),
            allowed_border=-1,
            pos_weight=-1,
        )

    proposals = dict(
        nms_pre=rpn.candidates,
        max_per_img=rpn.proposals,
        nms=dict(type='nms', iou_threshold=rpn.nms_iou),
        min_bbox_size=0,
    )
    lesions = dict(
        score_thr=regions.min_score,
        nms=dict(type='nms', iou_threshold=regions.nms_iou),
        max_per_img=regions.max_lesions,
    )
    training = dict(
        rpn=stage(rpn.assigner, rpn.samples or 256, 0.5, True),
        rpn_proposal=proposals,
        rcnn=stage([regions.positive_iou] * 2, regions.samples, regions.positive_share, False),
    )
    return dict(train_cfg=training, test_cfg=dict(rpn=proposals, rcnn=lesions))


def weights(ours: LesionDetector) -> dict[str, Tensor]:
    head, rpn = ours.bbox_head, ours.rpn_head
    parts = {
        'backbone': ours.backbone,
        'neck': ours.neck or nn.Identity(),
        'rpn_head.rpn_conv': rpn.conv,
        'roi_head.bbox_head.fc_reg': head.regress,
    }
    if isinstance(ours.roi_head, Res5RoIHead):
        parts['roi_head.shared_head'] = ours.roi_head
    else:
        linears = enumerate(ours.roi_head.layers[::2])
        parts |= {f'roi_head.bbox_head.shared_fcs.{i}': layer for i, layer in linears}
    state = {f'{name}.{k}': v for name, part in parts.items() for k, v in part.state_dict().items()}
    if (first := 'roi_head.bbox_head.shared_fcs.0.weight') in state:  # Ours reads channels last.
        state[first] = state[first].unflatten(1, (ours.roi_head.bins**2, -1)).mT.flatten(1)
    for name, outputs in (('cls', slice(1)), ('reg', slice(1, 5))):
        weight, bias = (
            p.unflatten(0, (-1, 5))[:, outputs].flatten(0, 1) for p in rpn.out.parameters()
        )
        state[f'rpn_head.rpn_{name}.weight'] = weight[..., None, None]
        state[f'rpn_head.rpn_{name}.bias'] = bias
    state['roi_head.bbox_head.fc_cls.weight'] = torch.cat(
        [head.visual.rows, head.visual.background]
    )
    return state


def stock_inputs(
    ours: LesionDetector, frames: Tensor, truth: Targets
) -> tuple[Tensor, list[DetDataSample]]:
    shape = tuple(frames.shape[2:])
    facts = dict(img_shape=shape, pad_shape=shape, ori_shape=shape, scale_factor=(1.0, 1.0))
    samples = [DetDataSample(metainfo=facts) for _ in frames]
    for sample, boxes, labels in zip(samples, truth.boxes, truth.labels):
        sample.gt_instances = InstanceData(bboxes=boxes[labels >= 0], labels=labels[labels >= 0])
    return ((frames - ours.pixel_mean) / ours.pixel_std).contiguous(), samples

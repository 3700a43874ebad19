# The paper's model on FFA-IR. Every other config builds on this one.
data = dict(root='data/ffair', classes='classes.json', shots=5, seed=0, level='patient')
preprocess = dict(size=224, square=True)
pretrained = 'timm/resnet101.tv_in1k'
pretrained_norm = 1  # the learning rate suits ResNet filters of this length; others are rescaled
extractor_from = None  # a model.pth of the same data: only the report side is then trained
text_encoder = 'dmis-lab/biobert-v1.1'

model = dict(
    type='ReportGenerator',
    joint=True,
    extractor=dict(
        type='LesionDetector',
        chunk=64,
        backbone=dict(type='FoldedResNet', depth=101, out_indices=(2,)),
        rpn_head=dict(
            type='BatchedRPNHead',
            width=512,
            sides_per_level=4,
            candidates=1000,
            proposals=300,
            assigner=(0.5, 0.3, 0.1),
            anchor_generator=dict(type='mmdet.AnchorGenerator', ratios=(0.5, 1.0, 2.0)),
            bbox_coder=dict(type='mmdet.DeltaXYWHBBoxCoder'),
            loss_cls=dict(type='mmdet.CrossEntropyLoss', use_sigmoid=True),
            loss_bbox=dict(type='mmdet.SmoothL1Loss', beta=1 / 9),
        ),
        roi_head=dict(type='Res5RoIHead'),
        regions=dict(samples=128, jittered=24, nms_iou=0.5, max_lesions=32),
        bbox_head=dict(
            type='ImprintedBBoxHead',
            scale=10,
            semantic=True,
            bbox_coder=dict(type='mmdet.DeltaXYWHBBoxCoder', target_stds=(0.1, 0.1, 0.2, 0.2)),
            loss_cls=dict(type='mmdet.CrossEntropyLoss'),
            loss_bbox=dict(type='mmdet.SmoothL1Loss', beta=1.0),
            loss_kl=dict(type='SemanticKLLoss', temperature=0.1),
        ),
    ),
    case_encoder=dict(type='MeanLesionEncoder'),
    report_head=dict(type='TransformerReportHead', width=512, layers=3, heads=8, hidden=512),
)
search = dict(beam_size=3, length_penalty=1.0)

adaptation = [
    dict(type='Imprint'),
    dict(type='FitNewRows', augment=[dict(type='Reframe', zoom=1.25), dict(type='Relight')]),
    dict(type='FineTune', augment=[dict(type='Reframe', zoom=1.25), dict(type='Relight')]),
    dict(type='Calibrate'),
]

train_cfg = dict(max_epochs=60)
train_dataloader = dict(batch_size=4, max_frames=16, min_epoch_steps=50)
augment = [dict(type='Reframe', share=0.75, zoom=1.5), dict(type='Relight', contrast=0.2)]
optim_wrapper = dict(
    constructor='PartwiseOptimizer',
    optimizer=dict(type='AdamW', lr=1e-4, weight_decay=0.01, fused=True),
    clip_grad=dict(max_norm=5),
)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.02, by_epoch=False, end=50),
    dict(type='CosineAnnealingLR', by_epoch=False),
]
report_cfg = dict(steps_per_epoch=50, batch_size=16, lr=3e-4)

seed = 0  # of the weights and the order of training; data.seed divides the cases
amp = None  # bfloat16 in the extractor: True, False, or None for wherever the hardware has it
custom_hooks = []
visualizer = dict(type='Visualizer', vis_backends=[dict(type='LocalVisBackend')])

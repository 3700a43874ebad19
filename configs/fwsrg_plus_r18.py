# Our model, sized for a CPU.
_base_ = 'fwsrg_r18.py'

preprocess = dict(size=256, max_size=768, contrast=10)

model = dict(
    joint=False,
    extractor=dict(
        rpn_head=dict(
            sides_per_level=2,
            proposals=300,
            samples=None,
            loss_cls=dict(type='mmdet.FocalLoss', alpha=0.5),
        ),
        bbox_head=dict(semantic=False),
    ),
    case_encoder=dict(type='LesionTokenEncoder'),
    report_head=dict(type='PointingReportHead'),
)

augment = [
    dict(type='Reframe', zoom=1.6, crop=256),
    dict(type='Relight', brightness=0.3, contrast=0.3, colour=0.1),
]
adaptation = [
    dict(type='Imprint'),
    dict(type='FitNewRows', augment=augment),
    dict(type='FineTune', augment=augment, lr=4e-4),
    dict(type='Calibrate'),
]

train_cfg = dict(max_epochs=16)
train_dataloader = dict(max_frames=1)
optim_wrapper = dict(optimizer=dict(lr=1e-3))

# Our model, for a GPU.
_base_ = 'fwsrg_plus_r18.py'

preprocess = dict(size=384, max_size=1024)
pretrained = 'timm/resnet50.a1_in1k'

model = dict(
    extractor=dict(
        chunk=32,
        backbone=dict(depth=50),
        neck=dict(out_channels=256),
        rpn_head=dict(width=256, candidates=500, proposals=300),
        roi_head=dict(width=1024),
        regions=dict(samples=128),
    ),
    report_head=dict(width=256, layers=3, heads=8, hidden=512),
)

augment = [dict(type='Reframe', zoom=1.25, crop=448), dict(type='Relight')]
adaptation = [
    dict(type='Imprint'),
    dict(type='FitNewRows', augment=augment),
    dict(type='FineTune', augment=augment),
]
train_cfg = dict(max_epochs=20)
train_dataloader = dict(batch_size=16)
report_cfg = dict(lr=1e-3)

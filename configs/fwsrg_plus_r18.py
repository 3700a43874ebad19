# Our model, sized for a CPU.
_base_ = 'fwsrg_r18.py'

preprocess = dict(size=256, max_size=768)

model = dict(
    joint=False,
    extractor=dict(bbox_head=dict(semantic=False)),
    case_encoder=dict(type='LesionTokenEncoder'),
    report_head=dict(type='PointingReportHead'),
)

augment = [dict(type='Reframe', zoom=1.25, crop=256), dict(type='Relight')]
adaptation = [
    dict(type='Imprint'),
    dict(type='FitNewRows', augment=augment),
    dict(type='FineTune', augment=augment),
]
train_dataloader = dict(max_frames=1)

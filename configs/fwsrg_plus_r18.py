# Our model, sized for a CPU.
_base_ = 'fwsrg_r18.py'

preprocess = dict(size=256, max_size=768, contrast=10, keep_shape=True)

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
    # It has no decoder: the writer assembles its reports.
    case_encoder=dict(_delete_=True),
    report_head=dict(_delete_=True),
)
writer = dict(type='PhraseWriter', precision=0.8)

augment = [
    dict(type='Reframe', zoom=1.6, crop=256),
    dict(type='Relight', brightness=0.3, contrast=0.3, colour=0.1),
]
adaptation = []
closed_form = dict(encoder='facebook/dinov2-small', layers=(3, 6, 9), ridge=0.1, false_alarms=0.15)

train_cfg = dict(max_epochs=32)
train_dataloader = dict(max_frames=1)
optim_wrapper = dict(optimizer=dict(lr=1e-3))

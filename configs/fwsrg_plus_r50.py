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
)

augment = [dict(_base_.augment[0], crop=448), *_base_.augment[1:]]

train_cfg = dict(max_epochs=30)
train_dataloader = dict(batch_size=16)
optim_wrapper = dict(optimizer=dict(lr=5e-4))

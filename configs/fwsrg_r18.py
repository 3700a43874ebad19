# The paper's method, sized for a CPU.
_base_ = 'fwsrg_r101.py'

preprocess = dict(size=320, square=False)
pretrained = 'timm/resnet18.a1_in1k'
pretrained_norm = 8
text_encoder = 'sentence-transformers/all-MiniLM-L6-v2'

model = dict(
    extractor=dict(
        backbone=dict(depth=18, out_indices=(0, 1, 2, 3)),
        neck=dict(type='mmdet.FPN', out_channels=64, num_outs=4),
        rpn_head=dict(width=64, sides_per_level=1, candidates=300, proposals=100),
        roi_head=dict(type='PyramidRoIHead', width=256, samples=1, finest_scale=32),
        regions=dict(samples=64, unsampled=16, max_lesions=100),
        bbox_head=dict(scale=20, loss_bbox=dict(beta=1 / 9)),
    ),
    report_head=dict(width=128, layers=2, heads=4, hidden=256),
)

train_cfg = dict(max_epochs=12)
train_dataloader = dict(batch_size=8, max_frames=2, min_epoch_steps=80)
optim_wrapper = dict(optimizer=dict(lr=3e-4))
report_cfg = dict(steps_per_epoch=100, lr=2e-3)

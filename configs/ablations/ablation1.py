# Table 2, Ablation 1: a plain ResNet in place of the detector.
_base_ = '../fwsrg_r101.py'

model = dict(
    extractor=dict(
        _delete_=True,
        type='Extractor',
        backbone=dict(_base_.model.extractor.backbone, out_indices=(3,)),
    ),
    case_encoder=dict(_delete_=True, type='PatchEncoder'),
)
adaptation = []
# With no detection loss, a mirrored case would teach nothing.
augment = [transform for transform in _base_.augment if transform['type'] != 'Reframe']

# Table 1: R2Gen (Chen et al., EMNLP 2020), on patch features.
_base_ = '../fwsrg_r101.py'

model = dict(
    extractor=dict(
        _delete_=True,
        type='Extractor',
        backbone=dict(_base_.model.extractor.backbone, out_indices=(3,)),
    ),
    case_encoder=dict(_delete_=True, type='PatchEncoder'),
    report_head=dict(type='R2GenReportHead', slots=3),
)
adaptation = []
augment = [transform for transform in _base_.augment if transform['type'] != 'Reframe']

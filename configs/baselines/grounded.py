# Table 1: our reconstruction of Grounded, a top-down decoder whose attention true boxes supervise.
_base_ = '../fwsrg_r101.py'

model = dict(
    extractor=dict(bbox_head=dict(semantic=False)),
    case_encoder=dict(_delete_=True, type='RegionEncoder'),
    report_head=dict(
        _delete_=True,
        type='TopDownReportHead',
        width=_base_.model.report_head.width,
        grounding_weight=0.1,
    ),
)

# The plus model with a decoder in place of its writer. Nothing checks what the decoder writes.
_base_ = '../fwsrg_plus_r18.py'

model = dict(
    case_encoder=dict(type='LesionTokenEncoder'),
    report_head=dict(type='PointingReportHead', width=128, layers=2, heads=4, hidden=256),
)

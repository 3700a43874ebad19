# The paper to the letter, for comparing with its tables. Its protocol lets frames of one patient
# be in both support and query, and its imprinting erases the seen diseases.
_base_ = '../fwsrg_r101.py'

data = dict(level='image')
pretrained_norm = None
model = dict(extractor=dict(rpn_head=dict(assigner=(0.7, 0.3, 0.1)), regions=dict(jittered=0)))
adaptation = [dict(type='Imprint', source='crops', centred=False), dict(type='FineTune')]

train_cfg = dict(max_epochs=100)
train_dataloader = dict(_delete_=True, batch_size=4, shared_batch=True)
augment = []
optim_wrapper = dict(
    _delete_=True,
    constructor='PartwiseOptimizer',
    optimizer=dict(type='SGD', lr=1e-4, momentum=0.9, weight_decay=5e-4),
)
param_scheduler = [dict(type='StepAtSharesLR', shares=(0.6, 0.8), gamma=0.1)]
report_cfg = dict(steps_per_epoch=0)

# Table 2, Ablation 4: all but the soft labels.
_base_ = '../fwsrg_r101.py'

model = dict(extractor=dict(bbox_head=dict(loss_kl=None)))

# Table 2, Ablation 2: Faster R-CNN alone. New classifier rows are fitted from random values.
_base_ = '../fwsrg_r101.py'

model = dict(extractor=dict(bbox_head=dict(semantic=False)), case_encoder=dict(multi_view=False))
adaptation = [step for step in _base_.adaptation if step['type'] != 'Imprint']

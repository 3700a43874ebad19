# Table 2, Ablation 3: Faster R-CNN with imprinted weights, and no name embeddings.
_base_ = '../fwsrg_r101.py'

model = dict(extractor=dict(bbox_head=dict(semantic=False)), case_encoder=dict(multi_view=False))

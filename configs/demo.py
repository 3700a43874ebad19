# What `mmfwsrg demo` trains. The synthetic angiograms need only a short schedule.
_base_ = 'fwsrg_plus_r18.py'

data = dict(root='work_dirs/demo/data')
train_cfg = dict(max_epochs=6)

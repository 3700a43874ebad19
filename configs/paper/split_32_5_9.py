# `convert ffair` writes this file beside classes.json.
_base_ = '../fwsrg_r101.py'

data = dict(classes='classes_32_5_9.json')

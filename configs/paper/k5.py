_base_ = '../fwsrg_r101.py'

data = dict(shots=5)

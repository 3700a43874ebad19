from pathlib import Path

import pytest
from hypothesis import settings

import mmfwsrg.compat  # noqa: F401  # before any test imports mmdet

settings.register_profile('quick', max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile('quick')


@pytest.fixture
def shared_data():
    folder = Path(__file__).parents[2] / 'shared' / 'data'
    if not folder.is_dir():
        pytest.skip('the real datasets are not in ../shared/data')
    return folder


@pytest.fixture(scope='session')
def angiograms(tmp_path_factory):
    from mmfwsrg.datasets.synthetic import write_angiograms

    root = tmp_path_factory.mktemp('angiograms')
    write_angiograms(root, cases=60, size=64, seed=0)
    return root


@pytest.fixture(scope='session')
def tiny_config(tmp_path_factory, angiograms):
    """A config file for a plus model that trains in seconds and downloads nothing."""
    from tiny import write_config

    return write_config(tmp_path_factory.mktemp('config'), angiograms)


@pytest.fixture(scope='session')
def trained(tmp_path_factory, tiny_config):
    """The work folder of the tiny model, trained until it finds lesions."""
    from mmfwsrg.cli.main import main

    work_dir = tmp_path_factory.mktemp('trained')
    options = ['train_cfg.max_epochs=4', 'train_dataloader.min_epoch_steps=100']
    options += ['report_cfg.steps_per_epoch=80']
    main(['train', str(tiny_config), '--work-dir', str(work_dir), '--cfg-options', *options])
    return work_dir

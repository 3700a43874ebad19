import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import mmfwsrg.compat  # noqa: F401  # before any test imports mmdet

os.environ['MMFWSRG_CACHE'] = 'off'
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
    from mmfwsrg.demo.synthetic import write_angiograms

    root = tmp_path_factory.mktemp('angiograms')
    write_angiograms(root, cases=60, size=64, seed=0)
    return root


@pytest.fixture(scope='session')
def tiny_config(tmp_path_factory, angiograms):
    """A config file for a plus model that trains in seconds and downloads nothing."""
    from tiny import write_config

    return write_config(tmp_path_factory.mktemp('config'), angiograms)


@pytest.fixture(scope='session')
def steps_config(tiny_config):
    """The same, but it teaches by the paper's steps."""
    return tiny_config.with_name('steps.py')


@pytest.fixture(scope='session')
def decoder_config(tiny_config):
    """The same, with a decoder in place of the writer."""
    return tiny_config.with_name('tiny_decoder.py')


@pytest.fixture(scope='session')
def trained(tmp_path_factory, tiny_config):
    """The work folder of the tiny model, trained until it finds lesions."""
    from mmfwsrg.cli.main import main

    work_dir = tmp_path_factory.mktemp('trained')
    options = ['train_cfg.max_epochs=4', 'train_dataloader.min_epoch_steps=100']
    main(['train', str(tiny_config), '--work-dir', str(work_dir), '--cfg-options', *options])
    return work_dir


@pytest.fixture(scope='session')
def imprinting(tmp_path_factory, steps_config, trained):
    """That model as a checkpoint that teaches by the paper's steps."""
    from mmfwsrg.engine.checkpoint import load_checkpoint
    from mmfwsrg.engine.config import load_config
    from mmfwsrg.engine.testing.pipeline import as_configured

    path = tmp_path_factory.mktemp('imprinting') / 'model.pth'
    base = load_checkpoint(trained / 'model.pth')
    as_configured(base, load_config(steps_config), with_data=True).save(path)
    return path


@pytest.fixture(scope='session')
def tested(tmp_path_factory, tiny_config, trained):
    from running import verb

    work_dir = tmp_path_factory.mktemp('tested')
    pages = ['--show-dir', work_dir / 'pages']
    verb('test', tiny_config, trained / 'model.pth', '--work-dir', work_dir, '--draws', 2, *pages)
    return work_dir


@pytest.fixture(scope='session')
def support(tmp_path_factory, angiograms, tested):
    """Five frames of one novel disease, under a name that no training has met."""
    from running import edited_copy, read
    from tiny import UNHEARD

    from mmfwsrg.demo.pipeline import write_support

    folder = tmp_path_factory.mktemp('support')
    frames = read(tested / 'protocol.json')['draws'][0]['support']['annular leakage']

    def rename(coco):
        [category] = [c for c in coco['categories'] if c['name'] == 'annular leakage']
        category.update(name=UNHEARD[0], aliases=[])
        coco['annotations'] = [a for a in coco['annotations'] if a['category_id'] == category['id']]

    write_support(edited_copy(angiograms, folder / 'all', rename), frames, folder / 'five')
    return folder / 'five'


@pytest.fixture(scope='session')
def taught(tmp_path_factory, trained, support):
    from running import verb

    before = (trained / 'model.pth').read_bytes()
    out = tmp_path_factory.mktemp('taught') / 'taught.pth'
    verb('teach', trained / 'model.pth', support, '--out', out)
    assert (trained / 'model.pth').read_bytes() == before
    return out


@pytest.fixture(scope='session')
def default_features():
    """Those of the real encoder, where it can be downloaded."""
    from mmfwsrg.errors import UserError
    from mmfwsrg.models.backbones.frozen import FrozenEncoder
    from mmfwsrg.teaching.closed_form import FeatureCache, Settings

    try:
        return FeatureCache(FrozenEncoder.from_pretrained(Settings.encoder, Settings.layers))
    except UserError:
        pytest.skip(f'{Settings.encoder} cannot be downloaded')


@pytest.fixture
def no_java(monkeypatch):
    """METEOR takes seconds to start, and has tests of its own."""
    monkeypatch.setenv('PATH', '')


@pytest.fixture(scope='module', params=['chromium', 'firefox'])
def browser(request):
    """The system's own build of each."""
    playwright = pytest.importorskip('playwright.sync_api')
    names = (request.param, f'{request.param}-browser', f'{request.param}-esr')
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip(f'{request.param} is not on PATH')
    playwright.expect.set_options(timeout=30_000)
    channel = 'moz-firefox' if request.param == 'firefox' else None
    with playwright.sync_playwright() as driver:
        launched = getattr(driver, request.param).launch(executable_path=path, channel=channel)
        yield launched
        launched.close()

"""The examples of the manual, run as they are written."""

import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from running import ROOT, process, read, verb

from mmfwsrg.cli.main import VERBS
from mmfwsrg.engine.config import load_config

PAGES = [ROOT / 'README.md', *sorted((ROOT / 'docs').glob('*.md'))]


def python_blocks(page):
    return re.findall(r'```python\n(.*?)```', (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture(scope='module')
def demo(tmp_path_factory, tiny_config):
    """A folder in which the demo has run, with the tiny model."""
    folder = tmp_path_factory.mktemp('home')
    verb('demo', '--out', folder / 'work_dirs/demo', '--config', tiny_config, '--cases', 60)
    return folder


def test_the_demo_leaves_scores_and_pictures(demo):
    out = demo / 'work_dirs/demo'
    assert read(out / 'metrics.json')['settings']['mix']['draws'] == 3
    assert (out / 'pages/index.html').exists() and (out / 'cases.png').exists()


def test_the_readmes_python_example(demo, monkeypatch, capsys):
    monkeypatch.chdir(demo)
    [example] = python_blocks('README.md')
    exec(example, names := {})
    assert len(names['inferencer'].taught) == 3
    assert names['result']['report'] in capsys.readouterr().out


def test_the_example_of_editing_lesions(demo, monkeypatch, capsys):
    monkeypatch.chdir(demo)
    [example] = python_blocks('docs/reports.md')
    exec(example, {})
    assert 'focal leakage' in capsys.readouterr().out.lower()


def test_the_example_of_reading_a_report(capsys):
    [example] = python_blocks('docs/data.md')
    exec(example, {})
    assert example.endswith(f'# {capsys.readouterr().out}')


def test_the_extension_example(tiny_config, angiograms, tmp_path, monkeypatch, no_java):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, 'path', list(sys.path))
    for name, block in zip(('my_parts.py', 'my_config.py'), python_blocks('docs/extending.md')):
        (tmp_path / name).write_text(block)
    options = ['train_cfg.max_epochs=1', 'train_dataloader.min_epoch_steps=1']
    options += [
        'report_cfg.steps_per_epoch=2',
        f'text_encoder={load_config(tiny_config).text_encoder}',
    ]
    verb(
        'train',
        'my_config.py',
        '--import',
        'my_parts',
        '--data',
        angiograms,
        '--cfg-options',
        *options,
    )
    case = next((angiograms / 'images').iterdir())
    verb('report', 'work_dirs/my_config/model.pth', case, '--out', 'out', '--import', 'my_parts')
    assert read(f'out/{case.name}.json')['lesions']
    flags = '--import', 'my_parts', '--data', angiograms, '--quick'
    verb('test', 'my_config.py', 'work_dirs/my_config/model.pth', *flags)
    assert 'mix/length/words' in read('work_dirs/my_config/metrics.json')['metrics']


@pytest.mark.parametrize('page', PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r'\]\((?!http)([^)#]*)#?([^)]*)\)', page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r'^#+ (.*)', linked.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r'[^\w -]', '', t.lower()).replace(' ', '-') for t in titles}


def test_help_does_not_wait_for_torch():
    modules = ', '.join(f'mmfwsrg.cli.{name}' for name in VERBS)
    done = process(sys.executable, '-c', f'import sys, {modules}; print(*sys.modules)')
    assert not {'torch', 'mmengine', 'numpy'} & set(done.stdout.split())
    for name in VERBS:
        assert f'mmfwsrg {name}' in process(sys.executable, ROOT / f'tools/{name}.py', '-h').stdout


def test_the_wheel_holds_every_module_config_and_page_file(tmp_path):
    skipped = shutil.ignore_patterns(
        '.*', '__pycache__', '*.egg-info', 'build', 'data', 'work_dirs'
    )
    source = shutil.copytree(ROOT, tmp_path / 'source', ignore=skipped)
    build = 'import sys, setuptools.build_meta as b; b.build_wheel(sys.argv[1])'
    wanted = {
        f'{prefix}/{path.relative_to(source / folder)}'
        for folder, prefix in (('mmfwsrg', 'mmfwsrg'), ('configs', 'mmfwsrg/configs'))
        for path in (source / folder).rglob('*.*')
    }
    subprocess.run(
        [sys.executable, '-c', build, tmp_path], cwd=source, check=True, capture_output=True
    )
    assert wanted <= set(zipfile.ZipFile(next(tmp_path.glob('*.whl'))).namelist())

import subprocess
import sys

import pytest
from data_files import coco, dump, save, snapshot

from mmfwsrg.cli.main import main

NAMES = ['a/1.jpg', 'b/1.jpg', 'c/1.jpg']


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in NAMES:
        save(tmp_path / 'data' / 'images' / name)
    return dump(tmp_path / 'data' / 'annotations.json', coco(NAMES)).parent


def test_check_counts_explains_and_draws_outside_the_dataset(data, tmp_path, capsys):
    cases = [{'id': 'a', 'report': 'Yellow spots.'}, {'id': 'c', 'report': 'A cyst.'}]
    dump(data / 'annotations.json', {**coco(NAMES), 'cases': cases})
    dump(data / 'classes.json', {'seen': ['drusen'], 'novel': ['cyst']})
    before = snapshot(data)
    main(['check', 'data'])
    printed = ' '.join(capsys.readouterr().out.split())
    assert 'cyst novel 1 1 1 1 0 0 0 0 0 1/1' in printed
    assert 'Left out (has no report): 1 (b)' in printed
    assert "their own reports: 'drusen'." in printed
    assert len(list((tmp_path / 'work_dirs' / 'check').glob('*.jpg'))) == 3
    assert snapshot(data) == before
    with pytest.raises(SystemExit, match='inside the dataset folder'):
        main(['check', 'data', '--out', 'data/samples'])


def test_check_names_a_truncated_frame(data):
    path = data / 'images' / NAMES[1]
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(SystemExit, match=r'(?s)1 of 3 frames.*b/1\.jpg'):
        main(['check', 'data'])


def test_convert_and_check_need_no_heavy_library(data):
    script = (
        'import sys\n'
        'sys.modules.update(dict.fromkeys("torch mmdet mmengine pydicom openpyxl".split()))\n'
        'from mmfwsrg.cli.main import main\n'
        'main("convert coco data/annotations.json --images data/images --out support".split())\n'
        'main(["check", "support"])'
    )
    assert 'support folder' in subprocess.check_output([sys.executable, '-c', script], text=True)

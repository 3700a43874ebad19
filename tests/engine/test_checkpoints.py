import os

import pytest
import torch
from running import read, refusal

from mmfwsrg.engine.checkpoint import load_checkpoint
from mmfwsrg.errors import UserError


@pytest.fixture
def content(trained):
    return torch.load(trained / 'model.pth', weights_only=True)


def refused(content, tmp_path):
    torch.save(content, tmp_path / 'edited.pth')
    with pytest.raises(UserError) as error:
        load_checkpoint(tmp_path / 'edited.pth')
    return str(error.value)


def test_a_checkpoint_holds_no_case_or_patient(trained):
    stored = (trained / 'model.pth').read_bytes()
    assert not any(case.encode() in stored for case in read(trained / 'protocol.json')['train'])


@pytest.mark.parametrize('damage', ['cut', 'flip', 'empty'])
def test_a_damaged_file_is_refused(damage, trained, tmp_path):
    whole = (trained / 'model.pth').read_bytes()
    middle = len(whole) // 2
    flipped = (
        whole[:middle] + bytes(x ^ 1 for x in whole[middle : middle + 300]) + whole[middle + 300 :]
    )
    (path := tmp_path / 'model.pth').write_bytes(
        {'cut': whole[:middle], 'flip': flipped, 'empty': b''}[damage]
    )
    assert 'truncated, damaged' in refusal('report', path, tmp_path, '--out', tmp_path)


def test_pickled_code_does_not_run(content, tmp_path):
    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / 'ran'),)

    assert 'pickled code' in refused(content | {'extra': Code()}, tmp_path)
    assert not (tmp_path / 'ran').exists()


@pytest.mark.parametrize(
    'part',
    [
        {'type': 'foreign.Part'},
        {'type': 'mmdet.BertModel'},
        {'norm_cfg': {'type': 'foreign.Part'}},
        {'norm_cfg': {'type': 'BN', '_scope_': 'foreign'}},
        {'init_cfg': {'type': 'Pretrained', 'checkpoint': 'other.pth'}},
    ],
)
def test_a_foreign_type_is_not_imported(part, content, tmp_path, monkeypatch):
    (tmp_path / 'foreign.py').write_text(f'open({str(tmp_path / "ran")!r}, "w")')
    monkeypatch.syspath_prepend(tmp_path)
    content['model']['extractor']['neck'] |= part
    assert any(words in refused(content, tmp_path) for words in ('not registered', 'foreign code'))
    assert not (tmp_path / 'ran').exists()


def test_loading_is_strict(content, tmp_path):
    assert 'Upgrade' in refused(content | {'format': content['format'] + 1}, tmp_path)
    assert 'do not fit' in refused(content | {'wording': {'title': ''}}, tmp_path)
    content['diseases']['known'].pop()
    assert 'do not fit' in refused(content, tmp_path)
    assert 'not an mmfwsrg checkpoint' in refused({'state_dict': {}}, tmp_path)


def test_an_epoch_is_not_taken_for_a_finished_model(trained, tmp_path):
    assert 'model.pth' in refusal('report', trained / 'epoch_4.pth', tmp_path, '--out', tmp_path)

import pytest
import torch
from running import refusal
from tiny import make_cases, make_model
from torch.utils._python_dispatch import TorchDispatchMode

from mmfwsrg.errors import UserError
from mmfwsrg.models import hardware


@pytest.mark.parametrize(
    'words', ['train c', 'test c m', 'teach m s --out o', 'report m c --out o', 'demo']
)
def test_every_verb_that_runs_a_model_takes_a_device(words):
    from mmfwsrg.cli.main import parse

    assert parse([*words.split(), '--device', 'cpu']).device == 'cpu'


@pytest.mark.parametrize(('device', 'words'), [('cuda:99', 'no device'), ('gpu', 'cpu, cuda')])
def test_a_missing_device_is_named(device, words, tiny_config, tmp_path):
    assert words in refusal('train', tiny_config, '--work-dir', tmp_path, '--device', device)


def test_a_gpu_that_torch_has_no_kernels_for_gets_the_remedy(monkeypatch):
    facts = dict(is_available=True, device_count=1, get_arch_list=['sm_75', 'sm_90a', 'compute_90'])
    facts |= dict(get_device_capability=(7, 0), get_device_name='V100', is_bf16_supported=False)
    for name, value in facts.items():
        monkeypatch.setattr(torch.cuda, name, lambda *args, value=value, **options: value)
    with pytest.raises(UserError, match=r'V100 is too old.*CUDA 12\.6'):
        hardware.choose_device()
    assert hardware.choose_device('cpu') == 'cpu'
    with pytest.raises(UserError, match='no bfloat16'):
        hardware.autocast(torch.device('cuda'), True)


def test_a_training_step_needs_no_float64():
    """Apple's GPUs have none."""

    class Watching(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            assert getattr(result, 'dtype', None) != torch.float64, function
            return result

    model, batch = make_model('fwsrg_r18').train(), make_cases()
    with Watching():
        sum(model.loss(batch).values()).backward()

"""Runs a verb in this process, or in one of its own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tiny  # noqa: F401  # registers TinyBackbone
import torch

from mmfwsrg.cli.main import main

ROOT = Path(__file__).parents[1]
ENVIRONMENT = {
    **os.environ,
    'PYTHONPATH': os.pathsep.join(
        [str(ROOT / 'tests'), str(ROOT), os.environ.get('PYTHONPATH', '')]
    ),
    'OMP_NUM_THREADS': '1',
    'PYTHON': sys.executable,
}


def verb(*words):
    main([str(word) for word in words])


def refusal(*words):
    """The message with which a verb stops."""
    with pytest.raises(SystemExit) as stopped:
        verb(*words)
    assert isinstance(stopped.value.code, str)
    return stopped.value.code


def process(*words, **environment):
    command = [str(word) for word in words]
    done = subprocess.run(command, env=ENVIRONMENT | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def read(path):
    return json.loads(Path(path).read_text())


def edited_copy(source, target, edit):
    """A dataset folder whose annotations `edit` has changed in place."""
    shutil.copytree(source, target)
    edit(coco := read(source / 'annotations.json'))
    (target / 'annotations.json').write_text(json.dumps(coco))
    return target


def same_weights(a, b):
    a, b = (torch.load(path, weights_only=True)['weights'] for path in (a, b))
    return a.keys() == b.keys() and all(torch.equal(a[name], b[name]) for name in a)


def renamed(support, folder, name):
    def rename(coco):
        coco['categories'] = [{'id': coco['annotations'][0]['category_id'], 'name': name}]

    return edited_copy(support, folder, rename)

from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile('quick', max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile('quick')


@pytest.fixture
def shared_data():
    folder = Path(__file__).parents[2] / 'shared' / 'data'
    if not folder.is_dir():
        pytest.skip('the real datasets are not in ../shared/data')
    return folder

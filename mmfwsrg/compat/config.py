"""The private parts of MMEngine's configs that we rely on."""

from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

from mmengine import Config, DictAction

parse_value = DictAction._parse_iterable
"""The value of one KEY=VALUE of --cfg-options."""


def read_config(path: Path, locate_base: Callable[[str, Path], Path]) -> Config:
    """`locate_base` takes the text of a `_base_` and the file that holds it."""

    def locate(base: str, child: str) -> tuple[str, None]:
        return str(locate_base(base, Path(child))), None

    # The stock method is private, and needs pkg_resources for `package::` bases.
    with patch.object(Config, '_get_cfg_path', locate):
        return Config.fromfile(path, lazy_import=False)

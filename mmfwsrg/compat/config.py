"""The private parts of MMEngine's configs that we rely on."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

from mmengine import Config, DictAction


def parse_value(text: str) -> Any:
    """The value of one KEY=VALUE of --cfg-options. MMEngine drops every space, even in a path."""
    text = text.strip('\'" ')
    if ',' in text or text[:1] + text[-1:] in ('[]', '()'):
        return DictAction._parse_iterable(text)
    return DictAction._parse_int_float_bool(text)


def read_config(path: Path, locate_base: Callable[[str, Path], Path]) -> Config:
    """`locate_base` takes the text of a `_base_` and the file that holds it."""

    def locate(base: str, child: str) -> tuple[str, None]:
        return str(locate_base(base, Path(child))), None

    # The stock method is private, and needs pkg_resources for `package::` bases.
    with patch.object(Config, '_get_cfg_path', locate):
        return Config.fromfile(path, lazy_import=False)

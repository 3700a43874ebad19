"""Lets the caller decide which file a config's `_base_` means."""

from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

from mmengine import Config


def read_config(path: Path, locate_base: Callable[[str, Path], Path]) -> Config:
    """`locate_base` takes the text of a `_base_` and the file that holds it."""

    def locate(base: str, child: str) -> tuple[str, None]:
        return str(locate_base(base, Path(child))), None

    # The stock method is private, and needs pkg_resources for `package::` bases.
    with patch.object(Config, '_get_cfg_path', locate):
        return Config.fromfile(path, lazy_import=False)

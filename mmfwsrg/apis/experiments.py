"""`train` and `test`, as the commands run them. Reporting needs none of what they import."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from mmfwsrg.errors import UserError
from mmfwsrg.progress import is_first_process, say

from .inputs import Location

if TYPE_CHECKING:
    from mmengine import Config


def train(
    config: Location,
    data: Location | None = None,
    work_dir: Location | None = None,
    *,
    cfg_options: Mapping[str, Any] | None = None,
    base: Location | None = None,
    resume: Location | bool | None = None,
    launcher: str = 'none',
) -> Path:
    """Trains on the seen diseases, and returns the path of the model.

    `config` is a file or a shipped name, and `cfg_options` has dotted keys.
    """
    from mmfwsrg.engine.training import train

    opened, folder = _open(config, data, work_dir, cfg_options, base)
    train(opened, folder, 'auto' if resume is True else str(resume) if resume else None, launcher)
    return folder / 'model.pth'


def test(
    config: Location,
    checkpoint: Location,
    data: Location | None = None,
    work_dir: Location | None = None,
    *,
    cfg_options: Mapping[str, Any] | None = None,
    base: Location | None = None,
    draws: int = 1,
    support: Location | None = None,
    classes: Literal['novel', 'val'] = 'novel',
    quick: bool = False,
    force: bool = False,
    show_dir: Location | None = None,
    launcher: str = 'none',
) -> dict[str, Any]:
    """Teaches the novel diseases, scores the three settings, and returns `metrics.json`.

    With several processes, all but the first get an empty dict.
    """
    from mmfwsrg.datasets.support import read_support
    from mmfwsrg.engine import results
    from mmfwsrg.engine.checkpoint import load_checkpoint
    from mmfwsrg.engine.processes import join
    from mmfwsrg.engine.testing import run_trial

    if draws < 1:
        raise UserError(f'--draws must be 1 or more, not {draws}.')
    if classes not in ('novel', 'val'):
        raise UserError(f"classes must be 'novel' or 'val', not {classes!r}.")
    opened, folder = _open(config, data, work_dir, cfg_options, base)
    pinned = read_support(Path(support)) if support else None
    join(launcher)
    trial = run_trial(
        opened, load_checkpoint(Path(checkpoint)), draws, classes, pinned, quick, force
    )
    if not is_first_process():
        return {}
    say(results.summary(metrics := results.save_trial(trial, opened, folder)))
    say(f'Wrote {folder / "metrics.json"}.')
    if show_dir:
        say(f'Open {results.show_trial(trial, Path(show_dir))}.')
    return metrics


test.__test__ = False  # type: ignore[attr-defined]  # pytest would collect it wherever it is imported.


def _open(
    config: Location,
    data: Location | None,
    work_dir: Location | None,
    options: Mapping[str, Any] | None,
    base: Location | None,
) -> tuple['Config', Path]:
    from mmfwsrg.engine.config import load_config

    options = {**(options or {}), **({'data.root': str(data)} if data else {})}
    opened = load_config(str(config), str(base) if base else None, options)
    return opened, Path(work_dir or Path('work_dirs', Path(config).stem))

"""`train` and `test`, as the commands run them. Reporting needs none of what they import."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from mmfwsrg.progress import say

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
    fold: str | None = None,
    device: str | None = None,
    launcher: str = 'none',
) -> Path:
    """Trains on the seen diseases, and returns the path of the model.

    `config` is a file or a shipped name, and `cfg_options` has dotted keys.
    """
    from mmfwsrg.engine.training.pipeline import train

    opened, folder = _open(config, data, work_dir, cfg_options, base, fold)
    if opened.resume and resume is None:  # As in MMEngine, load_from then names the epoch.
        is_epoch = Path(opened.load_from or '').match('epoch_*.pth')
        resume = opened.load_from if is_epoch else True
        opened.load_from = None if is_epoch else opened.load_from
    train(opened, folder, 'auto' if resume is True else str(resume or '') or None, launcher, device)
    return folder / 'model.pth'


def test(
    config: Location,
    checkpoint: Location,
    data: Location | None = None,
    work_dir: Location | None = None,
    *,
    cfg_options: Mapping[str, Any] | None = None,
    base: Location | None = None,
    draws: int | None = None,
    support: Location | None = None,
    classes: Literal['novel', 'val'] | None = None,
    quick: bool = False,
    force: bool = False,
    boxes: bool = False,
    show_dir: Location | None = None,
    fold: str | None = None,
    device: str | None = None,
    launcher: str = 'none',
) -> dict[str, Any]:
    """Teaches the novel diseases, scores the three settings, and returns `metrics.json`.

    With several processes, all but the first get an empty dict.
    """
    from mmfwsrg.engine.checkpoint import load_checkpoint
    from mmfwsrg.engine.processes import join
    from mmfwsrg.engine.testing import results
    from mmfwsrg.engine.testing.pipeline import check_overrides, run_test

    opened, folder = _open(config, data, work_dir, cfg_options, base, fold)
    loaded = load_checkpoint(Path(checkpoint), join(launcher, device))
    check_overrides(loaded.spec, cfg_options or {})
    flags = dict(
        quick=quick, force=force, boxes=boxes, support=support and str(support), classes=classes
    )
    options = {key: value for key, value in flags.items() if value}
    test_run, scores = run_test(
        opened, loaded, folder, **options, **({} if draws is None else {'draws': draws})
    )
    if scores is None:
        return {}
    say(results.summary(metrics := results.save_test_run(test_run, scores, opened, folder)))
    say(f'Wrote {folder / "metrics.json"}.')
    if show_dir:
        say(f'Open {results.show_test_run(test_run, Path(show_dir))}.')
    return metrics


# pytest would collect it wherever it is imported.
test.__test__ = False  # type: ignore[attr-defined]


def _open(
    config: Location,
    data: Location | None,
    work_dir: Location | None,
    options: Mapping[str, Any] | None,
    base: Location | None,
    fold: str | None,
) -> tuple['Config', Path]:
    from mmfwsrg.engine.config import load_config

    own = {key: str(value) for key, value in (('data.root', data), ('data.fold', fold)) if value}
    opened = load_config(str(config), str(base) if base else None, {**(options or {}), **own})
    usual = Path(opened.work_dir or Path('work_dirs', Path(config).stem))
    if fold := opened.data.get('fold'):
        usual /= f'fold_{str(fold).replace("/", "_of_")}'
    return opened, Path(work_dir or usual)

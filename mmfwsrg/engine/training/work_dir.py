"""Guards a work folder, and finds the epoch to resume from."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from mmengine.dist import is_main_process

from mmfwsrg.errors import UserError
from mmfwsrg.files import locked
from mmfwsrg.progress import say

from ..checkpoint import Checkpoint, read_content, restore
from ..runner.checkpoint_hook import saved_epochs

FREE_ON_RESUME = (
    *('adaptation', 'search', 'text_encoder', 'record', 'writer', 'time_series', 'report_cfg'),
    *('amp', 'pretrained', 'pretrained_norm', 'load_from'),
)
"""They act before the first epoch or after the last, or depend on the machine."""


def lock_work_dir(work_dir: Path) -> AbstractContextManager[None]:
    work_dir.mkdir(parents=True, exist_ok=True)
    return locked(work_dir, 'Choose another --work-dir.') if is_main_process() else nullcontext()


def starting_point(
    work_dir: Path, resume: str | None, settings: dict[str, Any]
) -> tuple[Checkpoint | None, dict[str, Any] | None]:
    saved = saved_epochs(work_dir)
    own = resume == 'auto' or (resume and Path(resume).resolve().parent == work_dir.resolve())
    if (saved and not own) or (not saved and (work_dir / 'model.pth').exists()):
        raise UserError(
            f'{work_dir} already holds a run, which is left as it is. Choose another --work-dir'
            + (', or add --resume to continue it.' if saved else '.')
        )
    if not resume:
        return None, None
    if resume == 'auto' and not saved:
        say(f'No epoch was saved in {work_dir}, so training starts from the beginning.')
        return None, None
    content = read_content(path := saved[-1] if resume == 'auto' else Path(resume))
    if 'run' not in content:
        raise UserError(f'{path} is a finished model. Resume from an epoch_N.pth.')
    earlier = content['run']['settings']
    if changed := [k for k in earlier if settings[k] != earlier[k] and k not in FREE_ON_RESUME]:
        raise UserError(
            f'{path} was trained with other settings or data ({", ".join(changed)}). '
            'Resume with the same command, or start afresh in another --work-dir.'
        )
    say(f'Resuming after epoch {content["run"]["epoch"]}.')
    return restore(content, path), content['run']

"""MMEngine's runner, without its console noise, its choice of device and its leftovers."""

import logging
import platform
import time
from types import TracebackType
from typing import Any, Self

import torch
from mmengine.dist import get_dist_info
from mmengine.logging import MMLogger
from mmengine.model import MMDistributedDataParallel, is_model_wrapper, revert_sync_batchnorm
from mmengine.runner import Runner
from torch import nn


def keep_off_console(logger: MMLogger) -> MMLogger:
    for handler in logger.handlers:
        if not isinstance(handler, logging.FileHandler):
            handler.setLevel(logging.CRITICAL)
    return logger


def quieten() -> None:
    """For what MMEngine logs before a runner exists."""
    keep_off_console(MMLogger.get_current_instance())


def weights_of(runner: Runner) -> dict[str, Any]:
    """Copies of the weights as `state_dict`, and whatever the hooks add to a checkpoint.

    EMAHook puts its averages there, and the weights that are being trained beside them.
    """
    model = runner.model.module if is_model_wrapper(runner.model) else runner.model
    state = {'state_dict': dict(model.state_dict())}
    runner.call_hook('before_save_checkpoint', checkpoint=state)
    return state | {'state_dict': {k: v.cpu().clone() for k, v in state['state_dict'].items()}}


class QuietRunner(Runner):
    """Use it in a `with` block, after which it is no longer MMEngine's current runner."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: Any, traceback: TracebackType | None) -> None:
        self.visualizer.close()
        for handler in self.logger.handlers:
            handler.close()
        for shared in (self.logger, self.message_hub, self.visualizer):
            type(shared)._instance_dict.pop(shared.instance_name, None)

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        quieten()  # It becomes the current one again.
        return keep_off_console(super().build_logger(*args, **kwargs))

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        """The stock method moves the model to any accelerator, and needs a GPU for DDP."""
        if not self.distributed:
            return revert_sync_batchnorm(model)
        if next(model.parameters()).is_cuda:
            return super().wrap_model(model_wrapper_cfg, model)
        unused = self.cfg.get('find_unused_parameters', False)
        return MMDistributedDataParallel(
            module=model, broadcast_buffers=False, find_unused_parameters=unused
        )

    def skip_to(self, epoch: int, step: int, hook_state: dict[str, Any] | None) -> None:
        """The stock `resume` would also run a config that is stored in the checkpoint."""
        self.train_loop._epoch, self.train_loop._iter = epoch, step
        self.optim_wrapper.initialize_count_status(self.model, step, self.max_iters)
        if hook_state:
            self._resume = True
            self.call_hook('after_load_checkpoint', checkpoint=hook_state)

    def _log_env(self, env_cfg: dict[str, Any]) -> None:
        """The stock method runs gcc, and where there is none the shell's complaint shows."""
        if self.cfg:
            self.logger.info(
                f'Python {platform.python_version()}, torch {torch.__version__}, '
                f'{self.world_size} x {platform.machine()}. Config:\n{self.cfg.pretty_text}'
            )

    def dump_config(self) -> None:
        """The stock dump is not atomic, and can overwrite the user's own config file."""


class NestedRunner(QuietRunner):
    """For a stage within other work: it leaves the process's settings and random state alone."""

    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        self._rank, self._world_size = get_dist_info()
        self._timestamp = time.strftime('%Y%m%d_%H%M%S')

    def set_randomness(self, seed: int | None, **options: bool) -> None:
        self._seed, self._deterministic = seed, False

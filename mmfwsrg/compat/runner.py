"""MMEngine's runner, without its console noise and its need for a GPU under DDP."""

import logging
import platform
from typing import Any

import torch
from mmengine.logging import MMLogger
from mmengine.model import MMDistributedDataParallel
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


class QuietRunner(Runner):
    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        return keep_off_console(super().build_logger(*args, **kwargs))

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        if self.distributed and not torch.cuda.is_available():
            return MMDistributedDataParallel(module=model, broadcast_buffers=False)
        return super().wrap_model(model_wrapper_cfg, model)

    def skip_to(self, epoch: int, step: int) -> None:
        """The stock `resume` would also run a config that is stored in the checkpoint."""
        self.train_loop._epoch, self.train_loop._iter = epoch, step
        self.optim_wrapper.initialize_count_status(self.model, step, self.max_iters)

    def _log_env(self, env_cfg: dict[str, Any]) -> None:
        """The stock method runs gcc, and where there is none the shell's complaint shows."""
        device = torch.cuda.get_device_name() if torch.cuda.is_available() else platform.machine()
        self.logger.info(
            f'Python {platform.python_version()}, torch {torch.__version__}, '
            f'{self.world_size} x {device}. Config:\n{self.cfg.pretty_text}'
        )

    def dump_config(self) -> None:
        """The stock dump is not atomic, and can overwrite the user's own config file."""

"""The detector and the decoder, on tensors."""

import torch
from mmengine import Config
from torch import Tensor, nn

from mmfwsrg.datasets.transforms import Augment
from mmfwsrg.engine.checkpoint import Checkpoint
from mmfwsrg.engine.runner.model import RunnerModel
from mmfwsrg.engine.runner.optimization import PartwiseOptimizer
from mmfwsrg.engine.training.detector_stage import training_loss
from mmfwsrg.errors import UserError
from mmfwsrg.models.case_encoders.pooling import plain_memory
from mmfwsrg.models.detector import LesionDetector
from mmfwsrg.models.search import beam_search

from .inputs import TOKENS, random_batch
from .stock import stock_detector, stock_inputs
from .timing import Timer, Work


class Networks:
    def __init__(self, config: Config, checkpoint: Checkpoint, timer: Timer) -> None:
        self.config, self.model, self.timer = config, checkpoint.model, timer
        if not isinstance(self.model.extractor, LesionDetector):
            raise UserError('This config has no detector to compare. Try fwsrg_r101 or fwsrg_r18.')
        self.ours: LesionDetector = self.model.extractor
        self.stock = stock_detector(self.ours, config.model.extractor)
        self.side = checkpoint.spec.canvas[0]

    @torch.no_grad()
    def detect(self, frames: int) -> dict[str, float]:
        batch = random_batch(frames, self.side).to(self.timer.device)
        assert batch.truth is not None
        model, stock = self.model.eval(), self.stock.eval()
        inputs = stock_inputs(self.ours, batch.frames, batch.truth)
        baselines = self.timer.precisions(lambda: stock(*inputs, mode='predict'))
        return self.compare(frames, {'ours': lambda: model.detect(batch), **baselines})

    def train(self, frames: int) -> dict[str, float]:
        """`whole_step` adds what `train` does to a decoded batch: augmentation, the report loss
        if it is joint, and the config's optimiser."""
        batch = random_batch(frames, self.side).to(self.timer.device)
        truth = batch.truth
        assert truth is not None
        inputs = stock_inputs(self.ours, batch.frames, truth)
        optimizers = {net: _optimizer(net.train()) for net in (self.ours, self.stock)}
        whole = RunnerModel(
            self.model.train(), training_loss(self.model, Augment(self.config.augment))
        )
        settings = self.config.optim_wrapper.to_dict()
        settings.pop('constructor', None)
        wrapper = PartwiseOptimizer(settings, settings.pop('paramwise_cfg', None))(whole)
        for group in wrapper.param_groups:
            group['lr'] = 1e-7

        def update(net: nn.Module, losses: list[Tensor]) -> None:
            with torch.autocast(self.timer.device.type, enabled=False):
                torch.stack([loss.float() for loss in losses]).sum().backward()
                optimizers[net].step()
                optimizers[net].zero_grad()

        def ours() -> None:
            losses, _ = self.ours.loss(batch.frames, truth, self.model.diseases)
            update(self.ours, list(losses.values()))

        def stock() -> None:
            terms = [x for name, x in self.stock(*inputs, mode='loss').items() if 'loss' in name]
            update(self.stock, [sum(t) if isinstance(t, list) else t for t in terms])  # type: ignore[misc]

        works = {'ours': ours, 'whole_step': lambda: whole.train_step(batch, wrapper)}
        results = self.compare(frames, works | self.timer.precisions(stock))
        return results | {'whole_step_share': results['whole_step'] / results['ours']}

    def compare(self, frames: int, works: dict[str, Work]) -> dict[str, float]:
        memory = {}
        if self.timer.device.type == 'cuda':
            torch.cuda.reset_peak_memory_stats()
            works['ours']()
            memory['ours_peak_mib'] = torch.cuda.max_memory_allocated() / 2**20
        return self.timer.against_stock(frames, works) | memory

    def decode(self) -> dict[str, float]:
        if not self.model.decodes:
            return {}
        head = self.model.eval().report_head

        def search(cases: int) -> Work:
            memory = plain_memory(torch.randn(cases, 1, head.width, device=self.timer.device))
            return lambda: beam_search(head, memory, beam_size=3)

        times = self.timer({'ms_1_case': search(1), 'ms_16_cases': search(16)})
        return {'tokens': TOKENS, **{name: 1e3 * seconds for name, seconds in times.items()}}


def _optimizer(net: nn.Module) -> torch.optim.Optimizer:
    return torch.optim.AdamW([p for p in net.parameters() if p.requires_grad], 1e-7, fused=True)

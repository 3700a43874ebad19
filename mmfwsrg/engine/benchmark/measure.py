"""The workloads, and how they are timed."""

import platform
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from mmengine import Config
from torch import Tensor, nn

from mmfwsrg.datasets.loader import make_batch
from mmfwsrg.errors import UserError
from mmfwsrg.io.cases import find_case
from mmfwsrg.models.detector import LesionDetector
from mmfwsrg.models.encoders import plain_memory
from mmfwsrg.models.hardware import choose_device, has_fast_bfloat16
from mmfwsrg.models.search import beam_search
from mmfwsrg.progress import say
from mmfwsrg.structures.tensors import CaseBatch, Truth
from mmfwsrg.text.vocabulary import Vocabulary

from ..prediction import predict
from .inputs import CLASSES, FILE_SIDE, TOKENS, random_checkpoint, write_frames
from .stock import stock_detector, stock_inputs


@dataclass
class Load:
    detect_frames: int
    train_frames: int
    repeats: int


class Benchmark:
    def __init__(self, config: Config, quick: bool, device: str | None = None) -> None:
        torch.manual_seed(0)
        self.device = torch.device(choose_device(device))
        self.load = Load(2, 2, 1) if quick else Load(62, 64, 5) if self.on_gpu else Load(8, 8, 3)
        self.checkpoint = random_checkpoint(config)
        self.model = self.checkpoint.model.to(self.device).eval()
        if not isinstance(self.model.extractor, LesionDetector):
            raise UserError('This config has no detector to compare. Try fwsrg_r101 or fwsrg_r18.')
        self.ours: LesionDetector = self.model.extractor
        self.stock = stock_detector(self.ours, config.model.extractor)
        if self.model.decodes:  # Every report then runs to its full length.
            self.model.report_head.get_parameter('out.bias').data[Vocabulary.EOS] = -1e4

    @property
    def on_gpu(self) -> bool:
        return self.device.type == 'cuda'

    def run(self) -> dict[str, Any]:
        results = {
            'format': 1,
            'device': torch.cuda.get_device_name() if self.on_gpu else platform.machine(),
            'threads': torch.get_num_threads(),
            'torch': torch.__version__,
            'canvas': self.checkpoint.recipe.canvas,
        }
        for work in (self.decode, self.case, self.start_up, self.detect, self.train):
            results[work.__name__] = figures = work()
            say(f'{work.__name__}: ' + ', '.join(f'{k} {v:.4g}' for k, v in figures.items()))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        unit = 2**20 if sys.platform == 'darwin' else 2**10
        return results | {'peak_memory': {'process_mib': peak / unit}}

    def seconds(self, work: Callable[[], object]) -> float:
        """The median of the runs after a warm-up."""
        times = []
        for _ in range(self.load.repeats + 1 + self.on_gpu):
            start = time.perf_counter()
            work()
            if self.on_gpu:
                torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        return statistics.median(times[-self.load.repeats :])

    def frames(self, count: int) -> tuple[Tensor, Truth]:
        size = self.checkpoint.recipe.canvas[0]
        frames = torch.randint(256, (count, size, size, 3), dtype=torch.uint8).permute(0, 3, 1, 2)
        corners = torch.rand(count, 3, 2) * size / 2
        boxes = torch.cat([corners, corners + size * (0.1 + 0.4 * torch.rand(count, 3, 2))], -1)
        truth = Truth(
            boxes, torch.randint(CLASSES, (count, 3)), torch.ones(count, dtype=torch.bool)
        )
        return frames.to(self.device), truth.to(self.device)

    def compare(
        self, count: int, ours: Callable[[], object], stock: Callable[[torch.autocast], object]
    ) -> dict[str, float]:
        """Frames a second. `stock` is the better of stock's precisions."""
        if self.on_gpu:
            torch.cuda.reset_peak_memory_stats()
        results = {'frames': count, 'ours': count / self.seconds(ours)}
        if self.on_gpu:
            results['ours_peak_mib'] = torch.cuda.max_memory_allocated() / 2**20
        rates = {}
        for name in ['float32', 'bfloat16'][: 1 + has_fast_bfloat16(self.device)]:
            precision = torch.autocast(self.device.type, torch.bfloat16, name == 'bfloat16')
            rates[f'stock_{name}'] = count / self.seconds(lambda: stock(precision))  # noqa: B023
        best = max(rates.values())
        return results | rates | {'stock': best, 'speedup': results['ours'] / best}

    @torch.no_grad()
    def detect(self) -> dict[str, float]:
        frames, truth = self.frames(self.load.detect_frames)
        model, batch = self.model.eval(), CaseBatch([], frames)
        inputs, twin = stock_inputs(self.ours, frames, truth), self.stock.eval()

        def stock(precision: torch.autocast) -> None:
            with precision:
                twin(*inputs, mode='predict')

        return self.compare(len(frames), lambda: model.detect(batch), stock)

    def train(self) -> dict[str, float]:
        frames, truth = self.frames(self.load.train_frames)
        inputs = stock_inputs(self.ours, frames, truth)
        optimizers = {net: self.optimizer(net.train()) for net in (self.ours, self.stock)}

        def update(net: nn.Module, losses: list[Tensor]) -> None:
            torch.stack([loss.float() for loss in losses]).sum().backward()
            optimizers[net].step()
            optimizers[net].zero_grad()

        def ours() -> None:
            update(self.ours, list(self.ours.loss(frames, truth, self.model.diseases)[0].values()))

        def stock(precision: torch.autocast) -> None:
            with precision:
                losses = self.stock(*inputs, mode='loss')
            terms = [value for name, value in losses.items() if 'loss' in name]
            update(self.stock, [sum(t) if isinstance(t, list) else t for t in terms])  # type: ignore[misc]

        return self.compare(len(frames), ours, stock)

    @staticmethod
    def optimizer(net: nn.Module) -> torch.optim.Optimizer:
        return torch.optim.AdamW([p for p in net.parameters() if p.requires_grad], 1e-7, fused=True)

    def decode(self) -> dict[str, float]:
        if not self.model.decodes:
            return {}
        head = self.model.report_head

        def milliseconds(cases: int) -> float:
            memory = plain_memory(torch.randn(cases, 1, head.width, device=self.device))
            return 1e3 * self.seconds(lambda: beam_search(head, memory, beam_size=3))

        return {'tokens': TOKENS, 'ms_1_case': milliseconds(1), 'ms_16_cases': milliseconds(16)}

    def case(self) -> dict[str, float]:
        """From JPEG files to the report, as `report` does it but for writing the page."""
        cache = self.checkpoint.recipe.frame_cache(keep=False)

        def report(folder: Path) -> None:
            batch = make_batch([find_case(folder)], cache)
            predict(self.checkpoint.teacher, batch, self.checkpoint.reporter())

        with tempfile.TemporaryDirectory() as folder:
            write_frames(Path(folder), self.load.detect_frames)
            elapsed = self.seconds(lambda: report(Path(folder)))
        return {'frames': self.load.detect_frames, 'side': FILE_SIDE, 'ms': 1e3 * elapsed}

    def start_up(self) -> dict[str, float]:
        """A new process that reports on one frame."""
        with tempfile.TemporaryDirectory() as name:
            write_frames(folder := Path(name), 1)
            self.checkpoint.save(folder / 'model.pth')
            verb = ['report', f'{name}/model.pth', f'{name}/0.jpg', '--out', f'{name}/out']
            start = time.perf_counter()
            done = subprocess.run([sys.executable, '-m', 'mmfwsrg', *verb], capture_output=True)
            return {} if done.returncode else {'seconds': time.perf_counter() - start}

"""How work is timed."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch

from mmfwsrg.models.hardware import has_fast_bfloat16

Work = Callable[[], object]


@dataclass(frozen=True)
class Timer:
    device: torch.device
    repeats: int

    def __call__(self, works: Mapping[str, Work]) -> dict[str, float]:
        """Each one's median in seconds, after a warm-up. They take turns, so that a busy moment
        of the machine slows all alike."""
        on_gpu, times = self.device.type == 'cuda', {name: list[float]() for name in works}
        for _ in range(self.repeats + 1 + on_gpu):
            for name, work in works.items():
                start = time.perf_counter()
                work()
                if on_gpu:
                    torch.cuda.synchronize()
                times[name].append(time.perf_counter() - start)
        return {name: statistics.median(own[-self.repeats :]) for name, own in times.items()}

    def precisions(self, work: Work) -> dict[str, Work]:
        """A baseline in each precision that the device is good at."""

        def in_bfloat16() -> None:
            with torch.autocast(self.device.type, torch.bfloat16):
                work()

        fast = {'stock_bfloat16': in_bfloat16} if has_fast_bfloat16(self.device) else {}
        return {'stock_float32': work, **fast}

    def against_stock(self, frames: int, works: Mapping[str, Work]) -> dict[str, float]:
        """Frames a second. `stock` is the better of stock's precisions."""
        rates = {name: frames / seconds for name, seconds in self(works).items()}
        best = max(rate for name, rate in rates.items() if name.startswith('stock'))
        return {'frames': frames, **rates, 'stock': best, 'speedup': rates['ours'] / best}

"""The frozen encoder, and the way from files to a report."""

import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from mmfwsrg.datasets.loader import make_batch
from mmfwsrg.engine.checkpoint import Checkpoint
from mmfwsrg.engine.inference.prediction import predict
from mmfwsrg.io.cases import find_case
from mmfwsrg.io.sealed_store import FOLDER_VARIABLE, SealedStore
from mmfwsrg.structures import Disease, TrueBox
from mmfwsrg.teaching import ClosedFormTeacher, Support, Teacher
from mmfwsrg.teaching.closed_form.grids import USUAL_SIDE

from .inputs import FILE_SIDE, SPOT, random_dinov2, write_frames
from .timing import Timer


class Reporting:
    """`folder` is an empty one for its files."""

    def __init__(self, checkpoint: Checkpoint, timer: Timer, folder: Path, frames: int) -> None:
        self.checkpoint, self.timer, self.folder, self.frames = checkpoint, timer, folder, frames
        self.features = checkpoint.features
        write_frames(folder / 'case', frames)

    def report(self, teacher: Teacher, store: SealedStore | None = None) -> None:
        """As `report` does it, but for writing the page. No feature is in memory."""
        self.forget_features(store)
        cache = self.checkpoint.spec.frame_cache(keep=False)
        batch = make_batch([find_case(self.folder / 'case')], cache)
        predict(teacher, batch, self.checkpoint.reporter())

    def teach(self, store: SealedStore | None = None) -> Teacher:
        self.forget_features(store)
        case = find_case(self.folder / 'case')
        boxed = [
            replace(x, annotated=True, boxes=(TrueBox('spot', SPOT),)) for x in case.frames[:5]
        ]
        return self.checkpoint.teacher.add(
            [Support(Disease('spot'), (replace(case, frames=tuple(boxed)),))]
        )

    def forget_features(self, store: SealedStore | None) -> None:
        if self.features:
            self.features.kept.clear()
            self.features.store = store

    def case(self) -> dict[str, float]:
        seconds = self.timer({'': partial(self.report, self.checkpoint.teacher)})['']
        return {'frames': self.frames, 'side': FILE_SIDE, 'ms': 1e3 * seconds}

    @torch.no_grad()
    def encoder(self) -> dict[str, float]:
        """Beside all twelve blocks in transformers, on the usual grid."""
        if not self.features:
            return {}
        ours, stock = self.features.encoder, random_dinov2().to(self.timer.device)
        picture = torch.randint(256, (1, 3, *[USUAL_SIDE * ours.stride] * 2), dtype=torch.uint8)
        baselines = self.timer.precisions(partial(stock, picture.to(self.timer.device) / 255))
        return self.timer.against_stock(1, {'ours': partial(ours, picture), **baselines})

    def taught(self) -> dict[str, float]:
        """Reporting with twenty taught diseases, beside one."""
        if not self.features:
            return {}
        one = self.teach()
        assert isinstance(one, ClosedFormTeacher)
        copies = [replace(one.taught[0], disease=Disease(f'spot {n}')) for n in range(20)]
        teachers = {'ms_1': one, 'ms_20': replace(one, taught=copies)}
        times = self.timer({name: partial(self.report, x) for name, x in teachers.items()})
        return {k: 1e3 * x for k, x in times.items()} | {'ratio': times['ms_20'] / times['ms_1']}

    def again(self) -> dict[str, float]:
        """Teaching and reporting on frames whose features an earlier command left on the disk."""
        if not self.features:
            return {}
        store, teacher = SealedStore(self.folder / 'features'), self.teach()
        works: dict[str, Callable[..., object]]
        works = {'teach': self.teach, 'report': partial(self.report, teacher)}
        first = {f'ms_first_{name}': work for name, work in works.items()}
        second = {f'ms_second_{name}': partial(work, store) for name, work in works.items()}
        return {name: 1e3 * seconds for name, seconds in self.timer(first | second).items()}

    def start_up(self) -> dict[str, float]:
        """A new process that reports on one frame, beside one that only imports torch."""
        self.checkpoint.save(model := self.folder / 'model.pth')
        verb = ['report', model, self.folder / 'case/0.jpg', '--out', self.folder / 'out']
        commands = {
            'seconds': ['-m', 'mmfwsrg', *map(str, verb), '--device', str(self.timer.device)],
            'import_seconds': ['-c', 'import torch, torchvision'],
        }
        run = partial(
            subprocess.run,
            capture_output=True,
            check=True,
            env=os.environ | {FOLDER_VARIABLE: 'off'},
        )
        try:
            times = self.timer({k: partial(run, [sys.executable, *x]) for k, x in commands.items()})
        except subprocess.CalledProcessError:  # The model has parts that only --import registers.
            return {}
        return times | {'ratio': times['seconds'] / times['import_seconds']}

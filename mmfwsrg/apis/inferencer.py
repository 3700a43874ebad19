"""Reports for new cases, and new diseases, from a checkpoint alone."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.datasets.images import find_case
from mmfwsrg.datasets.loader import in_batches, make_batch, prefetch
from mmfwsrg.engine.checkpoint import Checkpoint, load_checkpoint
from mmfwsrg.engine.teaching import teach
from mmfwsrg.errors import UserError
from mmfwsrg.models.generator import detect
from mmfwsrg.structures import Case, CaseReport
from mmfwsrg.structures.tensors import CaseBatch

Location = str | PathLike[str]
OnError = Callable[[str, Exception], None]


class ReportInferencer:
    """`device` is the GPU if there is one. With `amp=False` all runs in float32."""

    def __init__(
        self, checkpoint: Location, device: str | None = None, amp: bool | None = None
    ) -> None:
        self.checkpoint: Checkpoint = load_checkpoint(Path(checkpoint), device)
        self.checkpoint.model.extractor.amp = amp
        self.frames = FrameCache(self.checkpoint.recipe.canvas, keep=False)

    @property
    def diseases(self) -> list[str]:
        return list(self.checkpoint.model.diseases.names)

    @property
    def taught(self) -> dict[str, int]:
        """The number of examples of each disease that was taught after training."""
        return dict(self.checkpoint.model.diseases.shots)

    def __call__(self, cases: Location | Iterable[Location]) -> list[dict[str, Any]]:
        """For each folder of frames or single image, what `report` writes to `<case>.json`."""
        paths = [cases] if isinstance(cases, str | PathLike) else cases
        return [report.to_json() for _, report in self.reports(map(Path, paths))]

    def reports(
        self, paths: Iterable[Path], on_error: OnError | None = None
    ) -> Iterator[tuple[Case, CaseReport]]:
        """A case that cannot be read raises, or goes to `on_error` while the others go on."""
        model, search = self.checkpoint.model, self.checkpoint.recipe.search
        for batch in prefetch(self.batches(paths, on_error)):
            # Only a streamed case, which is alone in its batch, still has frames to read.
            with excused(batch.cases[0].id, on_error):
                [found] = detect([(model, model.diseases.mask())], batch.frames)
                yield from zip(batch.cases, model.predict(batch, found, **search))

    def batches(self, paths: Iterable[Path], on_error: OnError | None) -> Iterator[CaseBatch]:
        def found() -> Iterator[Case]:
            for path in paths:
                with excused(str(path), on_error):
                    yield find_case(path)

        for cases in in_batches(found(), self.frames):
            try:
                yield make_batch(cases, self.frames, stream=True)
            except (UserError, OSError):
                for case in cases:
                    with excused(case.id, on_error):
                        yield make_batch([case], self.frames)

    def teach(
        self, support: Location, data: Location | None = None, text_encoder: str | None = None
    ) -> dict[str, tuple[int, int]]:
        """Adds the diseases boxed in the dataset folder `support`; no file changes.

        With `data`, the training dataset, it also fine-tunes. Returns for each new disease how
        many of its support lesions the model now finds, and how many there are.
        """
        checkpoint = self.checkpoint
        if text_encoder:
            recipe = replace(checkpoint.recipe, text_encoder=text_encoder)
            checkpoint = Checkpoint(recipe, checkpoint.model)
        self.checkpoint, found = teach(checkpoint, Path(support), Path(data) if data else None)
        return found

    def save(self, path: Location) -> None:
        """Writes the model with all that it was taught. It never overwrites a file."""
        require_free(Path(path))
        self.checkpoint.save(Path(path))


def require_free(path: Path) -> None:
    if path.exists():
        raise UserError(f'{path} exists, and a checkpoint is never overwritten. Choose a new name.')


@contextmanager
def excused(case: str, on_error: OnError | None) -> Iterator[None]:
    try:
        yield
    except (UserError, OSError) as error:
        if on_error is None:
            raise
        on_error(case, error)

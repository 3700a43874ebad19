"""A few frames of each class with their true boxes, to see whether a dataset was read right."""

import re
from collections.abc import Collection
from pathlib import Path

from mmfwsrg.datasets.support import draw_support
from mmfwsrg.files import atomic_write
from mmfwsrg.io.images.reader import read_frame
from mmfwsrg.structures import Dataset, Frame

from .colours import Colours, disease_colours
from .overlays import draw_boxes

SAMPLES, LARGEST_SIDE = 3, 1024


def draw_samples(dataset: Dataset, skipped: Collection[str], out: Path) -> int:
    """Returns how many files it wrote. `skipped` are names of frames."""
    names = [disease.name for disease in dataset.diseases]
    count = 0
    for i, (name, frames) in enumerate(draw_support(dataset.cases, (), names, SAMPLES, 0).items()):
        stem = re.sub(r'\W+', '_', name)[:40]
        for j, frame in enumerate(frame for frame in frames if frame.name not in skipped):
            _draw(frame, out / f'{i + 1:02}_{stem}_{j + 1}.jpg', disease_colours(names))
            count += 1
    return count


def _draw(frame: Frame, path: Path, colours: Colours) -> None:
    boxes = [(box.bbox, 'ignored' if box.ignore else box.disease) for box in frame.boxes]
    image = draw_boxes(read_frame(frame), boxes, colours)
    image.thumbnail((LARGEST_SIDE, LARGEST_SIDE))
    with atomic_write(path) as file:
        image.save(file, 'JPEG', quality=90)

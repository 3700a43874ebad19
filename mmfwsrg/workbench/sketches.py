"""The cases' sketches, in one file that is read a little at a time."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from mmfwsrg.apis.interactive import InteractiveModel

from .workspace import Workspace

CASES_AT_ONCE = 16


class Sketches:
    """A case's id is its place in the file."""

    def __init__(self, workspace: Workspace) -> None:
        self.db, self.path = workspace, workspace.cache / 'sketches'
        if not self.path.exists():
            self.clear()

    def clear(self) -> None:
        self.db.run('UPDATE cases SET sketched = 0')
        self.path.write_bytes(b'')

    def add(self, id_: int, sketch: np.ndarray) -> None:
        with self.path.open('r+b') as file:
            file.seek(id_ * sketch.nbytes)
            file.write(sketch.tobytes())
        self.db.run('UPDATE cases SET sketched = 1 WHERE id = ?', id_)

    def estimate(self, model: InteractiveModel, name: str) -> dict[int, float]:
        """The score of a taught disease in each sketched case."""
        ids = set(self.db.column('SELECT id FROM cases WHERE sketched AND error IS NULL'))
        kind = model.sketch_type(name)

        def scores(start: int) -> Sequence[tuple[int, float]]:
            sketches = np.fromfile(self.path, kind, CASES_AT_ONCE, offset=start * kind.itemsize)
            return list(enumerate(model.estimate(name, sketches), start))

        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            parts = pool.map(scores, sorted({id_ - id_ % CASES_AT_ONCE for id_ in ids}))
            return {id_: score for part in parts for id_, score in part if id_ in ids}

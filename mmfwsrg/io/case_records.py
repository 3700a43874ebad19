"""A case as plain values, so that it can be opened again without reading its headers.

With a `root`, paths are relative to it, and that folder can move.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmfwsrg.structures import Case, Frame

from .ordering import together

FRAME_FACTS = ('name', 'width', 'height', 'page', 'spacing', 'laterality', 'time')


def case_to_plain(case: Case, root: Path | None = None) -> dict[str, Any]:
    frames = [
        {'path': _relative(x.path, root), **{key: getattr(x, key) for key in FRAME_FACTS}}
        for x in case.frames
    ]
    facts = {key: getattr(case, key) for key in ('id', 'patient_id', 'skipped', 'study')}
    return {**facts, 'source': _relative(Path(str(case.source)), root), 'frames': frames}


def case_from_plain(plain: Mapping[str, Any], root: Path | None = None) -> Case:
    def frame(facts: Mapping[str, Any]) -> Frame:
        path, spacing = Path(root or '', facts['path']), facts['spacing']
        return replace(
            Frame(**facts), path=path, spacing=spacing and tuple(spacing), annotated=False
        )

    return replace(
        Case(**plain),
        frames=together(list(map(frame, plain['frames']))),
        source=str(Path(root or '', plain['source'])),
        skipped=tuple((name, reason) for name, reason in plain['skipped']),
    )


def stamp_of(case: Case, root: Path | None = None) -> str:
    """It changes whenever a file of the case may have. It reads none of them."""
    facts = [(_relative(x, root), (s := x.stat()).st_size, s.st_mtime_ns) for x in files_of(case)]
    return hashlib.sha256(ascii((facts, [x.name for x in case.frames])).encode()).hexdigest()


def files_of(case: Case) -> list[Path]:
    return list(dict.fromkeys(frame.path for frame in case.frames))


def _relative(path: Path, root: Path | None) -> str:
    return (path.relative_to(root) if root else path).as_posix()

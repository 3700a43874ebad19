"""One-way digests of frames, by which a checkpoint knows the patients it has learned from."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache, cached
from PIL import Image
from scipy.fft import dctn

from mmfwsrg.errors import UserError
from mmfwsrg.io.images.reader import map_frames, read_values, version_of
from mmfwsrg.structures import Case, Frame

from .roles import History

Stored = Mapping[str, Any]
"""`train` and `val` list digests, `taught` does so for each disease, and `looks` for all."""
MOST_SHARING = 2
"""A frame that more patients share is a logo or a title, and tells of none of them."""
RESAVED_SHARE, FEWEST_RESAVED = 0.1, 5


class Fingerprint(NamedTuple):
    pixels: str
    """The same whatever the file's name, tags and lossless format."""
    look: str | None
    """Of its coarse pattern, which mostly survives resizing and JPEG. None for a blank frame."""


def fingerprints_of(used: Mapping[str, Sequence[Case]]) -> dict[str, Any]:
    """They are sorted, so that they do not tell which frames are one patient's."""
    prints = _read(frame for cases in used.values() for case in cases for frame in case.frames)
    patients: dict[tuple[str, str], set[Fingerprint]] = defaultdict(set)
    for key, case in ((key, case) for key, cases in used.items() for case in cases):
        patients[key, case.patient] |= {prints[x] for x in case.frames if x in prints}
    sharing = Counter(x for own in patients.values() for x in own)
    stored: dict[str, set[Any]] = {key: set() for key in (*used, 'looks')}
    for (key, _), own in patients.items():
        telling = {x for x in own if x.look and sharing[x] <= MOST_SHARING} or own
        stored[key] |= {x.pixels for x in telling}
        stored['looks'] |= {x.look for x in telling if x.look}
    return {key: sorted(digests) for key, digests in stored.items()}


def merged(first: Stored, second: Stored) -> dict[str, Any]:
    return {
        key: sorted({*first.get(key, ()), *second.get(key, ())})
        for key in ('train', 'val', 'looks')
    }


def history_of(cases: Sequence[Case], stored: Stored) -> History:
    """Which of these cases' frames the checkpoint has met."""
    prints = _read(frame for case in cases for frame in case.frames)
    taught = {digest for digests in stored.get('taught', {}).values() for digest in digests}
    known = [set(stored.get('train', ())), set(stored.get('val', ())), taught]
    names = [frozenset(x.name for x in prints if prints[x].pixels in own) for own in known]
    met, looks = frozenset().union(*names), set(stored.get('looks', ()))
    alike = {prints[x].look for x in prints if x.name not in met} & looks
    alike -= {prints[x].look for x in prints if x.name in met}
    if len(alike) >= max(FEWEST_RESAVED, RESAVED_SHARE * len(looks)):
        raise UserError(
            f'{len(alike):,} frames look like training frames that were resized or saved again, so '
            'the training patients cannot all be recognised. Use the frames that it was trained on.'
        )
    return History(*names)


def content_digest(cases: Sequence[Case]) -> str:
    """It changes with any frame, box or report."""
    prints = _read(frame for case in cases for frame in case.frames)
    facts = [
        (case.report, [(prints.get(x, [''])[0], x.annotated, repr(x.boxes)) for x in case.frames])
        for case in cases
    ]
    return _digest(json.dumps(facts).encode())


def _read(frames: Iterable[Frame]) -> dict[Frame, Fingerprint]:
    """Less those that cannot be decoded: whatever needs their pixels names the fault."""
    return map_frames(_fingerprint, list(frames), 'Fingerprinting')


@cached(LRUCache(2**18), key=version_of, lock=Lock())
def _fingerprint(frame: Frame) -> Fingerprint | None:
    try:
        values = read_values(frame)
    except UserError:
        return None
    grey = Image.fromarray(
        np.nan_to_num(values if values.ndim == 2 else values[..., 1]).astype(np.float32)
    )
    pattern = dctn(np.asarray(grey.resize((32, 32), Image.Resampling.BOX)))[:8, :8]
    low, high = grey.getextrema()
    look = _digest((pattern > np.median(pattern)).tobytes()) if low != high else None
    return Fingerprint(_digest(repr(values.shape).encode() + values.tobytes()), look)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]

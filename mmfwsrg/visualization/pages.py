"""Self-contained HTML pages: a case's report beside its evidence, and the list of cases."""

import base64
import io
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from PIL import Image, ImageOps

from mmfwsrg.files import atomic_write
from mmfwsrg.io.images.reader import read_frame
from mmfwsrg.structures import Box, Case, CaseReport, Frame

from .findings import best_frame, best_of_each_disease
from .overlays import READABLE_SIDE, disease_colour

LARGEST_SIDE = 1280
PIXELS_PER_PAGE = 64_000_000
"""The frames of a long case share this budget. Those that the report rests on stay large."""
READERS = 4
"""Bounds memory, as each thread may hold a full-size frame."""
BASES = {
    'measured': 'Computed from the boxes or the file',
    'predicted': 'Predicted from the pixels or the boxes, and validated on held-out patients',
    'standard': 'Makes no claim about this patient',
    'edited': 'Written by a person',
    'unchecked': 'Free text that nothing has checked',
}


@dataclass(frozen=True, slots=True)
class IndexEntry:
    page: str
    """The file name of the case's page, which lies beside the index."""
    report: CaseReport


def write_page(
    path: Path,
    case: Case,
    report: CaseReport,
    taught: Mapping[str, int],
    show_truth: bool = False,
) -> None:
    """`taught` gives each taught disease's number of examples.

    Without `show_truth`, the file holds nothing of the reference report or the true boxes.
    """
    diseases = [lesion.disease for lesion in best_of_each_disease(report.lesions)]
    by_id = {lesion.id: lesion for lesion in report.lesions}
    linked = [best_of_each_disease(by_id[i] for i in s.lesions) for s in report.sentences]
    _write(
        path,
        'case.html',
        case=case,
        report=report,
        taught=taught,
        bases=BASES,
        show_truth=show_truth,
        colours=_colours(diseases),
        sentences=zip(report.sentences, linked),
        pictures=_embed_frames(case, report),
        data=_script_data(case, report, diseases, show_truth),
    )


def write_index(path: Path, entries: Sequence[IndexEntry], failures: Mapping[str, str]) -> None:
    """`failures` gives the reason for each case that has no page."""
    rows = [
        (quote(os.fsencode(x.page)), x.report, best_of_each_disease(x.report.counted))
        for x in entries
    ]
    colours = _colours(sorted({lesion.disease for *_, found in rows for lesion in found}))
    _write(path, 'index.html', rows=rows, colours=colours, failures=failures)


def _colours(diseases: Iterable[str]) -> dict[str, str]:
    colours: dict[str, str] = {}
    for disease in diseases:
        colours[disease] = disease_colour(disease, taken=colours.values())
    return colours


def _script_data(
    case: Case, report: CaseReport, diseases: Sequence[str], show_truth: bool
) -> dict[str, Any]:
    numbers = {frame.name: i for i, frame in enumerate(case.frames)}
    return {
        'threshold': report.threshold,
        'linked': report.linked,
        'start': numbers[best_frame(case, report).name],
        'diseases': list(_colours(diseases).items()),
        'sentences': [sentence.lesions for sentence in report.sentences],
        'frames': [_frame_data(frame, show_truth) for frame in case.frames],
        # Rows, not objects: a long case has tens of thousands of lesions.
        'lesions': [
            (
                x.id,
                numbers[x.frame],
                diseases.index(x.disease),
                x.score,
                int(x.counted),
                _percentages(x.bbox, case.frames[numbers[x.frame]]),
            )
            for x in report.lesions
        ],
    }


def _frame_data(frame: Frame, show_truth: bool) -> dict[str, Any]:
    return {
        'name': frame.name,
        'aspect': frame.width / frame.height,
        'unannotated': show_truth and not frame.annotated,
        'truth': [
            {'disease': box.disease, 'ignore': box.ignore, 'box': _percentages(box.bbox, frame)}
            for box in (frame.boxes if show_truth else ())
        ],
    }


def _percentages(box: Box, frame: Frame) -> list[float]:
    return [round(100 * x / side, 2) for x, side in zip(box, (frame.width, frame.height) * 2)]


def _embed_frames(case: Case, report: CaseReport) -> list[str]:
    large = {lesion.frame for lesion in best_of_each_disease(report.counted)}
    large.add(best_frame(case, report).name)
    share = min(LARGEST_SIDE, math.isqrt(PIXELS_PER_PAGE // len(case.frames)))

    def embed(frame: Frame) -> str:
        limit = LARGEST_SIDE if frame.name in large else share
        # A browser's own enlargement of a small frame is blocky.
        side = min(limit, max(frame.width, frame.height, READABLE_SIDE))
        return as_data_url(ImageOps.contain(read_frame(frame, side), (side, side)))

    with ThreadPoolExecutor(READERS) as pool:
        return list(pool.map(embed, case.frames))


def as_data_url(picture: Image.Image) -> str:
    picture.save(jpeg := io.BytesIO(), 'JPEG', quality=82)
    return 'data:image/jpeg;base64,' + base64.b64encode(jpeg.getvalue()).decode()


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies['json.dumps_kwargs'] = {'separators': (',', ':')}
    return environment


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


def _write(path: Path, template: str, **values: Any) -> None:
    with atomic_write(path) as file:
        # A file name that is not valid UTF-8 reaches here with characters that cannot be encoded.
        file.write(render(template, **values).encode(errors='replace'))

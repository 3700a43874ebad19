"""A row for each finding, as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from mmfwsrg.files import write_text

from ..values import no_formula
from .stored import StoredReport

FILE_NAME = 'findings.csv'
COLUMNS = (
    *('case', 'source', 'disease', 'taught', 'laterality', 'place', 'descriptions', 'count'),
    *('long', 'short', 'unit', 'score', 'frame', 'x1', 'y1', 'x2', 'y2', 'frames', 'text', 'note'),
    *('origin', 'edited', 'reviewed'),
)


def export_table(folder: Path, reports: Iterable[StoredReport]) -> Path:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS)
    writer.writeheader()
    for row in (row for report in reports for row in _rows(report)):
        writer.writerow({key: no_formula(x) if isinstance(x, str) else x for key, x in row.items()})
    # Without the byte-order mark, Excel takes the file for another encoding.
    write_text(folder / FILE_NAME, f'\ufeff{text.getvalue()}')
    return folder / FILE_NAME


def _rows(report: StoredReport) -> Iterator[dict[str, Any]]:
    """Each with the score, the frame and the box of its best lesion."""
    content = report.content
    lesions = {lesion['id']: lesion for lesion in content['lesions']}
    for finding in content['findings']:
        best, own = lesions[min(finding['lesions'])], set(finding['lesions'])
        sentences = [x for x in content['sentences'] if own.intersection(x['lesions'])]
        yield {
            'case': report.name,
            **{key: content[key] for key in ('source', 'note')},
            **{key: finding[key] for key in ('disease', 'taught', 'laterality', 'place', 'count')},
            **{key: ' | '.join(finding[key]) for key in ('descriptions', 'frames')},
            **finding['size'],
            **{key: best[key] for key in ('score', 'frame')},
            **dict(zip(('x1', 'y1', 'x2', 'y2'), best['bbox'])),
            'text': ' '.join(x['text'] for x in sentences),
            'origin': ' | '.join(sorted({lesions[id_].get('origin', 'model') for id_ in own})),
            'edited': any(x.get('basis') == 'edited' for x in sentences),
            'reviewed': content.get('reviewed', False),
        }

"""The page that lists a folder's cases."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from mmfwsrg.structures import CaseReport

from .colours import Colours, disease_colours
from .findings import best_of_each_disease
from .rendering import render, write_html

ROWS_AT_ONCE = 200


@dataclass(frozen=True, slots=True)
class IndexEntry:
    page: str
    """The file name of the case's page, which lies beside the index."""
    case: str
    text: str
    note: str | None
    found: Mapping[str, float]
    """The best score of each counted disease."""
    truth: Collection[str] | None
    """None where it is not shown, or where the model has no boxes to hold against it."""

    @classmethod
    def of(
        cls, page: str, report: CaseReport, truth: Collection[str] | None = None
    ) -> 'IndexEntry':
        found = {x.disease: x.score for x in best_of_each_disease(report.counted)}
        truth = None if report.threshold is None else truth
        return cls(page, report.case, report.report, report.note, found, truth)

    @property
    def link(self) -> str:
        return quote(os.fsencode(self.page))

    @property
    def missed(self) -> list[str]:
        return sorted(name for name in self.truth or () if name not in self.found)

    @property
    def false(self) -> list[str]:
        return [name for name in self.found if self.truth is not None and name not in self.truth]


def write_index(
    path: Path,
    entries: Sequence[IndexEntry],
    colours: Colours,
    taught: Collection[str],
    failures: Mapping[str, str],
) -> None:
    """`failures` gives the reason for each case that has no page."""
    diseases = sorted({name for x in entries for name in (*x.found, *x.missed)})
    html = render(
        'index.html',
        entries=entries,
        diseases=diseases,
        colours=disease_colours(diseases, colours),
        taught=taught,
        failures=failures,
        wrong=sum(bool(x.missed or x.false) for x in entries),
        has_truth=any(x.truth is not None for x in entries),
        rows_at_once=ROWS_AT_ONCE,
    )
    write_html(path, html)

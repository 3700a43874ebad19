"""The page that lists a folder's cases."""

import json
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from markupsafe import Markup

from mmfwsrg.structures import CaseReport

from .colours import Colours, disease_colours, legend
from .highlights import best_of_each_disease
from .rendering import render, write_html

LISTED_WITHOUT_SCRIPTS = 1000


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
    entries: Iterable[IndexEntry],
    colours: Colours,
    taught: Collection[str],
    failures: Mapping[str, str],
) -> None:
    """`failures` gives the reason for each case that has no page."""
    numbers: dict[str, int] = {}
    texts: dict[str, int] = {}
    rows, first, has_truth, wrong = [], list[IndexEntry](), False, 0

    def number(table: dict[str, int], value: str) -> int:
        return table.setdefault(value, len(table))

    for x in entries:
        # As `index.js` reads them. Many cases share a text, so each is stored once.
        found = [
            (number(numbers, k), max(0.01, round(s, 2)), int(k in x.false))
            for k, s in x.found.items()
        ]
        found += [(number(numbers, name), 0, 1) for name in x.missed]
        stem, text, note = (
            x.link.removesuffix('.html'),
            number(texts, x.text),
            number(texts, x.note or ''),
        )
        rows.append(
            json.dumps(
                [stem, x.case if x.case != stem else 0, text, note, found], separators=(',', ':')
            )
        )
        first += [x] * (len(first) < LISTED_WITHOUT_SCRIPTS)
        has_truth, wrong = has_truth or x.truth is not None, wrong + bool(x.missed or x.false)
    colours = disease_colours(numbers, colours)
    diseases = [
        x | {'taught': x['name'] in taught} for x in legend({k: colours[k] for k in numbers})
    ]
    # A `<` occurs only inside strings, where it could end the script.
    table = Markup(f'[{",".join(rows)}]'.replace('<', '\\u003c'))
    values = dict(diseases=diseases, texts=list(texts), rows=table, first=first, failures=failures)
    write_html(
        path, render('index.html', total=len(rows), wrong=wrong, has_truth=has_truth, **values)
    )

"""Writes a comparison as Markdown, LaTeX and CSV. Users' names stay text in all three."""

import csv
import html
import io
import re
from collections.abc import Sequence

from mmfwsrg.io.values import no_formula

from .comparison import Comparison
from .tables import Cell, Table, legend, tables

# An underscore between two letters or digits is plain text in Markdown.
_MARKDOWN_SIGNS = re.compile(r'[\\`*|~$]|(?<=\])[(\[]|(?<![^\W_])_|_(?![^\W_])')
_LATEX_SIGNS = str.maketrans(
    {sign: f'\\{sign}' for sign in '&%$#_{}'}
    | {sign: f'{{{sign}}}' for sign in '[]*'}
    | {'\\': r'\textbackslash{}', '~': r'\textasciitilde{}', '^': r'\textasciicircum{}'}
    | {'<': r'\textless{}', '>': r'\textgreater{}', '|': r'\textbar{}'}
)
_CSV_HEADER = (
    *('model', 'kind', 'metric', 'value', 'low', 'high'),
    *('difference', 'difference_low', 'difference_high', 'p'),
)


def to_markdown(comparison: Comparison) -> str:
    notes = '\n'.join(f'- {_markdown(note)}' for note in comparison.notes)
    parts = [*map(_markdown_table, tables(comparison)), _markdown(legend(comparison)), notes]
    return '\n\n'.join(filter(None, parts)) + '\n'


def to_latex(comparison: Comparison) -> str:
    """Needs the booktabs package."""
    return '\n'.join(_latex_table(table, legend(comparison)) for table in tables(comparison))


def to_csv(comparison: Comparison) -> str:
    """One line for each model and metric, at full precision."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_CSV_HEADER)
    for row in comparison.rows:
        who = [no_formula(row.name), 'control' if row.is_control else 'run']
        for key, value in row.values.items():
            gap = row.differences.get(key)
            test = [gap.value, *gap.interval, gap.p] if gap else [None] * 4
            span = row.intervals.get(key, [None, None])
            writer.writerow([*who, no_formula(key), value, *span, *test])
    return text.getvalue()


def _markdown(text: str) -> str:
    escaped = _MARKDOWN_SIGNS.sub(r'\\\g<0>', ' '.join(text.split()))
    return html.escape(escaped, quote=False)


def _markdown_table(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return f'| {" | ".join(cells)} |'

    def styled(cell: Cell) -> str:
        emphasis = '**' * cell.best + '*' * cell.control
        return emphasis + _markdown(cell.text) + emphasis + '†' * cell.significant

    rule = ['---', *['--:'] * (len(table.header) - 1)]
    rows = [table.header, rule, *([styled(cell) for cell in row] for row in table.rows)]
    return '\n'.join([_markdown(table.caption), '', *map(line, rows)])


def _latex(text: str) -> str:
    return ' '.join(text.split()).translate(_LATEX_SIGNS)


def _latex_table(table: Table, explanation: str) -> str:
    def line(cells: Sequence[str]) -> str:
        return ' & '.join(cells) + r' \\'

    def styled(cell: Cell) -> str:
        text = _latex(cell.text)
        if cell.best or cell.control:
            text = rf'\text{"bf" if cell.best else "it"}{{{text}}}'
        return text + r'$^\dagger$' * cell.significant

    lines = [
        r'\begin{table}[ht]\centering',
        rf'\caption{{{_latex(f"{table.caption} {explanation}")}}}',
        rf'\begin{{tabular}}{{l{"r" * (len(table.header) - 1)}}}',
        r'\toprule',
        line(table.header),
        r'\midrule',
        *(line([styled(cell) for cell in row]) for row in table.rows),
        r'\bottomrule',
        r'\end{tabular}',
        r'\end{table}',
    ]
    return '\n'.join(lines) + '\n'

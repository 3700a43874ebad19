"""What the comparison's tables hold. `markup` writes them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..bootstrap import LEVEL
from .comparison import FEW_PATIENTS, Comparison, Row
from .groups import Group

SIGNIFICANCE = 1 - LEVEL / 100
HEADLINES = {'disease_F1': 'Disease F1', 'CIDEr': 'CIDEr', 'bbox_mAP_50': 'AP50'}
_GROUPS = {
    'text overlap': {
        **{f'BLEU_{n}': f'B{n}' for n in (1, 2, 3, 4)},
        'METEOR': 'METEOR',
        'ROUGE_L': 'ROUGE-L',
        'CIDEr': 'CIDEr',
    },
    'claims': {'claim_precision': 'Claim P', 'claim_recall': 'Claim R', 'claim_F1': 'Claim F1'},
    'findings': {
        'disease_F1': 'Disease F1',
        'bbox_mAP': 'AP',
        'bbox_mAP_50': 'AP50',
        'lesion_AP_50': 'Lesion AP50',
        'grounding_precision': 'Ground. P',
        'grounding_recall': 'Ground. R',
    },
    'novel and seen diseases': {
        'novel_disease_F1': 'Novel F1',
        'seen_disease_F1': 'Seen F1',
        'novel_CIDEr': 'Novel CIDEr',
        'novel_bbox_mAP_50': 'Novel AP50',
        'seen_bbox_mAP_50': 'Seen AP50',
        'seen_bbox_mAP_50_before': 'Seen AP50 before',
    },
}
_NULL = 'n/a'


@dataclass(frozen=True)
class Cell:
    text: str
    best: bool = False
    significant: bool = False
    control: bool = False


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[list[Cell]]


def tables(comparison: Comparison) -> list[Table]:
    """For each setting: Table 1's columns, the findings, and the headline scores in full."""
    found = []
    for setting in comparison.settings:
        facts = _facts(comparison.runs, setting)
        for group, columns in _GROUPS.items():
            headers = {f'{setting}/{key}': header for key, header in columns.items()}
            found.append(_score_table(f'{setting}: {group}. {facts}', headers, comparison))
        found.append(_interval_table(f'{setting}: intervals. {facts}', setting, comparison))
    return [table for table in found if table.rows]


def legend(comparison: Comparison) -> str:
    text = f'Controls are in italics. Brackets hold {LEVEL}% bootstrap intervals over patients.'
    if any(len(group.runs) > 1 for group in comparison.runs):
        text += ' A row of several seeds or folds is their mean, and includes their spread.'
    if single := [group.name for group in comparison.runs if len(group.runs) == 1]:
        which = '' if len(single) == len(comparison.runs) else f' for {", ".join(single)}'
        text += f" One training run{which}, so training's own spread is left out."
    if comparison.ranked:
        return (
            f'{text} The best run is in bold. A dagger marks p < {SIGNIFICANCE:.2f} in a paired '
            f'bootstrap test against {comparison.runs[0].name}, without correction for many tests; '
            f'under {FEW_PATIENTS} patients there is no test. The controls are those of that run.'
        )
    return text + ' The runs are not ranked: their cases may differ.' * (len(comparison.runs) > 1)


def _facts(runs: Sequence[Group], setting: str) -> str:
    facts = [(x.name, _run_facts(x, setting)) for x in runs if setting in x.record['settings']]
    if len({text for _, text in facts}) == 1:
        return facts[0][1]
    return ' '.join(f'{name}: {text}' for name, text in facts)


def _run_facts(run: Group, setting: str) -> str:
    about, counts = run.record.get('run', {}), run.record['settings'][setting]
    parts = [
        f'{about["protocol"].capitalize()}-level protocol' if 'protocol' in about else '',
        _counted(counts['patients'], 'patient'),
        _counted(run.record['metrics'][f'{setting}/cases'], 'case'),
    ]
    if not setting.endswith('seen'):
        parts[-1] += f' a draw, {_counted(counts["draws"], "draw")}'
        parts.append(f'K = {about["shots"]}' if 'shots' in about else '')
    seeds = min(map(len, run.folds.values()))
    parts += [_counted(n, noun) for n, noun in ((len(run.folds), 'fold'), (seeds, 'seed')) if n > 1]
    return ', '.join(filter(None, parts)) + '.'


def _counted(count: float, noun: str) -> str:
    return f'{round(count, 1):g} {noun}{"s" * (count != 1)}'


def _score_table(caption: str, headers: dict[str, str], comparison: Comparison) -> Table:
    rows = [x for x in comparison.rows if any(x.values.get(key) is not None for key in headers)]
    keys = [key for key in headers if any(row.values.get(key) is not None for row in rows)]
    cells = [[_name(row), *(_score(row, key, comparison) for key in keys)] for row in rows]
    return Table(caption, ['Model', *(headers[key] for key in keys)], cells)


def _name(row: Row) -> Cell:
    return Cell(row.name, control=row.is_control)


def _score(row: Row, key: str, comparison: Comparison) -> Cell:
    if (value := row.values.get(key)) is None:
        return Cell(_NULL)
    rivals = [x.values.get(key) for x in comparison.rows if not x.is_control]
    shown = [round(rival, 3) for rival in rivals if rival is not None]
    is_contest = comparison.ranked and not row.is_control and len(set(shown)) > 1
    return Cell(
        f'{value:.3f}',
        best=is_contest and round(value, 3) == max(shown),
        significant=key in row.differences and row.differences[key].p < SIGNIFICANCE,
    )


def _interval_table(caption: str, setting: str, comparison: Comparison) -> Table:
    header = ['Model', 'Score', 'Value', *(['Difference', 'p'] if comparison.ranked else [])]
    rows = [
        [_name(row), Cell(title), *_in_full(row, key)][: len(header)]
        for name, title in HEADLINES.items()
        for row in comparison.rows
        if (key := f'{setting}/{name}') in row.intervals
    ]
    return Table(caption, header, rows)


def _in_full(row: Row, key: str) -> Iterator[Cell]:
    low, high = row.intervals[key]
    yield Cell(f'{row.values[key]:.3f} [{low:.3f}, {high:.3f}]')
    gap = row.differences.get(key)
    yield Cell('{:+.3f} [{:+.3f}, {:+.3f}]'.format(gap.value, *gap.interval) if gap else '')
    yield Cell(f'{gap.p:.3f}' if gap else '')

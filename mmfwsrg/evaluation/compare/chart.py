"""The comparison's plot: headline scores with their intervals, beside the controls."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mmfwsrg.files import atomic_write

from .comparison import Comparison, Row
from .tables import HEADLINES


def save_chart(comparison: Comparison, path: Path) -> None:
    rows, settings = comparison.rows, comparison.settings
    height = len(settings) * (0.9 + 0.25 * len(rows))
    figure = Figure(figsize=(11, height), layout='constrained')
    grid = figure.subplots(len(settings), len(HEADLINES), sharey=True, squeeze=False)
    for setting, panels in zip(settings, grid):
        for (key, title), axes in zip(HEADLINES.items(), panels):
            _draw_scores(axes, rows, f'{setting}/{key}')
            axes.set_title(f'{setting}: {title}', loc='left', fontsize=10)
        names = [row.name if len(row.name) < 48 else f'{row.name[:46]}…' for row in rows]
        panels[0].set_yticks(range(len(rows)), names, parse_math=False)
        panels[0].set_ylim(len(rows) - 0.5, -0.5)
    with atomic_write(path) as file:
        figure.savefig(file, format='png', dpi=120)


def _draw_scores(axes: Axes, rows: Sequence[Row], key: str) -> None:
    for place, row in enumerate(rows):
        colour = 'tab:gray' if row.is_control else 'tab:blue'
        if (value := row.values.get(key)) is not None:
            axes.plot(value, place, 's' if row.is_control else 'o', color=colour, clip_on=False)
        if key in row.intervals:
            axes.plot(row.intervals[key], [place, place], color=colour)
    if not axes.lines:
        axes.text(0.5, 0.5, 'not measured', ha='center', color='gray', transform=axes.transAxes)
    axes.set_xlim(0, None if key.endswith('CIDEr') else 1)
    axes.grid(axis='x', alpha=0.3)
    axes.spines[['top', 'right']].set_visible(False)

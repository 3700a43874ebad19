"""Training curves, and a sheet of cases with their boxes and reports."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

from mmfwsrg.files import atomic_write
from mmfwsrg.io.images.reader import read_frame
from mmfwsrg.structures import Case, CaseReport

from .colours import Colours
from .highlights import best_frame
from .overlays import READABLE_SIDE, draw_boxes

CURVES_PER_ROW = 4
LINE_LENGTH = 56
REPORT_LINES = 7


def plot_curves(records: Sequence[Mapping[str, float]], path: Path) -> None:
    """One panel for each loss and each `val/` metric, as their scales differ too much to share."""
    names = dict.fromkeys(name for record in records for name in record)
    curves = sorted(
        (name for name in names if 'loss' in name or name.startswith('val/')),
        key=lambda name: name.startswith('val/'),
    )
    columns = max(1, min(CURVES_PER_ROW, len(curves)))
    rows = max(1, -(-len(curves) // columns))
    figure = Figure(figsize=(3.4 * columns, 2.5 * rows), layout='constrained')
    for number, name in enumerate(curves, 1):
        _draw_curve(figure.add_subplot(rows, columns, number), name, records)
    _save(figure, path)


def plot_cases(path: Path, examples: Sequence[tuple[Case, CaseReport]], colours: Colours) -> None:
    """One row a case: its best frame with the predicted boxes, and both of its reports."""
    rows = max(1, len(examples))
    figure = Figure(figsize=(9.4, 3.8 * rows))
    grid = figure.add_gridspec(rows, 2, width_ratios=(2, 3), wspace=0.05, hspace=0.05)
    grid.update(left=0.015, right=0.985, bottom=0.04 / rows, top=1 - 0.04 / rows)
    for row, (case, report) in enumerate(examples):
        picture, text = figure.add_subplot(grid[row, 0]), figure.add_subplot(grid[row, 1])
        picture.imshow(_boxed_best_frame(case, report, colours))
        _write(text, 1, case.id, fontsize=13, fontweight='bold')
        _write_report(text, 0.9, 'Generated', f'{report.report} {report.note or ""}')
        if case.report:
            _write_report(text, 0.44, 'Reference', case.report)
        picture.set_axis_off()
        text.set_axis_off()
    _save(figure, path)


def _draw_curve(axes: Axes, name: str, records: Sequence[Mapping[str, float]]) -> None:
    points = [record for record in records if record.get(name) is not None]
    axes.plot(
        [point['step'] for point in points],
        [point[name] for point in points],
        color='#c2571a' if name.startswith('val/') else '#1f6fb2',
        marker='.' if len(points) < 30 else '',
    )
    axes.set(title=name, xlabel='step')
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.grid(alpha=0.25)
    axes.spines[['top', 'right']].set_visible(False)


def _boxed_best_frame(case: Case, report: CaseReport, colours: Colours) -> Image.Image:
    frame = best_frame(case, report)
    picture = read_frame(frame, READABLE_SIDE)
    k = picture.width / frame.width
    # Worst first, so that the best label lies on top.
    lesions = [x for x in reversed(report.counted) if x.frame == frame.name]
    boxes = [(lesion.bbox, lesion.disease) for lesion in lesions]
    scaled = [((k * x1, k * y1, k * x2, k * y2), name) for (x1, y1, x2, y2), name in boxes]
    return draw_boxes(picture, scaled, colours)


def _write_report(axes: Axes, top: float, heading: str, report: str) -> None:
    _write(axes, top, heading.upper(), fontsize=9, fontweight='bold', color='#1f6fb2')
    lines = textwrap.fill(report, LINE_LENGTH, max_lines=REPORT_LINES, placeholder=' …')
    _write(axes, top - 0.055, lines, fontsize=11)


def _write(axes: Axes, top: float, text: str, **style: Any) -> None:
    # A user's dollar signs are not mathematics.
    axes.text(0, top, text, verticalalignment='top', parse_math=False, **style)


def _save(figure: Figure, path: Path) -> None:
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:] or 'png', dpi=130)

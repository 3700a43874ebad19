"""`mmfwsrg compare`: tables and a plot of several tested runs."""

import argparse
from pathlib import Path

from mmfwsrg.files import write_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'work_dirs',
        type=Path,
        nargs='+',
        metavar='W',
        help='folders of `test` or files of `score --data`; seeds and folds are pooled',
    )
    parser.add_argument(
        '--out',
        type=Path,
        default=Path('work_dirs/compare'),
        metavar='DIR',
        help='where the tables and the plot go (default: %(default)s)',
    )
    parser.add_argument(
        '--names', nargs='+', metavar='NAME', help='one for each run; equal names are pooled'
    )
    parser.add_argument(
        '--unranked',
        action='store_true',
        help='list runs made on different cases, such as a sweep over K, without ranks or tests',
    )


def run(args: argparse.Namespace) -> None:
    from mmfwsrg.evaluation.compare.chart import save_chart
    from mmfwsrg.evaluation.compare.comparison import Comparison
    from mmfwsrg.evaluation.compare.groups import load_groups
    from mmfwsrg.evaluation.compare.markup import to_csv, to_latex, to_markdown

    comparison = Comparison(load_groups(args.work_dirs, args.names), ranked=not args.unranked)
    markdown = to_markdown(comparison)
    write_text(args.out / 'tables.md', markdown)
    write_text(args.out / 'tables.tex', to_latex(comparison))
    write_text(args.out / 'scores.csv', to_csv(comparison))
    save_chart(comparison, args.out / 'scores.png')
    print(f'{markdown}\nWrote tables.md, tables.tex, scores.csv and scores.png to {args.out}.')

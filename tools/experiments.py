"""Trains and tests every row of the paper's tables on one dataset, then writes the tables.

Run it again to go on where it stopped.
"""

import argparse
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TABLES = {
    'table1': ('novel', ['paper', 'grounded', 'r2gen', 'plus']),
    'table2': ('val', ['paper', 'ablation1', 'ablation2', 'ablation3', 'ablation4']),
}
SHOTS = (1, 3, 5, 10)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', required=True, help='the dataset folder')
    parser.add_argument('--out', type=Path, required=True)
    parser.add_argument('--base', default='fwsrg_r101', help="the paper's model, and the parent")
    parser.add_argument('--plus', help='our model; default: the size that matches --base')
    parser.add_argument('--draws', default='3')
    parser.add_argument('--jobs', type=int, default=1, help='how many runs go on at once')
    parser.add_argument('--no-sweep', action='store_true', help='leave out K = 1, 3, 5, 10')
    parser.add_argument('--cfg-options', nargs='+', default=[], metavar='KEY=VALUE')
    args = parser.parse_args()
    args.plus = args.plus or f'fwsrg_plus_{"r18" if "r18" in args.base else "r50"}'
    return args


def mmfwsrg(*words: object) -> None:
    if status := subprocess.run([sys.executable, '-m', 'mmfwsrg', *map(str, words)]).returncode:
        sys.exit(status)


def run(args: argparse.Namespace, name: str) -> None:
    own = {'paper': [args.base], 'plus': [args.plus]}.get(name, [name, '--base', args.base])
    flags = [*own[1:], '--data', args.data]
    flags += ['--cfg-options', *args.cfg_options] if args.cfg_options else []
    model = args.out / name / 'model.pth'
    if not model.exists():
        mmfwsrg('train', own[0], '--work-dir', model.parent, '--resume', *flags)
    tests = {table: ['--classes', kind] for table, (kind, rows) in TABLES.items() if name in rows}
    if name == 'paper' and not args.no_sweep:
        tests |= {f'k{k}': ['--cfg-options', f'data.shots={k}'] for k in SHOTS}
    for test, extra in tests.items():
        if not (model.parent / test / 'metrics.json').exists():
            folder = ['--work-dir', model.parent / test, '--draws', args.draws]
            mmfwsrg('test', own[0], model, *folder, *flags, *extra)


def main() -> None:
    args = parse()
    names = dict.fromkeys(name for _, rows in TABLES.values() for name in rows)
    with ThreadPoolExecutor(args.jobs) as pool:
        list(pool.map(lambda name: run(args, name), names))
    for table, (_, rows) in TABLES.items():
        folders = [args.out / name / table for name in rows]
        mmfwsrg('compare', *folders, '--out', args.out / table, '--names', *rows)
    if not args.no_sweep:
        folders, labels = zip(*((args.out / 'paper' / f'k{k}', f'K={k}') for k in SHOTS))
        mmfwsrg('compare', *folders, '--unranked', '--out', args.out / 'shots', '--names', *labels)


if __name__ == '__main__':
    main()

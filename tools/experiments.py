"""Trains and tests every row of the paper's tables on one dataset, then writes the tables.

Run it again to go on where it stopped.
"""

import argparse
import hashlib
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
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
    parser.add_argument('--seeds', type=int, default=3, help='training runs for each row')
    parser.add_argument('--device')
    parser.add_argument('--jobs', type=int, default=1, help='how many runs go on at once')
    parser.add_argument('--no-sweep', action='store_true', help='leave out K = 1, 3, 5, 10')
    parser.add_argument('--cfg-options', nargs='+', default=[], metavar='KEY=VALUE')
    args = parser.parse_args()
    args.plus = args.plus or f'fwsrg_plus_{"r18" if "r18" in args.base else "r50"}'
    return args


def mmfwsrg(*words: object) -> None:
    if status := subprocess.run([sys.executable, '-m', 'mmfwsrg', *map(str, words)]).returncode:
        sys.exit(status)


def run(args: argparse.Namespace, name: str, seed: int) -> None:
    own = {'paper': [args.base], 'plus': [args.plus]}.get(name, [name, '--base', args.base])
    flags = [*own[1:], '--data', args.data, '--cfg-options', f'seed={seed}', *args.cfg_options]
    flags += ['--device', args.device] if args.device else []
    model = args.out / name / f'seed_{seed}' / 'model.pth'
    if not model.exists():
        mmfwsrg('train', own[0], '--work-dir', model.parent, '--resume', *flags)
    tests = {table: ['--classes', kind] for table, (kind, rows) in TABLES.items() if name in rows}
    if name == 'paper' and not args.no_sweep:
        tests |= {f'k{k}': ['--cfg-options', f'data.shots={k}'] for k in SHOTS}
    for test, extra in tests.items():
        if not (model.parent / test / 'metrics.json').exists():
            folder = ['--work-dir', model.parent / test, '--draws', args.draws]
            mmfwsrg('test', own[0], model, *folder, *flags, *extra)


def check_same_experiment(args: argparse.Namespace) -> None:
    """Finished runs are used again, so they must be those of these settings and labels."""
    settings = {key: getattr(args, key) for key in ('base', 'plus', 'draws', 'cfg_options')}
    labels = b''.join(path.read_bytes() for path in sorted(Path(args.data).glob('*.json')))
    settings['data'] = hashlib.sha256(labels).hexdigest()
    args.out.mkdir(parents=True, exist_ok=True)
    if not (path := args.out / 'experiment.json').exists():
        path.write_text(json.dumps(settings))
    if changed := [key for key, x in json.loads(path.read_text()).items() if settings[key] != x]:
        sys.exit(f'{args.out} holds runs with another {", ".join(changed)}. Choose another --out.')


def compare(
    args: argparse.Namespace, out: str, rows: dict[str, tuple[str, str]], *flags: str
) -> None:
    """`rows` gives each row's model and test."""
    seeds = range(args.seeds)
    folders = [
        args.out / name / f'seed_{seed}' / test for name, test in rows.values() for seed in seeds
    ]
    names = [label for label in rows for _ in seeds]
    mmfwsrg('compare', *folders, '--out', args.out / out, '--names', *names, *flags)


def main() -> None:
    check_same_experiment(args := parse())
    names = dict.fromkeys(name for _, rows in TABLES.values() for name in rows)
    with ThreadPoolExecutor(args.jobs) as pool:
        list(pool.map(lambda pair: run(args, *pair), product(names, range(args.seeds))))
    for table, (_, rows) in TABLES.items():
        compare(args, table, {name: (name, table) for name in rows})
    if not args.no_sweep:
        compare(args, 'shots', {f'K={k}': ('paper', f'k{k}') for k in SHOTS}, '--unranked')


if __name__ == '__main__':
    main()

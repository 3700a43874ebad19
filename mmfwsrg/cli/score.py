"""`mmfwsrg score`: text metrics for any system's reports."""

import argparse
from pathlib import Path

from mmfwsrg import __version__
from mmfwsrg.errors import UserError
from mmfwsrg.files import write_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'predictions', type=Path, help="JSON from case id to report, or `test`'s predictions.json"
    )
    parser.add_argument('references', type=Path, help='JSON from case id to the true report')
    parser.add_argument(
        '--data', type=Path, help='the dataset folder, for the scores on diseases and for `compare`'
    )
    parser.add_argument('--out', type=Path, required=True, metavar='FILE', help='JSON to write')
    parser.add_argument(
        '--pretokenized', action='store_true', help='only split at spaces; keep case and signs'
    )


def run(args: argparse.Namespace) -> None:
    from mmfwsrg.evaluation.scores import samples_beside
    from mmfwsrg.evaluation.stored import score_files

    if args.out.resolve() in (args.predictions.resolve(), args.references.resolve()):
        raise UserError(f'--out would overwrite the input {args.out}. Choose another file.')
    if args.out.name == 'metrics.json' and args.out.with_name('protocol.json').exists():
        raise UserError(f'{args.out} is the name that `test` uses there. Choose another file.')
    scores = score_files(args.predictions, args.references, args.data, args.pretokenized)
    record = scores.to_json()
    record['run'] = {'pretokenized': args.pretokenized, 'versions': {'mmfwsrg': __version__}}
    if args.data:
        scores.save_samples(samples_beside(args.out))
    write_json(args.out, record)
    width = max(map(len, record['metrics'])) + 1
    for key, value in record['metrics'].items():
        span = record['intervals'].get(key)
        shown = 'null' if value is None else f'{round(value, 4):g}'
        print(
            f'{key:<{width}}{shown:<8}{"[{:.4f}, {:.4f}]".format(*span) if span else ""}'.rstrip()
        )
    print(*record['notes'], f'Wrote {args.out}.', sep='\n')

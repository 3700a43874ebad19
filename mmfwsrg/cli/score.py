"""`mmfwsrg score`: text metrics for any system's reports."""

import argparse
from pathlib import Path

from mmfwsrg import __version__
from mmfwsrg.errors import UserError
from mmfwsrg.files import write_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('predictions', type=Path, help='JSON that maps each case id to a report')
    parser.add_argument('references', type=Path, help='the same for the true reports')
    parser.add_argument('--out', type=Path, required=True, metavar='FILE', help='JSON to write')
    parser.add_argument(
        '--pretokenized', action='store_true', help='only split at spaces; keep case and signs'
    )


def run(args: argparse.Namespace) -> None:
    from mmfwsrg.evaluation.texts import read_both, score_texts

    if args.out.resolve() in (args.predictions.resolve(), args.references.resolve()):
        raise UserError(f'--out would overwrite the input {args.out}. Choose another file.')
    record = score_texts(*read_both(args.predictions, args.references), args.pretokenized).to_json()
    record['run'] = {'pretokenized': args.pretokenized, 'versions': {'mmfwsrg': __version__}}
    write_json(args.out, record)
    for key, value in record['metrics'].items():
        span = record['intervals'].get(key)
        shown = 'null' if value is None else f'{round(value, 4):g}'
        print(f'{key:<17}{shown:<8}{"[{:.4f}, {:.4f}]".format(*span) if span else ""}'.rstrip())
    print(*record['notes'], f'Wrote {args.out}.', sep='\n')

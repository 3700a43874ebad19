"""`mmfwsrg forget`."""

import argparse
from pathlib import Path

from mmfwsrg.files import require_free

from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('checkpoint', type=Path)
    parser.add_argument('names', nargs='+', metavar='NAME', help='a taught disease')
    options.add_new_checkpoint(parser)
    options.add_import(parser)


def run(args: argparse.Namespace) -> None:
    require_free(args.out)

    from mmfwsrg.apis import ReportInferencer

    options.import_parts(args)
    inferencer = ReportInferencer(args.checkpoint, device='cpu')
    inferencer.forget(args.names)
    inferencer.save(args.out)
    if 'FineTune' in inferencer.info()['steps']:
        print('Note: if it was taught with --data, what that did to the detector stays.')
    print(f'Wrote {args.out}.')

"""`mmfwsrg teach`."""

import argparse
from pathlib import Path

from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('checkpoint', type=Path)
    parser.add_argument('support', type=Path, help='a dataset folder with a few boxed frames')
    parser.add_argument('--out', type=Path, required=True, metavar='NEW', help='the new checkpoint')
    parser.add_argument('--data', type=Path, help='the training dataset, to fine-tune against')
    parser.add_argument('--text-encoder', metavar='PATH', help='where the text encoder is now')
    options.add_import(parser)


def run(args: argparse.Namespace) -> None:
    from mmfwsrg.apis.inferencer import ReportInferencer, require_free

    require_free(args.out)
    options.import_parts(args)
    inferencer = ReportInferencer(args.checkpoint)
    counts = inferencer.teach(args.support, args.data, args.text_encoder)
    inferencer.save(args.out)
    print(f'Wrote {args.out}.')
    for name, (found, given) in counts.items():
        print(f'{name}: the new model finds {found} of the {given} support lesions.')
    if any(found < 0.7 * given for found, given in counts.values()):
        remedy = 'Box more frames.' if args.data else 'Teach again with --data DATA to fine-tune.'
        print(f'That is few. {remedy}')

"""`mmfwsrg teach`."""

import argparse
from pathlib import Path

from mmfwsrg.errors import UserError
from mmfwsrg.files import require_free

from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = '%(prog)s [CHECKPOINT] SUPPORT... --out NEW [options]'
    parser.add_argument(
        'first', type=Path, metavar='CHECKPOINT', help='leave it out to start from nothing'
    )
    parser.add_argument(
        'others', type=Path, nargs='*', metavar='SUPPORT', help='a folder with a few boxed frames'
    )
    options.add_new_checkpoint(parser)
    parser.add_argument(
        '--data', type=Path, help='the training dataset, for more examples of absence'
    )
    parser.add_argument('--encoder', help='without a checkpoint: a Hugging Face name or a folder')
    parser.add_argument(
        '--text-encoder', metavar='PATH', help="for the paper's model: where that encoder is now"
    )
    options.add_device(parser)
    options.add_import(parser)


def run(args: argparse.Namespace) -> None:
    require_free(args.out)
    checkpoint = None if args.first.is_dir() else args.first
    if not (folders := args.others if checkpoint else [args.first, *args.others]):
        raise UserError(f'{args.first} is no folder. Give at least one support folder.')

    from mmfwsrg.apis import ReportInferencer

    options.import_parts(args)
    inferencer = ReportInferencer(checkpoint, args.device, encoder=args.encoder)
    inferencer.teach(folders, args.data, args.text_encoder)
    inferencer.save(args.out)
    for name, assessment in inferencer.assessments.items():
        print(name, *assessment.lines(), sep='\n  ')
    print(f'Wrote {args.out}.')

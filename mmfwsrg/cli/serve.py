"""`mmfwsrg serve`."""

import argparse
from pathlib import Path

from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'checkpoint', type=Path, nargs='?', help='without one, it knows only what you teach it'
    )
    parser.add_argument(
        '--cases',
        type=Path,
        required=True,
        metavar='DIR',
        help='holds images, folders of frames or DICOM studies, or is a dataset folder',
    )
    parser.add_argument(
        '--workspace', type=Path, required=True, metavar='DIR', help='keeps your work and exports'
    )
    parser.add_argument(
        '--port', type=int, metavar='N', help='default: the last one, or a free one'
    )
    parser.add_argument('--encoder', help='without a checkpoint: the frozen encoder, or its folder')
    options.add_force(parser)
    options.add_device(parser)
    options.add_import(parser)


def run(args: argparse.Namespace) -> None:
    from mmfwsrg.workbench.web.server import serve

    options.import_parts(args)
    given = {key: getattr(args, key) for key in ('device', 'encoder', 'force')}
    serve(args.checkpoint, args.cases, args.workspace, args.port, **given)

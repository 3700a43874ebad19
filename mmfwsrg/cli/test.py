"""`mmfwsrg test`."""

import argparse
from pathlib import Path

from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)
    parser.add_argument('checkpoint', type=Path, help='a model from train or teach')
    options.add_run(parser)
    parser.add_argument('--draws', type=int, help='how often to draw the support; default: 1')
    parser.add_argument('--support', type=Path, metavar='FILE', help='JSON that pins the support')
    parser.add_argument(
        '--classes', choices=['novel', 'val'], help='the diseases to teach; default: novel'
    )
    parser.add_argument(
        '--quick', action='store_true', help="leave out the paper's steps that need training data"
    )
    parser.add_argument(
        '--show-dir', type=Path, help='write a page for each case of the first draw'
    )
    parser.add_argument(
        '--boxes',
        action='store_true',
        help='write from the true boxes, to see what the detector costs',
    )
    options.add_force(parser)


def run(args: argparse.Namespace) -> None:
    from mmfwsrg.apis import test

    keys = ('draws', 'support', 'classes', 'quick', 'force', 'boxes', 'show_dir')
    own = {key: getattr(args, key) for key in keys}
    test(args.config, args.checkpoint, **own, **options.run_arguments(args))

"""`mmfwsrg test`."""

import argparse
from pathlib import Path

from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)
    parser.add_argument('checkpoint', type=Path, help='the model.pth from train')
    options.add_run(parser)
    parser.add_argument('--draws', type=int, default=1, help='how often to draw the support')
    parser.add_argument('--support', type=Path, metavar='FILE', help='JSON that pins the support')
    parser.add_argument(
        '--classes', choices=['novel', 'val'], default='novel', help='the diseases to teach'
    )
    parser.add_argument(
        '--quick', action='store_true', help="leave out the paper's steps that need training data"
    )
    parser.add_argument(
        '--show-dir', type=Path, help='write a page for each case of the first draw'
    )
    options.add_force(parser)


def run(args: argparse.Namespace) -> None:
    from mmfwsrg.apis import test

    keys = ('draws', 'support', 'classes', 'quick', 'force', 'show_dir')
    own = {key: getattr(args, key) for key in keys}
    test(args.config, args.checkpoint, **own, **options.run_arguments(args))

"""`mmfwsrg demo`."""

import argparse
from pathlib import Path

from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--out', type=Path, default=Path('work_dirs/demo'), metavar='DIR')
    parser.add_argument('--cases', type=int, default=480, help='how many cases to draw')
    options.add_config(parser, default='demo')
    options.add_device(parser)


def run(args: argparse.Namespace) -> None:
    from mmfwsrg.demo.pipeline import run_demo

    run_demo(options.open_config(args), args.out, args.cases, args.device)

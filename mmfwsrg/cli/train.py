"""`mmfwsrg train`."""

import argparse

from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)
    options.add_run(parser)
    parser.add_argument(
        '--resume',
        nargs='?',
        const='auto',
        metavar='FILE',
        help='continue from the latest epoch in the work folder, or from FILE',
    )
    parser.add_argument(
        '--amp',
        action=argparse.BooleanOptionalAction,
        help='bfloat16 in the extractor; default: wherever the hardware has it',
    )


def run(args: argparse.Namespace) -> None:
    from mmfwsrg.engine.training import train

    config = options.open_config(args)
    if args.amp is not None:
        config.amp = args.amp
    train(config, options.work_dir(args), args.resume, args.launcher)

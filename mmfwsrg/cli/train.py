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
    from mmfwsrg.apis import train

    run = options.run_arguments(args)
    run['cfg_options'] |= {} if args.amp is None else {'amp': args.amp}
    train(args.config, resume=args.resume, **run)

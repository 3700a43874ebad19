"""`mmfwsrg benchmark`."""

import argparse
from pathlib import Path

from mmfwsrg.files import write_json

from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)
    options.add_device(parser)
    parser.add_argument('--out', type=Path, required=True, metavar='FILE', help='JSON to write')
    parser.add_argument('--quick', action='store_true', help='two frames and one timed run')
    parser.add_argument(
        '--only', nargs='+', metavar='WORK', help='such as detect or train; default: all'
    )


def run(args: argparse.Namespace) -> None:
    from mmfwsrg.benchmark.measure import run_benchmark

    config = options.open_config(args)
    results = run_benchmark(config, args.quick, args.device, args.only)
    write_json(args.out, {'config': args.config, **results})
    print(f'Wrote {args.out}. Rates are frames a second.')

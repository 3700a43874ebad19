"""`mmfwsrg test`."""

import argparse
from pathlib import Path

from mmfwsrg.errors import UserError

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
    from mmfwsrg.datasets.support import read_support
    from mmfwsrg.engine import results
    from mmfwsrg.engine.checkpoint import load_checkpoint
    from mmfwsrg.engine.processes import join
    from mmfwsrg.engine.testing import run_trial
    from mmfwsrg.progress import is_first_process

    if args.draws < 1:
        raise UserError(f'--draws must be 1 or more, not {args.draws}.')
    config, work_dir = options.open_config(args), options.work_dir(args)
    pinned = args.support and read_support(args.support)
    join(args.launcher)
    checkpoint = load_checkpoint(args.checkpoint)
    trial = run_trial(config, checkpoint, args.draws, args.classes, pinned, args.quick, args.force)
    if is_first_process():
        print(results.summary(results.save_trial(trial, config, work_dir)))
        print(f'Wrote {work_dir / "metrics.json"}.')
        if args.show_dir:
            print(f'Open {results.show_trial(trial, args.show_dir)}.')

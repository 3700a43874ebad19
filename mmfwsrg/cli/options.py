"""Flags that several verbs share."""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmfwsrg.errors import UserError

if TYPE_CHECKING:
    from mmengine import Config


def add_config(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    parser.add_argument(
        '--config' if default else 'config',
        default=default,
        help='a file, or the name of a shipped one such as fwsrg_r18',
    )
    parser.add_argument('--base', metavar='CONFIG', help="use this in place of the config's parent")
    add_import(parser)
    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action='extend',
        default=[],
        metavar='KEY=VALUE',
        help='override settings, as in train_cfg.max_epochs=2',
    )


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--device', help='cpu, cuda, cuda:N or mps; default: a CUDA GPU if there is one'
    )


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--force', action='store_true', help='report on frames unlike the training frames too'
    )


def add_import(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--import',
        dest='imports',
        action='append',
        default=[],
        metavar='MODULE',
        help='import a module that registers parts of your own',
    )


def add_new_checkpoint(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--out', type=Path, required=True, metavar='NEW', help='the new checkpoint')


def add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--data', help='the dataset folder; sets data.root')
    parser.add_argument('--work-dir', type=Path, help='default: work_dirs/CONFIG')
    parser.add_argument('--fold', metavar='I/N', help='one fold of a cross-validation by patient')
    add_device(parser)
    add_launcher(parser)


def add_launcher(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--launcher', choices=['none', 'pytorch', 'slurm', 'mpi'], default='none')
    parser.add_argument('--local-rank', '--local_rank', help=argparse.SUPPRESS)


def import_parts(args: argparse.Namespace) -> None:
    for name in args.imports:
        sys.path.append(os.getcwd())
        try:
            import_module('mmfwsrg.models')
            import_module(name)
        except ImportError as error:
            raise UserError(f'--import {name} failed: {error}. Check PYTHONPATH.') from error


def open_config(args: argparse.Namespace) -> 'Config':
    from mmfwsrg.engine.config import load_config, parse_options

    import_parts(args)
    options = parse_options(args.cfg_options)
    return load_config(args.config, args.base, options)


def run_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """What `train` and `test` both take."""
    from mmfwsrg.engine.config import parse_options

    import_parts(args)
    given = {
        key: getattr(args, key)
        for key in ('data', 'work_dir', 'base', 'fold', 'device', 'launcher')
    }
    return given | {'cfg_options': parse_options(args.cfg_options)}

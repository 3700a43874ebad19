"""`mmfwsrg report`."""

import argparse
from pathlib import Path

from mmfwsrg.errors import UserError, some

from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('checkpoint', type=Path)
    parser.add_argument(
        'cases', type=Path, nargs='+', metavar='CASE', help='a folder of frames, or one image'
    )
    parser.add_argument('--out', type=Path, required=True, metavar='DIR')
    options.add_force(parser)
    options.add_import(parser)


def run(args: argparse.Namespace) -> None:
    from mmfwsrg.apis import ReportInferencer
    from mmfwsrg.progress import progress, say
    from mmfwsrg.visualization.gallery import Gallery

    options.import_parts(args)
    inferencer = ReportInferencer(args.checkpoint, force=args.force)
    gallery, failures, unfamiliar = Gallery(args.out, inferencer.taught), [], []
    reports = inferencer.reports(args.cases, lambda case, error: failures.append((case, error)))
    for case, report in progress(reports, 'Reporting', total=len(args.cases), unit='case'):
        gallery.add(case, report)
        if case.skipped:
            say(f'Not read in {case.source}: {some(f"{x} ({why})" for x, why in case.skipped)}.')
        unfamiliar += [case.id] * bool(report.unfamiliar_frames)
    index = gallery.finish(
        {f'{n}. {case}': str(error) for n, (case, error) in enumerate(failures, 1)}
    )
    print(f'Reported on {len(gallery.entries)} of {len(args.cases)} cases. Open {index}.')
    if unfamiliar:
        outcome = 'were read by force' if args.force else 'were not read; --force reads them'
        print(f'Frames unlike the training frames {outcome}. They are in: {some(unfamiliar)}.')
    if failures:
        lines = ''.join(f'\n  {case}: {error}' for case, error in failures)
        raise UserError(f'These cases could not be read:{lines}')

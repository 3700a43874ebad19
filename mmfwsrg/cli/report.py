"""`mmfwsrg report`."""

import argparse
from pathlib import Path

from mmfwsrg.errors import UserError, some

from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('checkpoint', type=Path)
    parser.add_argument(
        'cases',
        type=Path,
        nargs='+',
        metavar='CASE',
        help='a folder of frames, one image, or a tree of DICOM studies',
    )
    parser.add_argument('--out', type=Path, required=True, metavar='DIR')
    parser.add_argument(
        '--boxes', type=Path, metavar='COCO.json', help='write from these boxes, and detect nothing'
    )
    parser.add_argument(
        '--export',
        nargs='+',
        action='extend',
        default=[],
        choices=('coco', 'csv', 'dicom-sr'),
        help='also write DIR/lesions.coco.json, DIR/findings.csv or DIR/<case>.dcm',
    )
    options.add_force(parser)
    options.add_device(parser)
    options.add_import(parser)


def run(args: argparse.Namespace) -> None:
    from mmfwsrg.apis import ReportInferencer
    from mmfwsrg.apis.report_folder import ReportFolder
    from mmfwsrg.progress import progress, say

    options.import_parts(args)
    inferencer = ReportInferencer(args.checkpoint, args.device, force=args.force)
    folder, unfamiliar, named = ReportFolder(args.out, inferencer, args.export), [], set()
    reports = inferencer.reports(args.cases, folder.add_failure, args.boxes)
    total = len(args.cases) if len(args.cases) > 1 else None  # One path may be a tree of many.
    for case, report in progress(reports, 'Reporting', total=total, unit='case'):
        folder.add(case, report)
        if skipped := [x for x in case.skipped if (case.source, x) not in named]:
            named |= {(case.source, x) for x in skipped}
            listed = some((f'{name} ({reason})' for name, reason in skipped), 20)
            say(f'Not read in {case.source}: {listed}.')
        unfamiliar += [case.id] * bool(report.unfamiliar_frames)
    index, *exports = folder.finish()
    print(f'Reported on {folder.count} of {folder.count + len(folder.unread)} cases. Open {index}.')
    if exports:
        print(f'Wrote {some(exports)}.')
    if unfamiliar:
        outcome = 'were read by force' if args.force else 'were not read; --force reads them'
        print(f'Frames unlike the training frames {outcome}. They are in: {some(unfamiliar)}.')
    faults = {'could not be read': folder.unread, 'have no DICOM report': folder.not_exported}
    lists = {what: ''.join(f'\n  {x}: {y}' for x, y in own) for what, own in faults.items() if own}
    if lists:
        raise UserError('\n'.join(f'These cases {what}:{lines}' for what, lines in lists.items()))

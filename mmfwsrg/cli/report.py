"""`mmfwsrg report`."""

import argparse
from contextlib import nullcontext
from itertools import chain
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
    parser.add_argument(
        '--each', action='store_true', help='take each folder or image in CASE as a CASE of its own'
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
    options.add_launcher(parser)
    options.add_import(parser)


def run(args: argparse.Namespace) -> None:
    from mmengine.dist import is_main_process

    from mmfwsrg import __version__
    from mmfwsrg.apis import ReportInferencer
    from mmfwsrg.apis.report_folder import ReportFolder
    from mmfwsrg.apis.report_run import ReportRun
    from mmfwsrg.engine.processes import join
    from mmfwsrg.files import digest_of, locked
    from mmfwsrg.io.cases import entries_of

    options.import_parts(args)
    device = join(args.launcher, args.device)
    inferencer = ReportInferencer(args.checkpoint, device, force=args.force)
    files = [digest_of(path) for path in (args.checkpoint, args.boxes) if path]
    settings = repr((__version__, files, args.force, sorted(set(args.export))))
    paths = chain(*map(entries_of, args.cases)) if args.each else args.cases
    with locked(args.out, 'Wait, or choose another --out.') if is_main_process() else nullcontext():
        job = ReportRun(folder := ReportFolder(args.out, inferencer, args.export), settings)
        if not (written := job.run(paths, args.boxes)):
            return
    index, *exports = map(str, written)
    if not (total := folder.count + len(folder.unread)):
        raise UserError(f'{some(args.cases)} holds no case. Check the path.')
    if job.resumed:
        print(f'An unfinished run had written {job.resumed:,} of the reports.')
    print(f'Reported on {folder.count:,} of {total:,} cases. Open {index}.')
    if 'dicom-sr' in args.export and (documents := folder.count - len(folder.not_exported)):
        exports.append(f'{documents:,} DICOM report{"s" * (documents > 1)}')
    if exports:
        print(f'Wrote {some(exports)}.')
    if unfamiliar := job.unfamiliar:
        outcome = 'were read by force' if args.force else 'were not read; --force reads them'
        print(f'Frames unlike the training frames {outcome}. They are in: {some(unfamiliar)}.')
    faults = {'could not be read': folder.unread, 'have no DICOM report': folder.not_exported}
    lists = {what: ''.join(f'\n  {x}: {y}' for x, y in own) for what, own in faults.items() if own}
    if lists:
        raise UserError('\n'.join(f'These cases {what}:{lines}' for what, lines in lists.items()))

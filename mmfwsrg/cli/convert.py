"""`mmfwsrg convert`: FFA-IR, or a COCO export and a table of reports, to a dataset folder."""

import argparse
import shlex
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest='kind', required=True, metavar='KIND')
    ffair = kinds.add_parser('ffair', help='FFA-IR as downloaded')
    ffair.add_argument('raw', type=Path, metavar='RAW', help='the unpacked download')
    ffair.add_argument(
        '--names',
        type=Path,
        metavar='TABLE',
        help='lesion_dict.json, or a table with the columns Class, Name and optionally Aliases',
    )
    coco = kinds.add_parser('coco', help="an annotation tool's export and a table of reports")
    _add_coco_arguments(coco)
    for kind in (ffair, coco):
        kind.add_argument('--out', type=Path, required=True, metavar='DATA', help='a new folder')
        for group, use in (('novel', 'testing'), ('val', 'choosing settings')):
            kind.add_argument(
                f'--{group}',
                nargs='+',
                action='extend',
                default=[],
                metavar='NAME',
                help=f'classes held out of training, for {use}',
            )


def _add_coco_arguments(coco: argparse.ArgumentParser) -> None:
    coco.add_argument('boxes', type=Path, nargs='+', metavar='BOXES.json', help='the COCO export')
    coco.add_argument('--images', type=Path, required=True, metavar='DIR', help='its images')
    coco.add_argument(
        '--reports',
        type=Path,
        metavar='TABLE',
        help='CSV, TSV or xlsx with case_id, report and optionally patient_id and split; '
        'without it the result is a support folder for `teach`',
    )
    coco.add_argument(
        '--partly-boxed',
        action='store_true',
        help='frames without boxes may show lesions (default: they are normal)',
    )
    coco.add_argument(
        '--time-series',
        action='store_true',
        help="a case's frames follow each other in time (default: they are views)",
    )
    coco.add_argument(
        '--drawn-on',
        choices=('upright', 'stored'),
        help='whether the tool turned images by their EXIF tag, or showed them as stored',
    )


def run(args: argparse.Namespace) -> None:
    from mmfwsrg.datasets.summary import assumptions, totals
    from mmfwsrg.io.converters.convert import convert_coco
    from mmfwsrg.io.converters.ffair import convert_ffair
    from mmfwsrg.io.sources import RECORD

    groups = {'novel': args.novel, 'val': args.val}
    if args.kind == 'ffair':
        dataset = convert_ffair(args.raw, args.out, names=args.names, **groups)
    else:
        keys = ('reports', 'drawn_on', 'partly_boxed', 'time_series')
        options = {key: getattr(args, key) for key in keys}
        dataset = convert_coco(args.boxes, args.images, args.out, **options, **groups)
    print(totals(dataset), assumptions(dataset), *dataset.notes, sep='\n')
    if dataset.notes:
        print(f'The full lists are in {args.out / RECORD}.')
    print('The images are links, so leave the source where it is.')
    print(f'Next: mmfwsrg check {shlex.quote(str(args.out))}')

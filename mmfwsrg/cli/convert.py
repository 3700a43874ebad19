"""`mmfwsrg convert`: FFA-IR, or labels with their images and reports, to a dataset folder."""

import argparse
import shlex
from pathlib import Path

KINDS = {
    'coco': 'COCO JSON files',
    'yolo': 'folders of YOLO text files',
    'voc': 'folders of Pascal VOC XML files',
    'labelme': 'folders of LabelMe JSON files',
    'masks': "masks as LABELS/<disease>/<image's path>, or label images with --names",
}
NAMES = {
    'yolo': 'data.yaml, classes.txt or the names in order (default: such a file by the labels)',
    'masks': 'the diseases of the values 1, 2 and so on: a file, the names, or as in 2=cyst',
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest='kind', required=True, metavar='KIND')
    for name, labels in KINDS.items():
        kind = kinds.add_parser(name, help=labels)
        kind.add_argument('labels', type=Path, nargs='+', metavar='LABELS', help=labels)
        kind.set_defaults(names=())
        if name in NAMES:
            kind.add_argument('--names', nargs='+', default=(), help=NAMES[name])
        _add_label_arguments(kind)
        _add_output_arguments(kind)
    ffair = kinds.add_parser('ffair', help='FFA-IR as downloaded')
    ffair.add_argument('raw', type=Path, metavar='RAW', help='the unpacked download')
    ffair.add_argument(
        '--names',
        type=Path,
        metavar='TABLE',
        help='lesion_dict.json, or a table with the columns Class, Name and optionally Aliases',
    )
    _add_output_arguments(ffair)


def _add_output_arguments(kind: argparse.ArgumentParser) -> None:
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
    kind.add_argument('--link', action='store_true', help='link to the images, and copy none')


def _add_label_arguments(kind: argparse.ArgumentParser) -> None:
    kind.add_argument('--images', type=Path, required=True, metavar='DIR', help='the images')
    kind.add_argument(
        '--reports',
        type=Path,
        help='a folder of <case>.txt, or CSV, TSV or xlsx with case_id, report and optionally '
        'patient_id and split; without it the result is a support folder for `teach`',
    )
    kind.add_argument(
        '--partly-boxed',
        action='store_true',
        help='frames without boxes may show lesions (default: they are normal)',
    )
    kind.add_argument(
        '--time-series',
        action='store_true',
        help="a case's frames follow each other in time (default: they are views)",
    )
    kind.add_argument(
        '--drawn-on',
        choices=('upright', 'stored'),
        help='whether the tool turned images by their EXIF tag, or showed them as stored',
    )


def run(args: argparse.Namespace) -> None:
    from mmfwsrg.datasets.summary import assumptions, totals
    from mmfwsrg.io.converters.convert import convert_labels
    from mmfwsrg.io.converters.ffair import convert_ffair
    from mmfwsrg.io.sources import RECORD

    shared = {key: getattr(args, key) for key in ('names', 'novel', 'val', 'link')}
    if args.kind == 'ffair':
        dataset = convert_ffair(args.raw, args.out, **shared)
    else:
        keys = ('kind', 'reports', 'drawn_on', 'partly_boxed', 'time_series')
        options = {key: getattr(args, key) for key in keys}
        dataset = convert_labels(args.labels, args.images, args.out, **options, **shared)
    print(totals(dataset), assumptions(dataset), *dataset.notes, sep='\n')
    if dataset.notes:
        print(f'The full lists are in {args.out / RECORD}.')
    if args.link:
        print('The images are links, so leave the source where it is.')
    print(f'Next: mmfwsrg check {shlex.quote(str(args.out))}')

"""`mmfwsrg check`: validates a dataset folder and shows what the protocol makes of it."""

import argparse
from pathlib import Path

from mmfwsrg.errors import UserError
from mmfwsrg.structures import Dataset


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('data', type=Path, metavar='DATA', help='a dataset or support folder')
    parser.add_argument('--classes', metavar='FILE', help='the split (default: classes.json)')
    parser.add_argument('--shots', type=int, default=5, metavar='K', help='default: 5')
    parser.add_argument('--seed', type=int, default=0, help='default: 0')
    parser.add_argument('--quick', action='store_true', help='decode only the samples')
    parser.add_argument(
        '--out',
        type=Path,
        default=Path('work_dirs/check'),
        metavar='DIR',
        help='where to draw the samples (default: work_dirs/check)',
    )


def run(args: argparse.Namespace) -> None:
    from mmfwsrg.io.folder import load_dataset
    from mmfwsrg.io.images.reader import unreadable
    from mmfwsrg.visualization.samples import draw_samples

    if args.out.resolve().is_relative_to(args.data.resolve()):
        raise UserError(f'{args.out} is inside the dataset folder. Choose another --out.')
    dataset = load_dataset(args.data)
    _describe(dataset, args)
    frames = [] if args.quick else [frame for case in dataset.cases for frame in case.frames]
    faults = unreadable(frames)
    count = draw_samples(dataset, faults.keys(), args.out)
    print(f'\nDrew {count} samples in {args.out}. Look whether the boxes sit on the lesions.')
    if faults:
        listed = '\n'.join(faults.values())
        raise UserError(f'{len(faults):,} of {len(frames):,} frames cannot be used.\n{listed}')


def _describe(dataset: Dataset, args: argparse.Namespace) -> None:
    from mmfwsrg.datasets import summary
    from mmfwsrg.datasets.protocol import make_protocol
    from mmfwsrg.io.folder import load_classes

    print(summary.totals(dataset), *dataset.notes, '', sep='\n')
    has_classes = args.classes or (dataset.root / 'classes.json').exists()
    if not has_classes and not any(case.report for case in dataset.cases):
        print(summary.class_table(dataset, None, None))
        print('\nWithout reports and classes.json, this is a support folder for `mmfwsrg teach`.')
        return
    classes = load_classes(dataset, args.classes or 'classes.json')
    protocol = make_protocol(dataset, classes, args.shots, args.seed)
    print(summary.class_table(dataset, classes, protocol), end='\n\n')
    print(summary.setting_table(protocol), end='\n\n')
    notes = *protocol.notes, *summary.decoder_notes(protocol.train, dataset.diseases)
    for note in (*summary.left_out(protocol), *notes, *summary.alias_advice(dataset)):
        print(note)
    if not classes.novel:
        print('No class is novel, so there is nothing to teach. Name some in classes.json.')

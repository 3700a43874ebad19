"""Rewrites a dataset folder in the layout of the FFA-IR download."""

import csv
import json
import shutil
from pathlib import Path

from mmfwsrg.io.converters.ffair_classes import NOVEL, SEEN
from mmfwsrg.io.folder import load_classes, load_dataset

UNPUBLISHED = (101, 102, 103, 104, 105)
SPLIT_CYCLE = ('train', 'train', 'test', 'train', 'val', 'train')


def write_ffair_raw(dataset_root: Path, raw: Path) -> Path:
    """Returns the names table. The codes are such that conversion finds the same groups."""
    dataset = load_dataset(dataset_root)
    classes = load_classes(dataset)
    codes = dict(
        [*zip(classes.seen, SEEN), *zip(classes.val, UNPUBLISHED), *zip(classes.novel, NOVEL)]
    )
    reports, boxes = {'train': {}, 'val': {}, 'test': {}}, {}
    for n, case in enumerate(dataset.cases):
        (raw / 'FFAIR' / f'case_{n}').mkdir(parents=True)
        paths = [f'case_{n}/{m}.jpeg' for m in range(len(case.frames))]
        split = case.split or SPLIT_CYCLE[n % len(SPLIT_CYCLE)]
        reports[split][f'case_{n}'] = {'Image_path': paths, 'En_Report': case.report}
        for path, frame in zip(paths, case.frames):
            shutil.copyfile(frame.path, raw / 'FFAIR' / path)
            if rows := [[codes[b.disease], *b.bbox] for b in frame.boxes if not b.ignore]:
                boxes[path] = rows
    (raw / 'ffair_annotation.json').write_text(json.dumps(reports))
    (raw / 'lesion_info.json').write_text(json.dumps(boxes))
    with (raw / 'names.csv').open('w', newline='', encoding='utf-8') as file:
        csv.writer(file).writerows([('Class', 'Name'), *((c, name) for name, c in codes.items())])
    return raw / 'names.csv'

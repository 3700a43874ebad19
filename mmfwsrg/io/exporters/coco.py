"""The counted lesions as COCO, for CVAT, pycocotools, `report --boxes` and `convert coco`."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from mmfwsrg import __version__
from mmfwsrg.files import write_json

from .stored import StoredReport

FILE_NAME = 'lesions.coco.json'


def export_coco(
    folder: Path, reports: Iterable[StoredReport], diseases: Sequence[str], time_series: bool
) -> Path:
    categories = {name: id_ for id_, name in enumerate(diseases, 1)}
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    places = []
    for report in reports:
        content, ids = report.content, {}
        for index, frame in enumerate(content['frames']):
            ids[frame['name']] = len(images) + 1
            images.append({'id': len(images) + 1, **_image(report, frame, index)})
            places.append((report.root, '' if report.is_file else frame['file']))
        for lesion in (x for x in content['lesions'] if x['counted']):
            category = categories.setdefault(lesion['disease'], len(categories) + 1)
            links = {'image_id': ids[lesion['frame']], 'category_id': category}
            annotations.append({'id': len(annotations) + 1, **links, **_annotation(lesion)})
    prefixes = _short_names({root for root, _ in places})
    for image, (root, name) in zip(images, places):
        image['file_name'] = f'{prefixes[root]}/{name}'.rstrip('/')
    about = f'Written by mmfwsrg {__version__}. Not verified, and not for diagnosis.'
    coco = {
        'info': {'description': about},
        **({'frames': 'time'} if time_series else {}),
        'licenses': [],
        'categories': [{'id': i, 'name': x, 'supercategory': ''} for x, i in categories.items()],
        'images': images,
        'annotations': annotations,
    }
    write_json(folder / FILE_NAME, coco, indent=None)
    return folder / FILE_NAME


def _short_names(roots: Iterable[Path]) -> dict[Path, str]:
    """Each by its own name, with as many folders above it as tell it from its namesakes."""
    namesakes = defaultdict(list)
    for root in roots:
        namesakes[root.name.casefold()].append(root)
    above = {name: os.path.commonpath([x.parent for x in own]) for name, own in namesakes.items()}
    return {
        x: x.relative_to(above[name]).as_posix() for name, own in namesakes.items() for x in own
    }


def _image(report: StoredReport, frame: Mapping[str, Any], index: int) -> dict[str, Any]:
    content = report.content
    was_read = content['forced'] or not (
        content['unfamiliar'] or frame['name'] in content['unfamiliar_frames']
    )
    return {
        'width': frame['width'],
        'height': frame['height'],
        'case_id': report.name,
        'frame_index': index,
        **({} if frame['name'] == frame['file'] else {'page': frame['page']}),
        **({} if was_read else {'annotated': False}),
    }


def _annotation(lesion: Mapping[str, Any]) -> dict[str, Any]:
    x1, y1, x2, y2 = lesion['bbox']
    width, height = round(x2 - x1, 6), round(y2 - y1, 6)
    origin = {'origin': lesion.get('origin', 'model')}
    return {
        **origin,
        'attributes': origin,  # Where CVAT looks for it.
        'bbox': [x1, y1, width, height],
        'area': round(width * height, 6),
        'segmentation': [],
        'iscrowd': 0,
        'score': lesion['score'],
    }

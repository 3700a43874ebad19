"""Masks in a folder for each disease, or label images. Each connected region is a lesion."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence
from scipy import ndimage

from mmfwsrg.errors import UserError, some
from mmfwsrg.progress import progress
from mmfwsrg.structures import TrueBox

from ..conversion_log import ConversionLog
from ..images.reader import blaming, read_header
from ..sources import SourceFiles
from ..values import as_text
from .annotations import Annotations, Entry
from .names import Names, find_names, read_names
from .pairing import LabelFile, list_labels, pair_with_images

SUFFIXES = ('.png', '.tif', '.tiff', '.bmp', '.gif', '.jpg', '.jpeg', '.webp')
MASK_ENDING = re.compile(r'[-_. ](masks?|seg|segmentation|gt|labels?)([-_]\d+)?$', re.IGNORECASE)
BACKGROUNDS = ('background', '_background_', '__background__', '__ignore__')
VOID = 255
"""Pascal VOC's value for the outline of an object."""
MOST_REGIONS = 10_000
Regions = Iterator[tuple[str, np.ndarray]]


def read_masks(
    roots: Sequence[Path], source: SourceFiles, given: Sequence[str], log: ConversionLog
) -> Annotations:
    labels: list[LabelFile] = []
    diseases: list[str] = []
    for root in roots:
        listed = given or [str(x) for x in [find_names(root, ['labelmap.txt'])] if x]
        names = _without_background(read_names(listed, log)) if listed else None
        diseases += filter(None, names.by_number.values() if names else ())
        # CVAT's export also holds each instance in a colour of its own.
        if (root / 'SegmentationClass').is_dir():
            source.label_files |= set(root.resolve().glob('SegmentationObject/**/*'))
            root = root / 'SegmentationClass'
        for path, stem in progress(list(list_labels([root], SUFFIXES)), 'Reading masks'):
            if root.resolve() in source.root.parents and source.root in path.resolve().parents:
                continue
            labels.append(_label_file(path, stem, names))
    annotations = pair_with_images(labels, diseases, source, log)
    annotations.entries[:] = _merged(annotations.entries)
    return annotations


def _label_file(path: Path, stem: str, names: Names | None) -> LabelFile:
    disease, _, rest = stem.partition('/')
    if not (names or rest):
        raise UserError(
            f'{path} is in no folder that names its disease. Move it to one, as in '
            f'{path.parent / "cyst" / path.name}, or add --names if its values stand for diseases.'
        )
    stem, several, entries = stem if names else rest, len(read_header(path).sizes) > 1, []
    with blaming(path), Image.open(path) as file:
        for page, image in enumerate(map(ImageOps.exif_transpose, ImageSequence.Iterator(file))):
            is_lossy = file.format in ('JPEG', 'WEBP')
            if names:
                regions = _classes(image, names, path)
            else:
                regions = ((as_text(disease), x) for x in _instances(image, is_lossy, path))
            boxes = [box for name, region in regions for box in _boxes(name, region, path)]
            entries.append(Entry('', image.size, page if several else None, boxes=boxes))
    return LabelFile(path, [stem, MASK_ENDING.sub('', stem)], entries)


def _instances(image: Image.Image, is_lossy: bool, path: Path) -> list[np.ndarray]:
    """Small values number the lesions. In a picture, what is over half its brightest is lesion."""
    if image.mode == 'P' or len(image.getbands()) > 1:
        colours = np.asarray(image.convert('RGBA'))
        alpha = colours[..., 3]
        values = alpha if alpha.min() < alpha.max() else colours[..., :3].max(-1)
    else:
        values = np.asarray(image)
    levels = np.unique(values[values > 0])
    if not len(levels):
        return []
    if is_lossy:
        regions = [values > max(levels[-1] / 2, 32)]
    elif values.dtype.kind == 'f' or (levels[-1] in (255, 65535) and len(levels) > 3):
        regions = [values > levels[-1] / 2]  # Its edges were smoothed.
    else:
        regions = [values == level for level in levels]
    if any(x[[0, 0, -1, -1], [0, -1, 0, -1]].all() and x.mean() > 0.5 for x in regions):
        raise UserError(f'{path} is bright in all its corners. Make its background black.')
    return regions


def _without_background(names: Names) -> Names:
    """In a list without the background, the first name is the value 1."""
    numbers = names.by_number
    zero = next((n for n, x in numbers.items() if x.casefold() in BACKGROUNDS[:-1]), None)
    shift = 0 if not names.is_list else 1 if zero is None else -zero

    def disease(name: str) -> str:
        return '' if name.casefold() in BACKGROUNDS else name

    return Names(
        {0: '', **{number + shift: disease(name) for number, name in numbers.items()}},
        by_colour={colour: disease(name) for colour, name in names.by_colour.items()},
    )


def _classes(image: Image.Image, names: Names, path: Path) -> Regions:
    values, known = np.asarray(image), {VOID: '', **names.by_number}
    if names.by_colour and image.mode in ('P', 'RGB', 'RGBA'):
        values = np.asarray(image.convert('RGB')) @ (places := np.array([2**16, 2**8, 1]))
        known = {0: '', **{int(places @ x): name for x, name in names.by_colour.items()}}
    elif values.ndim == 3:
        if np.ptp(values[..., :3], axis=-1).any():
            raise UserError(f'{path} is in colour. Give --names a labelmap.txt with its colours.')
        values = values[..., 0]
    levels = set(np.unique(values).tolist())
    if levels - {0} == {VOID} and VOID not in names.by_number:  # A black and white mask.
        diseases = set(names.by_number.values()) - {''}
        known = {0: '', VOID: diseases.pop()} if len(diseases) == 1 else names.by_number
    if unknown := levels - known.keys():
        raise UserError(
            f'{path} has the values {some(sorted(unknown))}, for which --names has no name. Name '
            'each as in --names 1=cyst 2=scar, and save label images as PNG, without smoothing.'
        )
    return ((known[level], values == level) for level in sorted(levels) if known[level])


def _boxes(disease: str, region: np.ndarray, path: Path) -> list[TrueBox]:
    numbered, count = ndimage.label(region, np.ones((3, 3)))
    if count > MOST_REGIONS:
        raise UserError(f'{path} is over the limit of {MOST_REGIONS:,} regions. Is it a mask?')
    spans = ndimage.find_objects(numbered)
    return [TrueBox(disease, (x.start, y.start, x.stop, y.stop)) for y, x in spans]


def _merged(entries: Sequence[Entry]) -> list[Entry]:
    """A frame's masks are parts of one annotation, and not the work of several readers."""
    frames: dict[tuple[str, int | None], Entry] = {}
    for entry in entries:
        if (first := frames.setdefault((entry.file_name, entry.page), entry)).size != entry.size:
            raise UserError(f'The masks of {entry.file_name} differ in size. Give them one size.')
        first.boxes = first.boxes if first is entry else first.boxes + entry.boxes
    return list(frames.values())

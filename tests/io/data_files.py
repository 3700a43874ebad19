"""Small files for the tests of this folder."""

import json

import numpy as np
from PIL import Image

LESION = (8, 4, 24, 16)


def picture(width=64, height=48):
    """A dim ramp with one bright lesion, so that every turn and mirror of it differs."""
    pixels = np.tile(np.linspace(10, 90, width).astype(np.uint8), (height, 1))
    pixels[LESION[1] : LESION[3], LESION[0] : LESION[2]] = 240
    return pixels


def save(path, image=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (image or Image.fromarray(picture())).save(path, **options)
    return path


def save_turned(path, orientation):
    """A file that shows `picture()` once its EXIF orientation is applied. Returns its pixels."""
    upright = picture()
    stored = {
        1: upright,
        2: upright[:, ::-1],
        3: upright[::-1, ::-1],
        4: upright[::-1],
        5: upright.T,
        6: np.rot90(upright),
        7: upright[::-1, ::-1].T,
        8: np.rot90(upright, -1),
    }[orientation]
    exif = Image.Exif()
    exif[274] = orientation
    save(path, Image.fromarray(stored), exif=exif)
    return stored


def save_dicom(path, pixels, photometric='MONOCHROME2', bits=8, **tags):
    import pydicom

    dicom = pydicom.Dataset()
    dicom.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    dicom.set_pixel_data(np.ascontiguousarray(pixels), photometric, bits)
    dicom.update({'PatientName': 'Secret^Person', 'PatientID': 'SECRET-77', **tags})
    path.parent.mkdir(parents=True, exist_ok=True)
    dicom.save_as(path, enforce_file_format=True)
    return path


def coco(file_names, **image_keys):
    """Each image has a drusen box on the lesion, but the last has a cyst."""
    ids = range(1, len(file_names) + 1)
    return {
        'categories': [{'id': 1, 'name': 'drusen'}, {'id': 2, 'name': 'cyst'}],
        'images': [
            {'id': i, 'file_name': name, 'width': 64, 'height': 48, **image_keys}
            for i, name in zip(ids, file_names)
        ],
        'annotations': [
            {'id': i, 'image_id': i, 'category_id': 1 + (i == ids[-1]), 'bbox': [8, 4, 16, 12]}
            for i in ids
        ],
    }


def dump(path, value, encoding='utf-8'):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, ensure_ascii=False), encoding=encoding)
    return path


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob('*') if path.is_file()}


def save_study(folder, study, patient='SECRET-77', pictures=(None, None), names=None, **tags):
    """One file for each picture, a second apart, and named against their order."""
    from pydicom.uid import generate_uid

    names = names or [f'IM{len(pictures) - n}' for n in range(len(pictures))]
    return [
        save_dicom(
            folder / name,
            picture() if pixels is None else pixels,
            'RGB' if np.ndim(pixels) == 3 else 'MONOCHROME2',
            PatientID=patient,
            StudyInstanceUID=f'1.2.3.{study}',
            SeriesInstanceUID=generate_uid(entropy_srcs=[str(study), 'series']),
            AcquisitionDateTime=f'202401021200{n:02}',
            **tags,
        )
        for n, (name, pixels) in enumerate(zip(names, pictures))
    ]

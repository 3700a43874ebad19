import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import tifffile
from data_files import picture, save, save_dicom, save_turned
from PIL import Image

from mmfwsrg.errors import UserError
from mmfwsrg.io.cases import find_case
from mmfwsrg.io.images.reader import read_frame
from mmfwsrg.structures import Frame

TWELVE_BITS = (picture() * (4095 / 255)).round().astype(np.uint16)


def read_all(path):
    return [np.asarray(read_frame(frame)).astype(int) for frame in find_case(path).frames]


def assert_shows(pixels, expected, tolerance=1):
    assert pixels.shape == (*expected.shape, 3)
    assert np.abs(pixels - expected[..., None]).mean() <= tolerance


def write_png(path, width, height, depth, colour, rows):
    def chunk(kind, body):
        return struct.pack(f'>I4s{len(body)}sI', len(body), kind, body, zlib.crc32(kind + body))

    header = chunk(b'IHDR', struct.pack('>IIBBBBB', width, height, depth, colour, 0, 0, 0))
    pixels = chunk(b'IDAT', zlib.compress(b''.join(b'\0' + row for row in rows)))
    path.write_bytes(b'\x89PNG\r\n\x1a\n' + header + pixels + chunk(b'IEND', b''))
    return path


def test_frames_come_in_natural_order_without_clutter(tmp_path):
    folder = tmp_path / 'œil gauche é.1'
    names = ['1.JPG', '2.jpeg', '3.png', '9.tif', '10.jpg']
    for name in names:
        save(folder / name)
    for name in ('Thumbs.db', '._1.jpg', '.DS_Store', 'notes.txt'):
        (folder / name).write_bytes(b'clutter')
    case = find_case(folder)
    assert (case.id, [frame.name for frame in case.frames]) == (folder.name, names)
    assert not any(frame.annotated for frame in case.frames)
    assert find_case(folder / '10.jpg').id == '10'


def test_a_folder_of_cases_is_explained(tmp_path):
    save(tmp_path / 'a' / '1.png')
    with pytest.raises(UserError, match='If each folder in it is a case'):
        find_case(tmp_path)


@pytest.mark.parametrize('name', ['a.png', 'a.tif'])
@pytest.mark.parametrize('mode', ['L', 'LA', 'RGB', 'RGBA', 'P'])
def test_every_colour_mode_gives_the_same_picture(tmp_path, name, mode):
    [pixels] = read_all(save(tmp_path / name, Image.fromarray(picture()).convert(mode)))
    assert_shows(pixels, picture(), 0)


@pytest.mark.parametrize('name', ['a.png', 'a.tif'])
@pytest.mark.parametrize('bits', [8, 10, 12, 14, 16])
def test_deep_pixels_keep_their_contrast(tmp_path, name, bits):
    deep = (picture() * ((2**bits - 1) / 255)).round().astype(np.uint16)
    assert_shows(read_all(save(tmp_path / name, Image.fromarray(deep)))[0], picture(), 0)


def test_a_dark_twelve_bit_frame_stays_dark(tmp_path):
    path = save(tmp_path / 'a.png', Image.fromarray(TWELVE_BITS // 3))
    assert_shows(read_all(path)[0], picture() / 3)


def test_twelve_bits_in_a_colour_png(tmp_path):
    rows = [row.tobytes() for row in np.dstack([TWELVE_BITS] * 3).astype('>u2')]
    assert_shows(read_all(write_png(tmp_path / 'a.png', 64, 48, 16, 2, rows))[0], picture(), 0)


@pytest.mark.parametrize('name', ['a.jpg', 'a.png', 'a.tif'])
@pytest.mark.parametrize('orientation', range(1, 9))
def test_exif_rotation_is_applied(tmp_path, name, orientation):
    save_turned(tmp_path / name, orientation)
    [frame] = find_case(tmp_path).frames
    assert (frame.width, frame.height) == (64, 48)
    assert_shows(read_all(tmp_path)[0], picture(), 2)
    assert not read_frame(frame).getexif()


@pytest.mark.parametrize(('at_least', 'size'), [(200, (200, 50)), (201, (400, 100))])
def test_a_jpeg_is_decoded_no_smaller_than_asked(tmp_path, at_least, size):
    [frame] = find_case(save(tmp_path / 'a.jpg', Image.new('L', (800, 200)))).frames
    assert read_frame(frame, at_least).size == size


def test_a_resized_copy_is_read_at_the_annotated_size_and_another_shape_is_refused(tmp_path):
    path = save(tmp_path / 'a.png')
    assert read_frame(Frame('a', path, 128, 96)).size == (128, 96)
    with pytest.raises(UserError, match=r'a\.png is 64 x 48'):
        read_frame(Frame('a', path, 48, 64))


def test_tiff_pages_are_frames(tmp_path):
    path = save(tmp_path / 'a.tif', append_images=[Image.new('L', (5, 7), 9)], save_all=True)
    assert [frame.name for frame in find_case(path).frames] == ['a.tif#0', 'a.tif#1']
    assert_shows(read_all(path)[1], np.full((7, 5), 9), 0)


@pytest.mark.parametrize(
    ('pixels', 'photometric', 'bits', 'tags'),
    [
        (picture(), 'MONOCHROME2', 8, {}),
        (TWELVE_BITS, 'MONOCHROME2', 12, {}),
        (TWELVE_BITS, 'MONOCHROME2', 16, {}),
        (4095 - TWELVE_BITS, 'MONOCHROME1', 12, {}),
        (np.dstack([picture()] * 3), 'RGB', 8, {}),
        (
            picture().astype(np.int16) - 100,
            'MONOCHROME2',
            16,
            dict(RescaleSlope=2, RescaleIntercept=200, WindowCenter=[255.5, 9], WindowWidth=511),
        ),
    ],
)
def test_dicom_gives_the_same_picture(tmp_path, pixels, photometric, bits, tags):
    path = save_dicom(tmp_path / 'IM0001', pixels, photometric, bits, **tags)
    assert_shows(read_all(path)[0], picture(), 0)


def test_dicom_comes_in_acquisition_order_and_without_patient_tags(tmp_path):
    save_dicom(tmp_path / 'a.dcm', picture() // 3, AcquisitionTime='101500', InstanceNumber=1)
    series = np.stack([picture(), picture() // 2])
    save_dicom(tmp_path / 'b.dcm', series, AcquisitionTime='095959.5', InstanceNumber=2)
    case = find_case(tmp_path)
    assert [frame.name for frame in case.frames] == ['b.dcm#0', 'b.dcm#1', 'a.dcm']
    for divisor, pixels in enumerate(read_all(tmp_path), 1):
        assert_shows(pixels, picture() // divisor, 0)
    assert 'secret' not in repr(case).lower()


@pytest.mark.parametrize('name', ['cut.jpg', 'cut.png', 'cut.tif', 'cut.dcm'])
@pytest.mark.parametrize('kept', [0, 0.8])
@pytest.mark.filterwarnings('ignore')
def test_a_truncated_file_is_named(tmp_path, name, kept):
    path = save_dicom(tmp_path / name, picture()) if 'dcm' in name else save(tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(UserError, match=name):
        read_all(tmp_path)


def test_limits_are_refused_under_a_memory_cap(tmp_path):
    resource = pytest.importorskip('resource')
    (tmp_path / 'long').mkdir()
    for i in range(2001):
        (tmp_path / 'long' / f'{i}.jpg').touch()
    paths = [
        tmp_path / 'long',
        save_dicom(tmp_path / 'long.dcm', picture(), NumberOfFrames=10**9),
        save_dicom(tmp_path / 'wide.dcm', picture(), Rows=60_000, Columns=60_000),
        write_png(tmp_path / 'wide.png', 10_001, 10_000, 16, 6, []),
        write_png(tmp_path / 'wider.png', 90_000, 90_000, 16, 6, []),
    ]
    script = (
        'import pathlib, sys\n'
        'from mmfwsrg.io.cases import UserError, find_case\n'
        'for path in sys.argv[1:]:\n'
        '    try: find_case(pathlib.Path(path))\n'
        '    except UserError as error: print(error)'
    )
    lines = subprocess.check_output(
        [sys.executable, '-c', script, *paths],
        env={'OMP_NUM_THREADS': '1', 'PYTHONPATH': ':'.join(sys.path)},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29)),
        text=True,
    ).splitlines()
    assert ['2,000 frames' in line for line in lines] == [True, True, False, False, False]
    assert all('100 megapixels' in line for line in lines[2:])


def nested(**tags):
    import pydicom

    (item := pydicom.Dataset()).update(tags)
    return [item]


ULTRASOUND = dict(PhysicalUnitsXDirection=3, PhysicalUnitsYDirection=3, PhysicalDeltaY=0.05)


@pytest.mark.parametrize(
    ('tags', 'spacing'),
    [
        (dict(PixelSpacing=[0.5, 0.25]), (0.25, 0.5)),
        (dict(ImagerPixelSpacing=[0.5, 0.25]), (0.25, 0.5)),
        (dict(PixelSpacing=[0.5, 0.25], ImagerPixelSpacing=[1, 1]), (0.25, 0.5)),
        (
            dict(
                SharedFunctionalGroupsSequence=nested(
                    PixelMeasuresSequence=nested(PixelSpacing=[0.5, 0.25])
                )
            ),
            (0.25, 0.5),
        ),
        (dict(SequenceOfUltrasoundRegions=nested(**ULTRASOUND, PhysicalDeltaX=0.025)), (0.25, 0.5)),
        (dict(PixelSpacing=[0, 0]), None),
        ({}, None),
    ],
)
def test_dicom_spacing_is_a_pixels_width_then_its_height(tags, spacing, tmp_path):
    [frame] = find_case(save_dicom(tmp_path / 'a.dcm', picture(), **tags)).frames
    assert frame.spacing == spacing


@pytest.mark.parametrize('kind', ['png', 'dcm'])
def test_the_frames_of_a_case_share_one_scale(tmp_path, kind):
    for number, peak in enumerate([1000, 1100, 4200]):
        deep = np.where(picture() == 240, peak, 800).astype(np.uint16)
        path = tmp_path / f'{number}.{kind}'
        save_dicom(path, deep, bits=16) if kind == 'dcm' else save(path, Image.fromarray(deep))
    frames = read_all(tmp_path)
    assert {pixels.min() for pixels in frames} == {12}
    assert [pixels.max() for pixels in frames] == [16, 17, 65]


RAMP = np.tile(np.arange(256, dtype=np.uint16), (4, 1))
IN_HU = dict(RescaleIntercept=-1000, RescaleSlope=1)


@pytest.mark.parametrize(
    ('stored', 'tags', 'expected'),
    [
        (
            RAMP + 1000,
            dict(
                VOILUTSequence=nested(
                    LUTDescriptor=[256, 1000, 16], LUTData=(RAMP[0] * 257).tobytes()
                )
            ),
            RAMP,
        ),
        (
            RAMP,
            dict(WindowCenter=100, WindowWidth=40, VOILUTFunction='SIGMOID'),
            255 / (1 + np.exp((100.0 - RAMP) / 10)),
        ),
        (
            RAMP,
            dict(RescaleSlope='0.003921569', RescaleIntercept=0, WindowCenter=0.5, WindowWidth=1)
            | dict(VOILUTFunction='LINEAR_EXACT'),
            RAMP,
        ),
        (
            RAMP + 1000,
            dict(
                SharedFunctionalGroupsSequence=nested(
                    PixelValueTransformationSequence=nested(**IN_HU)
                ),
                PerFrameFunctionalGroupsSequence=nested(
                    FrameVOILUTSequence=nested(WindowCenter=128, WindowWidth=256)
                ),
            ),
            RAMP,
        ),
        (RAMP, dict(PresentationLUTShape='INVERSE'), 255 - RAMP),
        (RAMP, dict(PresentationLUTShape='INVERSE', photometric='MONOCHROME1'), 255 - RAMP),
        (
            np.where(RAMP < 9, -32768, RAMP.astype(np.int16)),
            dict(PixelPaddingValue=-32768),
            np.where(RAMP < 9, 0, RAMP),
        ),
        (RAMP, dict(PixelAspectRatio=[2, 1]), np.tile(RAMP, (2, 1))),
    ],
)
def test_dicoms_greyscale_pipeline(tmp_path, stored, tags, expected):
    assert_shows(
        read_all(save_dicom(tmp_path / 'a.dcm', stored, bits=16, **tags))[0], expected, 0.5
    )


def test_tiff_layouts_of_scanners_and_microscopes(tmp_path):
    deep = picture().astype(np.uint16) * 257
    tifffile.imwrite(tmp_path / '1.tif', 65535 - deep, photometric='miniswhite')
    tifffile.imwrite(
        tmp_path / '2.tif', np.stack([deep] * 3), photometric='rgb', planarconfig='separate'
    )
    with tifffile.TiffWriter(tmp_path / '3.tif') as file:
        file.write(picture()[::4, ::4], subfiletype=1)
        file.write(picture())
    frames = read_all(tmp_path)
    assert len(frames) == 3
    for pixels in frames:
        assert_shows(pixels, picture(), 0)


def test_whatever_a_case_holds_is_read_or_named(tmp_path):
    for name in ('overview.png', 'late/1.jp2'):
        save(tmp_path / name)
    save_dicom(tmp_path / 'mask.dcm', picture(), SOPClassUID='1.2.840.10008.5.1.4.1.1.66.4')
    (tmp_path / 'clip.avi').write_bytes(b'RIFF')
    case = find_case(tmp_path)
    assert [frame.name for frame in case.frames] == ['late/1.jp2', 'overview.png']
    assert dict(case.skipped) == {
        'clip.avi': 'not an image',
        'mask.dcm': 'no picture: Segmentation Storage',
    }
    assert_shows(read_all(tmp_path)[0], picture(), 0)
    with pytest.raises(UserError, match='only Segmentation Storage'):
        find_case(tmp_path / 'mask.dcm')


def test_two_patients_are_never_one_case(tmp_path):
    for patient in 'AB':
        save_dicom(tmp_path / f'{patient}.dcm', picture(), PatientID=patient)
    with pytest.raises(UserError, match='several patients'):
        find_case(tmp_path)

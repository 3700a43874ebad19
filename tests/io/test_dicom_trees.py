import shutil
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from data_files import LESION, coco, dump, picture, save, save_dicom, save_study, snapshot
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from pydicom.encaps import encapsulate

from mmfwsrg.errors import UserError
from mmfwsrg.io import limits
from mmfwsrg.io.cases import find_case, find_cases
from mmfwsrg.io.converters.convert import convert_labels
from mmfwsrg.io.folder import load_dataset
from mmfwsrg.io.images.reader import read_frame

SAMPLES = Path(pydicom.__file__).parent / 'data'


def frames_by_case(path, on_error=None):
    return {case.id: [x.name for x in case.frames] for case in find_cases(path, on_error)}


def item(**tags):
    dataset = pydicom.Dataset()
    for keyword, value in tags.items():
        setattr(dataset, keyword, value)
    return [dataset]


def test_a_disc_becomes_one_case_for_each_study(tmp_path):
    save_study(tmp_path / 'DICOM/PA1/ST1/SE1', 1, 'SECRET-1')
    save_study(tmp_path / 'DICOM/PA1/ST2', 2, 'SECRET-1', ImageLaterality='L')
    save_study(tmp_path / 'DICOM/PA2/ST1', 3, 'SECRET-2', PixelSpacing=[0.2, 0.1])
    save_study(tmp_path / 'DICOM', 3, 'SECRET-2', [None], SOPClassUID=uid.SegmentationStorage)
    save(tmp_path / 'VIEWER/logo.png')
    shutil.copy(SAMPLES / 'test_files/dicomdirtests/DICOMDIR', tmp_path)
    first, second, third = cases = list(find_cases(tmp_path))
    assert [x.id for x in cases] == ['DICOM/PA1/ST1', 'DICOM/PA1/ST2', 'DICOM/PA2']
    assert [(x.name[-3:], x.time) for x in first.frames] == [('IM2', 0), ('IM1', 1)]
    assert (second.frames[0].laterality, third.frames[0].spacing) == ('left', (0.1, 0.2))
    assert dict(first.skipped).keys() == {'DICOMDIR', 'VIEWER/logo.png'}
    assert dict(third.skipped)['DICOM/IM1'] == 'no picture: Segmentation Storage'
    assert 'SECRET' not in repr(cases)
    assert frames_by_case(tmp_path / 'DICOMDIR') == frames_by_case(tmp_path)


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(*[st.integers(0, 2)] * 2, st.sampled_from(['.', 'a', 'a/b', 'c'])),
        min_size=1,
        max_size=7,
    )
)
def test_however_files_lie_a_case_is_one_study_of_one_patient(tmp_path_factory, files):
    root, expected = tmp_path_factory.mktemp('tree'), {}
    for number, (study, patient, folder) in enumerate(files):
        [path] = save_study(root / folder, study, f'P{patient}', [None], [f'1.2.{number}'])
        expected.setdefault((study, patient), set()).add(path)
    cases = list(find_cases(root))
    assert len({case.id for case in cases}) == len(expected)
    assert all({x.path for x in case.frames} in expected.values() for case in cases)


def test_an_id_that_an_anonymiser_gives_to_everyone_does_not_join_patients(tmp_path):
    for name in 'ab':
        save_study(tmp_path, 1, 'ANONYMOUS', [None], [name], PatientName=f'Subject^{name}')
    assert frames_by_case(tmp_path) == {'a': ['a'], 'b': ['b']}


def test_a_damaged_file_fails_its_own_study_alone(tmp_path):
    paths = [save_study(tmp_path / name, n)[0] for n, name in enumerate('abc')]
    paths[1].write_bytes(paths[1].read_bytes()[:300])
    shutil.copy(paths[1], tmp_path / 'stray')
    errors = []
    assert list(frames_by_case(tmp_path, lambda _, error: errors.append(str(error)))) == ['a', 'c']
    assert len(errors) == 2 and 'stray' in errors[0] and str(paths[1]) in errors[1]


def test_scanning_reads_no_pixels(tmp_path, monkeypatch):
    [path] = save_study(tmp_path, 1, pictures=[np.zeros((600, 600), np.uint8)])
    path.write_bytes(path.read_bytes()[:-350_000])
    monkeypatch.setattr(pydicom.Dataset, 'pixel_array', None)
    [frame] = find_case(tmp_path).frames
    with pytest.raises(UserError, match='Cannot read'):
        read_frame(frame)


def test_a_tree_past_the_limit_is_refused_before_any_file_is_opened(tmp_path, monkeypatch):
    for name in 'abcd':
        (tmp_path / f'{name}.dcm').touch()
    monkeypatch.setattr(limits, 'MAX_FILES', 3)
    with pytest.raises(UserError, match='limit of 3 files'):
        find_case(tmp_path)


def test_an_enhanced_image_has_each_frames_time_side_and_spacing(tmp_path):
    groups = [
        item(
            FrameContentSequence=item(FrameAcquisitionDateTime=f'20240102{time}'),
            FrameAnatomySequence=item(FrameLaterality=side),
            PixelMeasuresSequence=item(PixelSpacing=[spacing] * 2),
        )[0]
        for time, side, spacing in (('120130.5', 'L', 0.1), ('120000', 'R', 0.2))
    ]
    path = save_dicom(tmp_path / 'a', [picture()] * 2, PerFrameFunctionalGroupsSequence=groups)
    assert [(x.page, x.time, x.laterality, x.spacing) for x in find_case(path).frames] == [
        (1, 0, 'right', (0.2, 0.2)),
        (0, 90.5, 'left', (0.1, 0.1)),
    ]
    cine = save_dicom(tmp_path / 'b', [picture()] * 3, FrameTime=40)
    assert [x.time for x in find_case(cine).frames] == [0, 0.04, 0.08]


def lossless_jpeg(pixels):
    space = 'RGB' if pixels.ndim == 3 else None
    options = dict(bitspersample=12 if pixels.itemsize == 2 else 8, predictor=1)
    return imagecodecs.jpeg8_encode(
        pixels, lossless=True, colorspace=space, outcolorspace=space, **options
    )


@pytest.mark.parametrize('is_colour', [False, True])
@pytest.mark.parametrize(
    ('syntax', 'encode'),
    [(uid.JPEGLosslessSV1, lossless_jpeg), (uid.JPEGLSLossless, imagecodecs.jpegls_encode)],
)
def test_lossless_codecs_give_the_same_picture_and_name_a_cut_one(
    syntax, encode, is_colour, tmp_path
):
    colour = np.stack([picture(), ~picture(), picture() // 2], -1)
    pixels, kind = (
        (colour, ('RGB', 8)) if is_colour else (picture() * np.uint16(16), ('MONOCHROME2', 12))
    )
    plain, stream = save_dicom(tmp_path / 'plain', pixels, *kind), bytes(encode(pixels))
    for name, data in (('whole', stream), ('cut', stream[: len(stream) // 2])):
        tags = pydicom.dcmread(plain)
        tags.file_meta.TransferSyntaxUID, tags.PixelData = syntax, encapsulate([data])
        tags['PixelData'].VR = 'OB'
        tags.save_as(tmp_path / name)
    frames = {name: find_case(tmp_path / name).frames[0] for name in ('plain', 'whole', 'cut')}
    assert np.array_equal(read_frame(frames['whole']), read_frame(frames['plain']))
    with pytest.raises(UserError, match=r'Cannot read the image .*cut'):
        read_frame(frames['cut'])


def test_a_file_without_a_preamble_is_read(tmp_path):
    tags = pydicom.dcmread(save_dicom(tmp_path / 'a/plain', picture()))
    tags.preamble, tags.file_meta = None, pydicom.dataset.FileMetaDataset()
    tags.save_as(tmp_path / 'IM1', implicit_vr=True, little_endian=True)
    assert np.array_equal(read_frame(find_case(tmp_path / 'IM1').frames[0]).convert('L'), picture())


@pytest.mark.filterwarnings('ignore')
def test_every_image_among_pydicoms_samples_is_read_and_survives_conversion(tmp_path):
    from mmfwsrg.io.converters.dicom_copy import copy_dicom

    refused = set()
    for path in sorted(SAMPLES.glob('*_files/*.dcm')):
        tags = pydicom.dcmread(path, force=True)
        if (
            'PixelData' not in tags
            or 'Rows' not in tags
            or tags.get('Modality') in ('SEG', 'RTDOSE')
        ):
            continue
        try:
            shown = [read_frame(frame) for frame in find_case(path).frames]
        except UserError as error:
            assert path.name in str(error)
            refused.add(path.name)
            continue
        copy_dicom(path, tmp_path / path.name)
        assert [read_frame(x) for x in find_case(tmp_path / path.name).frames] == shown, path.name
    # Both were damaged on purpose.
    assert refused == {'MR_truncated.dcm', 'JPEG2000-embedded-sequence-delimiter.dcm'}


def convert(root, files, table=None):
    names = [path.relative_to(root / 'pacs').as_posix() for path in files]
    reports = table and root / 'reports.csv'
    if reports:
        reports.write_text(f'case_id,report\n{table}')
    convert_labels(
        dump(root / 'boxes.json', coco(names)), root / 'pacs', root / 'out', reports=reports
    )
    return load_dataset(root / 'out').cases


@pytest.mark.parametrize(
    'ids', [('S1', 'S2', 'P2'), ('1.2.3.1', '1.2.3.2', '1.2.3.3'), ('A1', 'A2', 'A3')]
)
def test_convert_makes_a_case_of_each_study_and_copies_no_patient_tag(ids, tmp_path):
    pacs, tags = tmp_path / 'pacs', dict(InstitutionName='SECRET', PixelSpacing=[0.5, 0.5])
    files = [
        *save_study(
            pacs / 'P1/S1', 1, 'SECRET-1', names=['b/IM1', 'a/IM1'], AccessionNumber='A1', **tags
        ),
        *save_study(pacs / 'P1/S2', 2, 'SECRET-1', AccessionNumber='A2', Laterality='R'),
        *save_study(pacs / 'P2/S9', 3, 'SECRET-2', AccessionNumber='A3'),
    ]
    cases = convert(tmp_path, files, ''.join(f'{id_},Report {n}.\n' for n, id_ in enumerate(ids)))
    assert [(x.id, x.report) for x in cases] == [(id_, f'Report {n}.') for n, id_ in enumerate(ids)]
    assert cases[0].patient == cases[1].patient != cases[2].patient
    assert [(x.name, x.time) for x in cases[0].frames] == [('P1/S1/b/IM1', 0), ('P1/S1/a/IM1', 1)]
    assert (cases[0].frames[0].spacing, cases[1].frames[0].laterality) == ((0.5, 0.5), 'right')
    assert cases[0].frames[0].boxes[0].bbox == LESION
    assert not any(b'secret' in content.lower() for content in snapshot(tmp_path / 'out').values())
    assert len(list(find_cases(tmp_path / 'out/images'))) == 3


def test_convert_never_makes_one_case_of_two_patients(tmp_path):
    files = [save_study(tmp_path / 'pacs/day', n, f'P{n}', [None], [f'{n}.dcm'])[0] for n in (1, 2)]
    with pytest.raises(UserError, match='several patients'):
        convert(tmp_path, files, 'day,Drusen.')
    assert len(convert(tmp_path, files)) == 2

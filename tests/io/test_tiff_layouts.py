import numpy as np
import pytest
import tifffile
from data_files import picture
from PIL import Image

from mmfwsrg.errors import UserError
from mmfwsrg.io.cases import find_case
from mmfwsrg.io.images.reader import read_frame

GREY = picture()
COLOUR = np.stack([GREY, ~GREY, GREY // 2], -1)


def shown(path):
    return [np.asarray(read_frame(frame)).astype(int) for frame in find_case(path).frames]


@pytest.mark.parametrize(
    ('values', 'options', 'expected'),
    [
        (GREY / 255, {}, GREY),
        (GREY.astype('>u2') * 257, dict(bigtiff=True, byteorder='>', compression='lzw'), GREY),
        (GREY.astype(np.uint32), dict(compression='zstd', predictor=True), GREY),
        (COLOUR, dict(tile=(16, 16), compression='jpeg2000', photometric='rgb'), COLOUR),
        ((COLOUR / 255).astype(np.float16), dict(photometric='rgb'), COLOUR),
        (np.stack([GREY, ~GREY], -1), dict(extrasamples=['unassalpha']), GREY),
        (np.stack([GREY, ~GREY]), dict(planarconfig='separate'), COLOUR * [1, 1, 0]),
        (~GREY, dict(photometric='miniswhite'), GREY),
    ],
)
def test_layouts(values, options, expected, tmp_path):
    tifffile.imwrite(tmp_path / 'a.tif', values, **options)
    [pixels] = shown(tmp_path / 'a.tif')
    assert np.abs(pixels - np.atleast_3d(expected)).max() <= 1


def test_a_slide_is_one_frame_without_its_label_or_coarser_levels(tmp_path):
    with tifffile.TiffWriter(tmp_path / 'a.svs') as file:
        options = dict(photometric='rgb', metadata=None, description='Aperio Image Library\n|')
        file.write(COLOUR, tile=(16, 16), **options)
        file.write(COLOUR[::4, ::4], **options)
        file.write(COLOUR[::2, ::2], tile=(16, 16), **options)
        file.write(COLOUR[:9, :9], subfiletype=1, **options)
    assert np.array_equal(shown(tmp_path / 'a.svs'), [COLOUR])


@pytest.mark.parametrize('options', [dict(imagej=True, truncate=True), dict(ome=True), {}])
def test_every_frame_of_a_stack_is_read(options, tmp_path):
    stack = np.stack([GREY // n for n in range(1, 6)])
    tifffile.imwrite(tmp_path / 'a.tif', stack, **options)
    assert np.array_equal([x[..., 0] for x in shown(tmp_path / 'a.tif')], stack)


def test_every_frame_of_an_animation_is_read(tmp_path):
    first, second = Image.fromarray(GREY), Image.fromarray(~GREY)
    first.save(tmp_path / 'a.gif', save_all=True, append_images=[second])
    assert np.array_equal([x[..., 0] for x in shown(tmp_path / 'a.gif')], [GREY, ~GREY])


def test_more_channels_than_colours_are_refused_by_name(tmp_path):
    tifffile.imwrite(tmp_path / 'a.tif', np.stack([GREY] * 5), planarconfig='separate')
    with pytest.raises(UserError, match=r'a\.tif: it has 5 channels'):
        shown(tmp_path / 'a.tif')

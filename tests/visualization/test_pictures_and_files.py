import base64
import io
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageColor

from mmfwsrg.errors import UserError
from mmfwsrg.structures import Case, CaseReport, Sentence
from mmfwsrg.visualization import pages, pictures
from mmfwsrg.visualization.colours import PALETTE, disease_colours, initials
from mmfwsrg.visualization.gallery import Gallery
from mmfwsrg.visualization.highlights import best_frame
from mmfwsrg.visualization.index import IndexEntry, write_index
from mmfwsrg.visualization.overlays import draw_boxes
from mmfwsrg.visualization.plots import plot_cases, plot_curves

COLOURS = disease_colours(['scar', 'leakage', 'fibrosis'])


def pixels_of(picture, colour):
    return (np.asarray(picture.convert('RGB')) == ImageColor.getrgb(colour)).all(-1)


def embedded(path):
    found = re.findall(r'base64,([^"]+)', path.read_text('utf-8'))
    return [Image.open(io.BytesIO(base64.b64decode(text))) for text in found]


def test_a_small_frame_is_enlarged_with_its_boxes():
    image = Image.new('L', (128, 64))
    drawn = draw_boxes(image, [((10, 20, 100, 50), 'scar')], COLOURS)
    ys, xs = pixels_of(drawn, COLOURS['scar']).nonzero()
    assert drawn.size == (512, 256) and image.getbbox() is None
    assert (xs.min(), xs.max(), ys.max()) == (40, 400, 200)
    assert ys.min() < 80, 'the label stands above the box'


@given(st.text(max_size=30), st.integers(0, 60), st.integers(0, 60), st.integers(0, 30))
def test_any_label_and_box_can_be_drawn(name, x, y, side):
    drawn = draw_boxes(
        Image.new('RGB', (64, 64)), [((x, y, x + side, y + side), name)], {name: 'red'}
    )
    assert pixels_of(drawn, 'red').any() and initials(name)


@given(st.lists(st.text(), unique=True, max_size=20), st.integers(0, 20))
def test_a_disease_keeps_a_colour_of_its_own_when_others_join(names, split):
    earlier, colours = disease_colours(names[:split]), disease_colours(names)
    assert earlier.items() <= colours.items()
    assert disease_colours(names, earlier) == colours
    assert len(set(colours.values())) == min(len(names), len(PALETTE))


def test_a_folder_keeps_its_colours_when_another_model_adds_to_it(tmp_path, case, report):
    for names in (['scar', 'leakage'], ['cyst', 'leakage', 'scar']):
        gallery = Gallery(tmp_path / 'out', disease_colours(names), {})
        gallery.add(replace(case, source=str(tmp_path), study=names[0]), report)
        gallery.finish({})
    html = [path.read_text('utf-8') for path in (tmp_path / 'out').glob('*.html')]
    assert len(html) == 3
    assert [set(re.findall(r'"colour":"(#\w+)","initials":"Sc"', x)) for x in html] == [
        {PALETTE[0]}
    ] * 3


def test_the_best_frame_shows_most_diseases_or_is_the_middle_one(case, report, report_at):
    assert best_frame(case, report).name == '1.jpg'
    assert best_frame(case, report_at(0.7)).name == '3.jpg'
    assert best_frame(case, report_at(0.99)).name == '2.jpg'


def test_a_long_case_reduces_all_frames_but_its_evidence(tmp_path, case, report, monkeypatch):
    monkeypatch.setattr(pictures, 'PIXELS_PER_PAGE', 3 * 100**2)
    frames = tuple(replace(frame, width=3000, height=1500) for frame in case.frames)
    for frame in frames:
        Image.new('RGB', (3000, 1500)).save(frame.path)
    pages.write_page(tmp_path / 'a.html', Case('a', frames), report, {}, {})
    sizes = [picture.size for picture in embedded(tmp_path / 'a.html')[:3]]
    assert sizes == [(1280, 640), (100, 50), (1280, 640)]


def test_a_page_holds_no_truth_unless_asked(tmp_path, case, report):
    pages.write_page(tmp_path / 'a.html', case, report, {}, {})
    html = (tmp_path / 'a.html').read_text('utf-8')
    assert 'drusen' not in html and case.report not in html and str(tmp_path) not in html


def test_an_unreadable_frame_leaves_the_earlier_page(tmp_path, case, report):
    case.frames[1].path.write_bytes(case.frames[1].path.read_bytes()[:-200])
    (tmp_path / 'a.html').write_text('earlier')
    with pytest.raises(UserError, match='truncated'):
        pages.write_page(tmp_path / 'a.html', case, report, {}, {})
    assert (tmp_path / 'a.html').read_text() == 'earlier'


def test_the_index_links_to_a_file_name_that_is_not_utf8(tmp_path):
    entry = IndexEntry.of('caf\udce9.html', CaseReport('caf\udce9', ()))
    write_index(tmp_path / 'index.html', [entry], {}, {}, {})
    assert 'href="caf%E9.html"' in (tmp_path / 'index.html').read_text('utf-8')


@pytest.mark.parametrize(
    ('records', 'panels'),
    [
        ([], 1),
        ([{'step': 1, 'loss': 2.0, 'lr': 0.1}, {'step': 2, 'loss': float('nan')}], 1),
        ([{'step': 1, 'loss': 2, 'rpn_loss': 1}, {'step': 1, 'val/CIDEr': None}], 3),
    ],
)
def test_each_loss_and_metric_gets_a_panel(tmp_path, records, panels):
    plot_curves(records, tmp_path / 'curves.png')
    with Image.open(tmp_path / 'curves.png') as picture:
        assert picture.width == pytest.approx(442 * panels, abs=1)


def test_the_sheet_shows_the_boxes_that_counted(tmp_path, case, report):
    wordy = replace(report, sentences=(Sentence(r'$\notmath{$ ' * 200),))
    plot_cases(tmp_path / 'cases.png', [(case, wordy)], COLOURS)
    with Image.open(tmp_path / 'cases.png') as picture:
        shown = [pixels_of(picture, COLOURS[x]).any() for x in ('scar', 'leakage', 'fibrosis')]
    assert shown == [True, True, False]

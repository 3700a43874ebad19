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
from mmfwsrg.visualization import pages
from mmfwsrg.visualization.findings import best_frame
from mmfwsrg.visualization.overlays import PALETTE, disease_colour, draw_boxes
from mmfwsrg.visualization.plots import plot_cases, plot_curves


def pixels_of(picture, colour):
    return (np.asarray(picture.convert('RGB')) == ImageColor.getrgb(colour)).all(-1)


def embedded(path):
    found = re.findall(r'base64,([^"]+)', path.read_text('utf-8'))
    return [Image.open(io.BytesIO(base64.b64decode(text))) for text in found]


def test_a_small_frame_is_enlarged_with_its_boxes():
    image = Image.new('L', (128, 64))
    drawn = draw_boxes(image, [((10, 20, 100, 50), 'scar')])
    ys, xs = pixels_of(drawn, disease_colour('scar')).nonzero()
    assert drawn.size == (512, 256) and image.getbbox() is None
    assert (xs.min(), xs.max(), ys.max()) == (40, 400, 200)
    assert ys.min() < 80, 'the label stands above the box'


@given(st.text(max_size=30), st.integers(0, 60), st.integers(0, 60), st.integers(0, 30))
def test_any_label_and_box_can_be_drawn(name, x, y, side):
    drawn = draw_boxes(Image.new('RGB', (64, 64)), [((x, y, x + side, y + side), name)])
    assert pixels_of(drawn, disease_colour(name)).any()


@given(st.text(), st.sets(st.sampled_from(PALETTE)))
def test_a_disease_keeps_its_colour_unless_another_has_it(name, taken):
    own, given_colour = disease_colour(name), disease_colour(name, taken)
    if own in taken and len(taken) < len(PALETTE):
        assert given_colour not in taken
    else:
        assert given_colour == own


def test_the_best_frame_shows_most_diseases_or_is_the_middle_one(case, report, report_at):
    assert best_frame(case, report).name == '1.jpg'
    assert best_frame(case, report_at(0.7)).name == '3.jpg'
    assert best_frame(case, report_at(0.99)).name == '2.jpg'


def test_a_long_case_reduces_all_frames_but_its_evidence(tmp_path, case, report, monkeypatch):
    monkeypatch.setattr(pages, 'PIXELS_PER_PAGE', 3 * 100**2)
    frames = tuple(replace(frame, width=3000, height=1500) for frame in case.frames)
    for frame in frames:
        Image.new('RGB', (3000, 1500)).save(frame.path)
    pages.write_page(tmp_path / 'a.html', Case('a', frames), report, {})
    sizes = [picture.size for picture in embedded(tmp_path / 'a.html')]
    assert sizes == [(1280, 640), (100, 50), (1280, 640)]


def test_a_page_holds_no_truth_unless_asked(tmp_path, case, report):
    pages.write_page(tmp_path / 'a.html', case, report, {})
    html = (tmp_path / 'a.html').read_text('utf-8')
    assert 'drusen' not in html and case.report not in html and str(tmp_path) not in html


def test_an_unreadable_frame_leaves_the_earlier_page(tmp_path, case, report):
    case.frames[1].path.write_bytes(case.frames[1].path.read_bytes()[:-200])
    (tmp_path / 'a.html').write_text('earlier')
    with pytest.raises(UserError, match='truncated'):
        pages.write_page(tmp_path / 'a.html', case, report, {})
    assert (tmp_path / 'a.html').read_text() == 'earlier'


def test_the_index_links_to_a_file_name_that_is_not_utf8(tmp_path):
    entry = pages.IndexEntry('caf\udce9.html', CaseReport('caf\udce9', ()))
    pages.write_index(tmp_path / 'index.html', [entry], {})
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
    plot_cases(tmp_path / 'cases.png', [(case, wordy)])
    with Image.open(tmp_path / 'cases.png') as picture:
        shown = [
            pixels_of(picture, disease_colour(x)).any() for x in ('scar', 'leakage', 'fibrosis')
        ]
    assert shown == [True, True, False]

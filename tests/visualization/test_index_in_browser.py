from dataclasses import replace

import pytest

from mmfwsrg.structures import CaseReport, Lesion, Sentence, TrueBox
from mmfwsrg.visualization.colours import disease_colours
from mmfwsrg.visualization.gallery import Gallery
from mmfwsrg.visualization.index import IndexEntry, write_index
from mmfwsrg.visualization.pages import write_page

expect = pytest.importorskip('playwright.sync_api').expect
MARKUP = '</script><i id="injected">"\'&amp;{{ 1 }}<!--'


@pytest.fixture
def index(page, tmp_path, case):
    gallery = Gallery(tmp_path / 'out', disease_colours(['cyst', 'scar']), {'scar': 5}, True)
    outcomes = [('a', 'cyst', 'cyst', 0.6), ('b', 'scar', 'cyst', 0.9), ('c', 'scar', 'scar', 0.7)]
    for name, true, said, score in outcomes:
        frame = replace(case.frames[0], boxes=(TrueBox(true, (1, 1, 9, 9)),))
        lesion = Lesion(0, frame.name, (1, 1, 9, 9), said, score)
        report = CaseReport(name, (Sentence(f'Microscopically a {said}.', (0,)),), (lesion,), 0.5)
        gallery.add(replace(case, id=name, frames=(frame,)), report)
    page.goto(gallery.finish({}).as_uri())
    return page


def listed(page):
    return ''.join(page.locator('#cases a').all_inner_texts())


def test_wrong_cases_and_taught_diseases_are_marked(index):
    assert '1 with a missed or false disease' in index.inner_text('header')
    marks = [row.locator('.badge').all_inner_texts() for row in index.locator('tbody tr').all()]
    assert marks == [[], ['false', 'missed', 'taught'], ['taught']]


def test_sorting_and_filters(index):
    index.select_option('[name=sort]', 'highest')
    assert listed(index) == 'bca'
    index.select_option('[name=disease]', 'scar')
    assert listed(index) == 'cb'
    index.select_option('[name=only]', 'wrong')
    assert listed(index) == 'b'
    index.fill('[name=search]', 'nothing')
    assert not listed(index) and index.inner_text('#shown') == 'No case matches.'


def test_back_and_next_follow_the_order_of_the_index(index):
    index.select_option('[name=sort]', 'highest')
    index.click('#cases a')
    for key, name in (('j', 'c'), ('j', 'a'), ('k', 'c'), ('i', 'Cases')):
        index.wait_for_selector('#view .stage')
        index.keyboard.press(key)
        expect(index.locator('h1')).to_have_text(name)
    expect(index.locator('#cases a')).to_have_text(['b', 'c', 'a'])


def test_a_disease_has_one_colour_in_the_index_and_in_a_case(index):
    colour = 'node => getComputedStyle(node).getPropertyValue("--colour")'
    in_index = index.locator('tr:has-text("a scar.") .disease').evaluate(colour)
    index.click('#cases a >> text=c')
    assert index.locator('#view .box[data-lesion]').evaluate(colour) == in_index


def test_a_phone_gets_whole_words(index):
    index.set_viewport_size({'width': 390, 'height': 700})
    assert index.locator('tbody td').last.bounding_box()['width'] > 340
    assert index.evaluate('document.documentElement.scrollWidth') == 390


def test_a_long_index_shows_a_part_and_searches_all(page, tmp_path, report):
    entries = [IndexEntry.of(f'{n}.html', replace(report, case=f'case{n}x')) for n in range(450)]
    write_index(tmp_path / 'index.html', entries, {}, {}, {})
    page.goto((tmp_path / 'index.html').as_uri())
    assert page.locator('#cases a').count() == 200
    page.click('#more')
    assert page.locator('#cases a:visible').count() == 450
    page.fill('[name=search]', 'CASE449x')
    assert listed(page) == 'case449x'


def test_it_links_to_oddly_named_pages_and_lists_failures(page, tmp_path, case, report):
    name = 'javascript:é #1 50%?.html'
    write_page(tmp_path / name, case, report, {}, {})
    odd = replace(report, case=MARKUP, lesions=(replace(report.lesions[0], disease=MARKUP),))
    entries = [IndexEntry.of(name, odd), IndexEntry.of('b.html', report)]
    write_page(tmp_path / 'b.html', replace(case, id='b'), report, {}, {})
    write_index(tmp_path / 'index.html', entries, {}, {}, {MARKUP: f'{MARKUP} is truncated.'})
    page.goto((tmp_path / 'index.html').as_uri())
    assert f'{MARKUP} is truncated.' in page.inner_text('#failures')
    assert page.locator('.disease').all_inner_texts() == [MARKUP, 'leakage', 'scar']
    assert page.inner_text('#cases a') == MARKUP and not page.locator('#injected').count()
    page.click('#cases a')
    expect(page.locator('h1')).to_have_text('case 7')
    page.wait_for_selector('#view .stage')
    page.click('[rel=next]')
    expect(page.locator('h1')).to_have_text('b')

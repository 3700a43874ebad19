import io
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from running import read
from spots import NAME, SIDE, box, change, spot_of, teach

from mmfwsrg.apis import ReportInferencer

expect = pytest.importorskip('playwright.sync_api').expect
MARKUP = '<img id=injected src=x> "a" &amp; {{ b }}'


class Tab:
    def __init__(self, page):
        self.page, self.press, self.click, self.at = (
            page,
            page.keyboard.press,
            page.click,
            page.locator,
        )

    def open(self, number):
        self.click(f'#cases >> text=eye{number:02}')
        expect(self.at('#case-name')).to_have_text(f'eye{number:02}')
        self.settle()

    def settle(self):
        expect(self.at('#sentences:not(.outdated)')).to_have_count(1)

    def drag(self, x1, y1, x2, y2):
        """In the frame's pixels."""
        stage, mouse = self.at('.stage').bounding_box(), self.page.mouse
        scale = stage['width'] / SIDE
        mouse.move(stage['x'] + scale * x1, stage['y'] + scale * y1)
        mouse.down()
        mouse.move(stage['x'] + scale * x2, stage['y'] + scale * y2, steps=3)
        mouse.up()

    def name(self, text):
        self.page.fill('#naming[open] input', text)
        self.press('Enter')
        expect(self.at('#naming')).to_be_hidden()

    def rewrite(self, text):
        self.click('#sentences .edit')
        self.page.fill('#sentences textarea', text)
        self.press('Enter')
        self.settle()

    def export(self, kind):
        self.click('#open-export')
        self.click(f'[data-export={kind}]')
        expect(self.at('#export-state code')).to_contain_text(f'{kind}-')
        self.click('#exporting [data-close]')
        return Path(self.page.text_content('#export-state code'))


@pytest.fixture
def new_tab(browser, address):
    """Fails its test on any script error, or request to another server."""
    context, problems = browser.new_context(viewport={'width': 1366, 'height': 900}), []

    def new_tab():
        page, home = context.new_page(), (address.partition('?')[0], 'data:')
        page.on('pageerror', lambda error: problems.append(error))
        page.on('request', lambda x: x.url.startswith(home) or problems.append(x.url))
        page.goto(address)
        page.wait_for_selector('#cases button')
        return Tab(page)

    yield new_tab
    context.close()
    assert not problems


def boxes_of(bench, id_):
    return [(x.origin, x.disease, x.bbox) for x in bench.cases.review(id_)[1].boxes]


def near(*corners):
    return pytest.approx(corners, abs=1)


def test_from_nothing_to_a_lesson_corrections_an_edit_and_the_exports(new_tab, bench, cases):
    tab = new_tab()
    expect(tab.at('#no-diseases')).to_be_visible()
    for number in range(4):
        tab.open(number)
        if not number:
            tab.click('#draw')
        tab.drag(*spot_of(number))
        if not number:
            tab.name(NAME)
        expect(tab.at('#sentences')).to_contain_text(f'evidence of {NAME}')
    assert boxes_of(bench, 4) == [('drawn', NAME, near(*spot_of(3)))]
    tab.click('.teach')
    expect(tab.at('#diseases')).to_contain_text('found 4 of 4')
    expect(tab.at('#cases li').first).to_contain_text(re.compile('eye0[4-7]'))

    tab.open(4)
    tab.click('#accept')
    tab.settle()
    tab.rewrite('One spot, as I see it.')
    expect(tab.at('#sentences .basis')).to_have_text('edited')
    tab.click('#sign')
    expect(tab.at('#saving')).to_have_text('Reviewed')
    tab.open(5)
    tab.click('#reject')
    expect(tab.at('#sentences')).to_contain_text('No lesion was detected.')
    expect(tab.at('#diseases')).to_contain_text('5 boxes in 5 cases, and 1 rejected')
    tab.click('text=Teach again')
    expect(tab.at('#diseases')).to_contain_text('Taught from 5 lesions')
    tab.click('#suggest')
    expect(tab.at('#case-name')).not_to_have_text('eye05')

    assert ReportInferencer(tab.export('checkpoint')).taught == {NAME: 5}
    assert len(read(tab.export('dataset') / 'annotations.json')['cases']) == 5
    exported = read(tab.export('reports').with_name('eye04.json'))
    assert exported['report'] == 'One spot, as I see it.' and exported['reviewed']

    tab.click('#diseases >> text=Rename')
    tab.name('white patch')
    expect(tab.at('#draw-as')).to_have_text('white patch')
    tab.click('#diseases >> text=Forget')
    expect(tab.at('#diseases .badge')).to_have_text('not taught')


def test_moving_resizing_relabelling_and_undo_by_mouse(bench, new_tab):
    teach(bench)
    [found] = bench.report(6).report.counted
    x1, y1, x2, y2 = found.bbox
    tab = new_tab()
    tab.open(5)
    tab.click('#view .box')
    tab.drag(x1 + 20, y1 + 20, x1 + 30, y1 + 15)
    tab.settle()
    assert boxes_of(bench, 6) == [('drawn', NAME, near(x1 + 10, y1 - 5, x2 + 10, y2 - 5))]
    tab.drag(x2 + 11, y2 - 4, x2 + 21, y2 + 16)
    tab.settle()
    resized = near(x1 + 10, y1 - 5, x2 + 20, y2 + 15)
    assert boxes_of(bench, 6) == [('drawn', NAME, resized)]
    tab.click('#relabel')
    tab.name('scar')
    expect(tab.at('#sentences .text')).to_have_text('There is evidence of scar.')
    assert boxes_of(bench, 6) == [('drawn', 'scar', resized), ('rejected', NAME, found.bbox)]
    for _ in range(3):
        tab.click('#undo')
    expect(tab.at('#view .box.model')).to_have_count(1)
    tab.settle()
    assert boxes_of(bench, 6) == []
    tab.click('#redo')
    expect(tab.at('#view .box.drawn')).to_have_count(1)


def test_the_same_by_keyboard_alone(bench, new_tab):
    tab = new_tab()
    tab.press('j')
    expect(tab.at('#sentences .text')).to_be_visible()
    tab.press('ArrowRight')
    tab.press('n')
    tab.name('scar')
    expect(tab.at('#sentences')).to_contain_text('scar')
    [(_, _, (x1, y1, x2, y2))] = boxes_of(bench, 1)
    for key in ('ArrowLeft', 'ArrowLeft', 'Shift+ArrowDown', 'Escape'):
        tab.press(key)
    tab.settle()
    moved = pytest.approx((x1 - 2, y1, x2 - 2, y2 + 1))
    assert boxes_of(bench, 1) == [('drawn', 'scar', moved)]
    assert bench.cases.review(1)[1].boxes[0].frame == 1
    for key, left in (('.', 1), ('Delete', 0), ('Control+z', 1)):
        tab.press(key)
        tab.settle()
        assert len(boxes_of(bench, 1)) == left
    tab.press('r')
    expect(tab.at('#cases li').first).to_contain_text('Reviewed')
    tab.press('j')
    expect(tab.at('#case-name')).to_have_text('eye01')


def test_an_edit_is_flagged_when_its_box_moves(bench, new_tab):
    change(bench, 1, boxes=[box(spot_of(0))])
    tab = new_tab()
    tab.open(0)
    tab.rewrite('Mine.')
    tab.click('#sentences .sentence')
    tab.press('ArrowUp')
    expect(tab.at('.flag')).to_contain_text('The model now writes')
    expect(tab.at('#sentences .text')).to_have_text('Mine.')
    expect(tab.at('#sign')).to_be_disabled()
    tab.click('text=Keep mine')
    expect(tab.at('.flag')).to_have_count(0)
    tab.click("text=Use the model's")
    expect(tab.at('#sentences .basis')).to_have_text('predicted')


def test_two_tabs_never_overwrite_each_other_in_silence(bench, new_tab):
    first, second = new_tab(), new_tab()
    for tab in (first, second):
        tab.page.bring_to_front()
        tab.open(0)
    second.click('#sentences .edit')
    second.page.fill('#sentences textarea', 'Second.')
    change(bench, 1, boxes=[box(spot_of(0))])
    second.press('Enter')
    expect(second.at('#alerts')).to_contain_text('changed in another tab')
    assert not bench.cases.review(1)[1].edits
    second.click('text=Load the other version')
    for tab in (second, first):
        tab.page.bring_to_front()
        expect(tab.at('#view .box.drawn')).to_have_count(1)


def test_a_change_waits_for_a_disk_that_fails(bench, new_tab, monkeypatch):
    def fail(*_):
        raise OSError(28, 'No space left on device')

    tab = new_tab()
    tab.open(0)
    with monkeypatch.context() as patch:
        patch.setattr(bench.cases, 'save', fail)
        tab.click('#add-sentence')
        tab.page.keyboard.type('Kept.\n')
        expect(tab.at('#alerts')).to_contain_text('No space left')
    expect(tab.at('#sentences')).to_contain_text('Kept.')
    expect(tab.at('#alerts p')).to_have_count(0)


@pytest.fixture
def odd_cases(cases):
    (cases / 'eye00').rename(cases / MARKUP)
    (cases / 'eye01/1.png').write_text('no picture')
    pixels = np.zeros((3000, 3000), np.uint8)
    pixels[1400:1600, 1400:1600:2] = 255  # Any reduction turns these stripes grey.
    Image.fromarray(pixels).save(cases / 'large.png')


def test_names_stay_text_a_bad_case_says_why_and_zoom_gives_full_resolution(odd_cases, new_tab):
    tab = new_tab()
    tab.click('#cases li:has-text("injected") button')
    expect(tab.at('#sentences .text')).to_be_visible()
    tab.press('n')
    tab.name(MARKUP)
    expect(tab.at('#sentences .text')).to_contain_text(MARKUP)
    tab.rewrite(f'{MARKUP}!')
    for part in (
        '#case-name',
        '#sentences .text',
        '#diseases',
        '#view .label',
        '#cases',
        '#draw-as',
    ):
        expect(tab.at(part)).to_contain_text(MARKUP)
    assert not tab.at('#injected').count()

    tab.click('#cases li:has-text("Unreadable") button')
    expect(tab.at('#placeholder')).to_contain_text('1.png')

    tab.click('#cases >> text=large')
    expect(tab.at('#case-name')).to_have_text('large')
    for _ in range(7):
        tab.click('#zoom-in')
    tab.page.wait_for_function(
        '() => [...document.images].some(x => x.src.endsWith(x.parentNode.wanted))'
    )
    shown = np.asarray(Image.open(io.BytesIO(tab.at('#view').screenshot())).convert('L'))
    assert shown[300:400, 300:400].std() > 50


def test_a_phone_switches_between_the_list_and_the_case(bench, new_tab):
    teach(bench)
    tab = new_tab()
    tab.page.set_viewport_size({'width': 390, 'height': 750})
    tab.open(5)
    tab.click('#sentences .sentence')
    for part in ('#view .chosen', '#accept', '#sentences .sentence'):
        expect(tab.at(part)).to_be_in_viewport(ratio=0.9)
    assert tab.page.evaluate('document.documentElement.scrollWidth') == 390
    tab.click('#show-list')
    expect(tab.at('#cases')).to_be_visible()

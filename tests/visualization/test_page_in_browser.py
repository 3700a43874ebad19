import shutil
from dataclasses import replace

import pytest

from mmfwsrg.structures import Case, CaseReport, Lesion, Sentence, TrueBox
from mmfwsrg.visualization.pages import IndexEntry, write_index, write_page

playwright = pytest.importorskip('playwright.sync_api')
MARKUP = '</script><script>throw 1</script><i id="injected">"\'&amp;{{ 1 }}<!--'


@pytest.fixture(scope='module')
def browser():
    if not (chromium := shutil.which('chromium') or shutil.which('chromium-browser')):
        pytest.skip('Chromium is not on PATH')
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """Fails its test on any console message, script error or request for another file."""
    page, problems = browser.new_page(offline=True), []
    page.on('console', lambda message: problems.append(message.text))
    page.on('pageerror', problems.append)
    page.on('request', lambda x: x.is_navigation_request() or problems.append(x.url))
    yield page
    page.close()
    assert not problems


@pytest.fixture
def show(page, tmp_path, case, report):
    def show(case=case, report=report, taught=None, show_truth=False):
        write_page(tmp_path / 'case.html', case, report, taught or {}, show_truth)
        page.goto((tmp_path / 'case.html').as_uri())
        return page

    return show


def boxes(page, selector='button'):
    return page.locator(f'#view {selector}').all_text_contents()


def marked(page):
    return page.locator('.sentence[aria-pressed=true] .text').all_text_contents()


def test_the_page_opens_on_the_frame_with_most_evidence(show):
    page = show(taught={'scar': 5})
    assert page.inner_text('#caption') == 'Frame 1 of 3 · 1.jpg'
    assert boxes(page) == ['scar 0.80', 'leakage 0.60']
    assert page.locator('#diseases li:visible .disease').all_inner_texts() == ['leakage', 'scar']
    assert 'Taught from 5 examples' in page.inner_text('#diseases li:has-text("scar")')
    assert 'Taught' not in page.inner_text('#diseases li:has-text("leakage")')
    for words in ('Research output', 'threshold of 0.455', 'slider does not change the text'):
        assert words in page.inner_text('body')


def test_a_sentence_jumps_to_its_best_box_even_below_the_slider(show):
    page = show()
    page.fill('#slider', '1')
    page.click('text=Leakage spreads.')
    assert '3.jpg' in page.inner_text('#caption')
    assert boxes(page, '.chosen') == ['leakage 0.90']
    page.click('[data-frame="0"]')
    assert boxes(page) == ['leakage 0.60'] and marked(page) == ['Leakage spreads.']


def test_a_box_marks_its_sentence_even_from_inside_a_larger_box(show):
    page = show()
    page.click('[data-lesion="11"]')
    assert marked(page) == ['A scar stains.']
    page.click('[data-frame="1"]')
    page.click('[data-lesion="13"]')
    assert not marked(page) and 'no sentence' in page.inner_text('#status')


def test_a_disease_jumps_to_its_best_box(show):
    page = show()
    page.click('#diseases >> text=leakage')
    assert boxes(page, '.chosen') == ['leakage 0.90']
    assert page.inner_text('#status') == '2 boxes in 2 frames'


def test_boxes_lie_on_their_pixels_in_frames_of_any_shape(show, case, report):
    page = show()
    for number, lesion in ((2, report.lesions[0]), (1, report.lesions[3])):
        page.click(f'[data-frame="{number}"]')
        picture = page.locator('#view img').bounding_box()
        box = page.locator(f'[data-lesion="{lesion.id}"]').bounding_box()
        x, y = box['x'] - picture['x'], box['y'] - picture['y']
        scale = case.frames[number].width / picture['width']
        corners = [scale * value for value in (x, y, x + box['width'], y + box['height'])]
        assert corners == pytest.approx(lesion.bbox, abs=0.5)


def test_the_slider_changes_the_boxes_and_not_the_text(show):
    page = show()
    text = page.inner_text('#sentences')
    page.fill('#slider', '0.05')
    assert boxes(page) == ['scar 0.80', 'leakage 0.60', 'fibrosis 0.10']
    page.fill('#slider', '0.95')
    assert not boxes(page) and page.is_visible('#no-diseases')
    assert page.inner_text('#sentences') == text


def test_everything_works_by_keyboard(show):
    page = show()

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.inner_text('#caption')[-5:]

    assert press('Tab', 'Enter') == '3.jpg' and marked(page) == ['Leakage spreads.']
    assert press('ArrowRight', 'ArrowLeft', 'Escape') == '2.jpg' and not marked(page)
    assert [press('End'), press('Home')] == ['3.jpg', '1.jpg']
    assert press('Tab', 'Tab', 'End') == '1.jpg' and page.inner_text('#minimum') == '1.00'
    press('Home', 'b')
    assert not boxes(page)
    press('b', *['Tab'] * 5, 'Enter')
    assert marked(page) == ['A scar stains.']
    press('Tab', 'Space')
    assert marked(page) == ['Leakage spreads.']


def test_the_truth_stands_beside_the_prediction(show):
    page = show(show_truth=True)
    assert 'Words of the reference.' in page.inner_text('#reference')
    assert boxes(page, '.true') == ['true: true drusen']
    page.uncheck('#show-truth')
    assert not boxes(page, '.true')
    page.click('[data-frame="1"]')
    assert 'not annotated' in page.inner_text('#caption')


def test_a_model_without_links_or_without_a_detector_says_so(show, case, report_at):
    unlinked = replace(report_at(0.95), sentences=(Sentence('Leakage.'),), linked=False)
    text = show(report=unlinked).inner_text('body')
    assert 'not linked' in text and unlinked.note in text
    page = show(Case('one', case.frames[:1]), CaseReport('one', unlinked.sentences))
    assert 'no detector' in page.inner_text('body') and not page.is_visible('#slider')
    assert page.evaluate('document.querySelector("#view img").naturalWidth') > 0


def test_a_lesion_that_did_not_count_waits_for_the_slider_whatever_its_score(show, case):
    won = Lesion(0, '1.jpg', (100, 100, 200, 200), 'scar', 0.9)
    lost = Lesion(1, '1.jpg', (100, 100, 210, 210), 'leakage', 0.8, counted=False)
    page = show(case, CaseReport(case.id, (Sentence('A scar.', (0,)),), (won, lost), 0.5, True))
    assert page.locator('#view button').count() == 1
    page.fill('#slider', '0.4')
    assert page.locator('#view button.weak').get_attribute('aria-label') == 'leakage 0.80'


def test_a_long_case_with_crowded_frames(show, case):
    frames = tuple(replace(case.frames[0], name=f'{i}.jpg') for i in range(170))
    lesions = [Lesion(0, '150.jpg', (100, 100, 200, 200), 'scar', 0.9)]
    for frame in frames:
        for i in range(100):
            lesions.append(
                Lesion(len(lesions), frame.name, (i, i, i + 9, i + 9), f'd{i % 40}', 0.02, False)
            )
    report = CaseReport('long', (Sentence('A scar.', (0,)),), tuple(lesions), 0.5, linked=True)
    page = show(Case('long', frames), report)
    page.keyboard.press('Home')
    page.click('text=A scar.')
    playwright.expect(page.locator('[data-frame="150"]')).to_be_in_viewport()
    page.fill('#slider', '0')
    assert len(boxes(page)) == 101 and len(boxes(page, '.label:visible')) < 20


def test_paper_gets_the_best_frame_of_each_disease_and_no_controls(show):
    page = show()
    assert page.pdf().startswith(b'%PDF')
    page.emulate_media(media='print')
    captions = page.locator('figcaption:visible').all_inner_texts()
    assert captions == ['Frame 1 of 3 · 1.jpg', 'Frame 3 of 3 · 3.jpg']
    assert page.is_visible('.research') and page.is_visible('#sentences')
    assert not page.is_visible('#strip') and not page.is_visible('#slider')


def test_markup_stays_text(show, case):
    frame = replace(case.frames[0], name=MARKUP, boxes=(TrueBox(MARKUP, (1, 1, 9, 9)),))
    lesion = Lesion(0, MARKUP, (50, 50, 200, 200), MARKUP, 0.9)
    report = CaseReport(MARKUP, (Sentence(MARKUP, (0,)),), (lesion,), 0.5, linked=True)
    page = show(Case(MARKUP, (frame,), MARKUP), report, {MARKUP: 1}, show_truth=True)
    page.click('[data-lesion]')
    for part in ('h1', '.text', '#reference', '#diseases', '#caption', '#status', '.label'):
        assert MARKUP in page.text_content(part)
    assert page.locator('#injected').count() == 0


def test_the_index_links_to_oddly_named_pages_and_lists_failures(page, tmp_path, case, report):
    name = 'javascript:é #1 50%?.html'
    write_page(tmp_path / name, case, report, {})
    entries = [IndexEntry(name, replace(report, case=MARKUP))]
    write_index(tmp_path / 'index.html', entries, {MARKUP: f'{MARKUP} is truncated.'})
    page.goto((tmp_path / 'index.html').as_uri())
    assert f'{MARKUP} is truncated.' in page.inner_text('#failures')
    assert page.locator('.disease').all_inner_texts() == ['leakage 0.90', 'scar 0.80']
    assert page.inner_text('a') == MARKUP
    page.click('a')
    playwright.expect(page.locator('h1')).to_have_text('case 7')

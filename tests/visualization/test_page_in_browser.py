import io
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from mmfwsrg.structures import Case, CaseReport, Frame, Lesion, Sentence, TrueBox

playwright = pytest.importorskip('playwright.sync_api')
MARKUP = '</script><script>throw 1</script><i id="injected">"\'&amp;{{ 1 }}<!--'


def boxes(page, selector='button'):
    return page.locator(f'#view {selector} + .label').all_text_contents()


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
    page.click('#sentences >> text=Leakage spreads.')
    assert '3.jpg' in page.inner_text('#caption')
    assert boxes(page, '.chosen') == ['leakage 0.90']
    page.click('[data-frame="0"]')
    assert boxes(page) == ['leakage 0.60'] and marked(page) == ['Leakage spreads.']


def test_a_box_marks_its_sentence_even_from_inside_a_larger_box(show):
    page = show()
    page.click('#view [data-lesion="11"]')
    assert marked(page) == ['A scar stains.']
    page.click('[data-frame="1"]')
    page.click('#view [data-lesion="13"]')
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
        box = page.locator(f'#view [data-lesion="{lesion.id}"]').bounding_box()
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

    page.focus('[rel=next]')
    assert press('Tab', 'Enter') == '3.jpg' and marked(page) == ['Leakage spreads.']
    assert press('ArrowRight', 'ArrowLeft', 'Escape') == '2.jpg' and not marked(page)
    assert [press('End'), press('Home')] == ['3.jpg', '1.jpg']
    assert press('Tab', 'Tab', 'End') == '1.jpg' and page.inner_text('#minimum') == '1.00'
    press('Home', 'b')
    assert not boxes(page)
    press('b')
    page.focus('#show-boxes')
    press('Tab', 'Enter')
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
    page.click('#sentences >> text=A scar.')
    playwright.expect(page.locator('[data-frame="150"]')).to_be_in_viewport()
    page.fill('#slider', '0')
    assert len(boxes(page)) == 101 and page.locator('#view .label:visible').count() < 20


def on_paper(page):
    """Each row's text, and the labels of its figures."""
    return page.eval_on_selector_all(
        '#paper td',
        """cells => cells.map(cell => [
            cell.firstChild.textContent.trim(),
            [...cell.querySelectorAll('.label')].map(label => label.textContent),
        ])""",
    )


def test_each_sentence_prints_with_its_own_boxes_whatever_the_screen_shows(show):
    page = show()
    expected = [
        ['Left eye. unchecked', []],
        ['Leakage spreads. unchecked', ['leakage 0.60', 'leakage 0.90']],
        ['A scar stains. unchecked', ['scar 0.80']],
        ['Detected, and linked to no sentence: scar', ['scar 0.46']],
    ]
    for minimum in ('0.05', '1'):
        page.fill('#slider', minimum)
        page.click('#show-boxes')
        page.evaluate('dispatchEvent(new Event("beforeprint"))')
        assert on_paper(page) == expected
    assert page.locator('#paper .box').count() == 4


def test_every_printed_sheet_names_its_case(show, browser, case):
    if browser.browser_type.name != 'chromium' or not shutil.which('pdftotext'):
        pytest.skip('It needs the PDF of Chromium, and pdftotext')
    lesions = tuple(Lesion(i, '1.jpg', (9 * i, 9, 9 * i + 50, 60), f'd{i}', 0.9) for i in range(12))
    sentences = tuple(Sentence(f'Finding {i}.', (i,)) for i in range(12))
    pdf = show(case, CaseReport(case.id, sentences, lesions, 0.5, True)).pdf()
    text = subprocess.run(['pdftotext', '-', '-'], input=pdf, capture_output=True).stdout.decode()
    sheets = text.split('\f')[:-1]
    assert len(sheets) > 2 and all('case 7' in x and 'Research output' in x for x in sheets)
    for i in range(12):
        assert any(f'Finding {i}.' in x and f'd{i} 0.90' in x for x in sheets)
    assert 'Lowest score' not in text


def test_on_a_phone_the_sentence_and_its_box_stay_in_view(show, page, case):
    page.set_viewport_size({'width': 390, 'height': 700})
    spots = [(30 * i + 10, 30 * i + 10, 30 * i + 40, 30 * i + 40) for i in range(12)]
    lesions = tuple(Lesion(i, '1.jpg', box, f'd{i}', 0.9) for i, box in enumerate(spots))
    sentences = tuple(Sentence(f'Finding {i}.', (i,)) for i in range(12))
    show(case, CaseReport(case.id, sentences, lesions, 0.5, True))
    for target in ('[data-sentence="11"]', '#zoom-fit', '#view [data-lesion="0"]'):
        page.click(target)
        for chosen in ('.sentence[aria-pressed=true]', '#view .chosen'):
            playwright.expect(page.locator(chosen)).to_be_in_viewport(ratio=0.9)
    assert marked(page) == ['Finding 0.']
    assert page.evaluate('document.documentElement.scrollWidth') == 390


def test_a_small_lesion_in_a_large_frame_is_shown_at_full_resolution(show, tmp_path):
    pixels = np.zeros((3000, 3000), np.uint8)
    pixels[2000:2030, 1000:1030:2] = 255  # Any reduction turns these stripes grey.
    Image.fromarray(pixels).save(path := tmp_path / 'large.png')
    lesion = Lesion(0, 'large', (1000, 2000, 1030, 2030), 'scar', 0.9)
    report = CaseReport('a', (Sentence('A scar.', (0,)),), (lesion,), 0.5, True)
    page = show(Case('a', (Frame('large', path, 3000, 3000),)), report)
    page.click('[data-sentence]')
    box = page.locator('#view .chosen').bounding_box()
    shown = np.asarray(Image.open(io.BytesIO(page.screenshot(clip=box))).convert('L'))[9:-9, 9:-9]
    assert box['width'] > 60 and shown.std() > 50 and 100 < shown.mean() < 150
    assert 'Close-up' in page.text_content('#paper')


def test_zoom_keeps_the_point_under_the_pointer_and_a_drag_pans(show):
    page = show()

    def centre():
        box = page.locator('#view [data-lesion="11"]').bounding_box()
        return box['x'] + box['width'] / 2, box['y'] + box['height'] / 2, box['width']

    x, y, width = centre()
    page.mouse.move(x, y)
    for _ in range(3):
        page.mouse.wheel(0, -120)
    page.wait_for_function(f'() => document.querySelector(".stage").offsetWidth > {8 * width}')
    assert centre()[:2] == pytest.approx((x, y), abs=4)
    page.mouse.down()
    page.mouse.move(x + 50, y - 30, steps=2)
    page.mouse.up()
    assert centre()[:2] == pytest.approx((x + 50, y - 30), abs=4) and not marked(page)
    page.keyboard.press('0')
    assert centre() == pytest.approx((x, y, width), abs=1)


def test_window_and_level_change_the_picture(show):
    page = show()
    box = page.locator('#view [data-lesion="11"]').bounding_box()

    def grey():
        spot = {'x': box['x'] + 20, 'y': box['y'] + 40, 'width': 4, 'height': 4}
        return Image.open(io.BytesIO(page.screenshot(clip=spot))).getpixel((1, 1))[0]

    assert grey() == pytest.approx(128, abs=2)
    page.click('#contrast')
    page.fill('#level', '100')
    page.fill('#window', '-1')
    assert grey() == pytest.approx(127.5 + 2 * 28, abs=4)


def test_a_click_takes_the_chosen_box_and_not_a_weak_one_on_it(show, case):
    true = Lesion(0, '1.jpg', (100, 100, 200, 200), 'scar', 0.9)
    weak = [
        Lesion(i, '1.jpg', box, 'leakage', 0.3, counted=False)
        for i, box in enumerate([(105, 105, 195, 195), (140, 140, 160, 160), (90, 60, 200, 110)], 1)
    ]
    page = show(case, CaseReport(case.id, (Sentence('A scar.', (0,)),), (true, *weak), 0.5, True))
    page.fill('#slider', '0.2')
    page.click('[data-sentence]')
    for target in ('.chosen', '.chosen + .label'):
        box = page.locator(f'#view {target}').bounding_box()
        page.mouse.click(box['x'] + box['width'] / 2, box['y'] + box['height'] / 2)
        assert boxes(page, '.chosen') == ['scar 0.90']


def test_markup_stays_text(show, case):
    frame = replace(case.frames[0], name=MARKUP, boxes=(TrueBox(MARKUP, (1, 1, 9, 9)),))
    lesion = Lesion(0, MARKUP, (50, 50, 200, 200), MARKUP, 0.9)
    report = CaseReport(MARKUP, (Sentence(MARKUP, (0,)),), (lesion,), 0.5, linked=True)
    page = show(Case(MARKUP, (frame,), MARKUP), report, {MARKUP: 1}, show_truth=True)
    page.click('#view [data-lesion]')
    for part in ('h1', '.text', '#reference', '#diseases', '#caption', '#status', '.label'):
        assert MARKUP in page.text_content(part)
    assert page.locator('#injected').count() == 0

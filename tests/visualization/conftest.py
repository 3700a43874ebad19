from dataclasses import replace

import pytest
from PIL import Image

from mmfwsrg.structures import Case, CaseReport, Frame, Lesion, Sentence, TrueBox
from mmfwsrg.visualization.pages import write_page


@pytest.fixture
def case(tmp_path):
    truth = (TrueBox('true drusen', (100, 100, 200, 200)),)
    frames = (
        Frame('1.jpg', tmp_path / '1.jpg', 400, 400, boxes=truth),
        Frame('2.jpg', tmp_path / '2.jpg', 800, 400, annotated=False),
        Frame('3.jpg', tmp_path / '3.jpg', 300, 600),
    )
    for frame in frames:
        Image.new('RGB', (frame.width, frame.height), 'grey').save(frame.path)
    return Case('case 7', frames, 'Words of the reference.')


@pytest.fixture
def report():
    lesions = (
        Lesion(10, '3.jpg', (30, 300, 150, 450), 'leakage', 0.9),
        Lesion(11, '1.jpg', (100, 100, 200, 200), 'scar', 0.8),
        Lesion(12, '1.jpg', (40, 40, 360, 360), 'leakage', 0.6),
        Lesion(13, '2.jpg', (600, 40, 800, 200), 'scar', 0.455),
        Lesion(14, '1.jpg', (0, 0, 30, 30), 'fibrosis', 0.1, counted=False),
    )
    sentences = (
        Sentence('Left eye.'),
        Sentence('Leakage spreads.', (12, 10)),
        Sentence('A scar stains.', (11,)),
    )
    return CaseReport('case 7', sentences, lesions, threshold=0.455, linked=True)


@pytest.fixture
def report_at(report):
    """The report as it would be under a higher threshold."""

    def at(threshold):
        lesions = tuple(replace(x, counted=x.score >= threshold) for x in report.lesions)
        return replace(report, lesions=lesions, threshold=threshold)

    return at


@pytest.fixture
def page(browser):
    """Fails its test on any console message, script error or request for another file."""
    page, problems = browser.new_page(), []
    page.on('console', lambda message: problems.append(message.text))
    page.on('pageerror', lambda error: problems.append(error))
    page.on(
        'request',
        lambda x: x.is_navigation_request() or x.url[:5] == 'data:' or problems.append(x.url),
    )
    yield page
    page.close()
    assert not problems


@pytest.fixture
def show(page, tmp_path, case, report):
    def show(case=case, report=report, taught=None, show_truth=False):
        write_page(tmp_path / 'case.html', case, report, {}, taught or {}, show_truth)
        page.goto((tmp_path / 'case.html').as_uri())
        return page

    return show

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfwsrg.models.findings import FindingMaker
from mmfwsrg.structures import Case, Frame, Lesion, Size
from mmfwsrg.structures.reports import ranked

CASE = Case('c', tuple(Frame(str(i), Path(), 100, 100) for i in range(3)))
HERE, THERE = (30, 30, 70, 60), (0, 0, 10, 10)


def lesions(*spots):
    return ranked(Lesion(0, str(frame), box, 'cyst', 0.9) for frame, box in spots)


def disc(radius, level=200, ground=100, seed=0):
    y, x = np.mgrid[:100, :100] + 0.5
    cover = (radius - np.hypot(x - 50, y - 45) + 0.5).clip(0, 1)
    noise = np.random.default_rng(seed).normal(0, 2, (100, 100))
    return np.float32(ground + (level - ground) * cover + noise)


def findings(pictures, *spots, time_series=True, case=CASE):
    return FindingMaker(case, pictures.__getitem__, time_series).plain_findings(lesions(*spots))


def test_one_spot_is_one_finding_and_two_spots_are_two():
    there, here = findings([disc(9)] * 3, (0, HERE), (2, (32, 30, 70, 62)), (2, THERE))
    assert (here.lesions, here.frames, here.count) == ((0, 1), ('0', '2'), 1)
    assert (there.lesions, there.size) == ((2,), Size(10, 10, 'px'))


def test_lesions_in_one_named_place_are_one_finding_with_a_count():
    maker = FindingMaker(CASE, [].__getitem__, time_series=False)
    tracks = maker.tracks(lesions((0, HERE), (0, THERE), (1, HERE)))
    assert maker.group(tracks, ['at L3', 'at L3', 'at L4']) == [[0, 1], [2]]
    assert maker.finding(tracks[:2]).count == 2


def test_a_box_that_does_not_count_is_in_no_finding():
    counted, weak = lesions((0, HERE), (0, THERE))
    maker = FindingMaker(CASE, [].__getitem__, time_series=False)
    [finding] = maker.plain_findings([counted, replace(weak, counted=False)])
    assert finding.lesions == (counted.id,)


def test_a_size_follows_each_axis_own_spacing():
    case = Case('c', (replace(CASE.frames[0], spacing=(0.1, 0.5)),))
    assert findings([], (0, HERE), case=case)[0].size == Size(15, 4, 'mm')


def test_growth_is_measured_from_the_pixels_and_follows_their_order():
    series = [disc(9), disc(10, seed=1), disc(12, seed=2)]
    spots = [(frame, HERE) for frame in range(3)]
    [forward], [backward] = findings(series, *spots), findings(series[::-1], *spots)
    assert forward.change.area == pytest.approx((12 / 9) ** 2, rel=0.05)
    assert forward.change.area * backward.change.area == pytest.approx(1, abs=1e-3)
    assert not forward.change.dark


def test_exposure_is_no_change_of_the_lesion():
    [same] = findings([disc(10), disc(10, 100, 50, seed=1)], (0, HERE), (1, HERE))
    [brighter] = findings([disc(10, 150), disc(10, 225, seed=1)], (0, HERE), (1, HERE))
    assert (same.change.area, same.change.brightness) == pytest.approx((1, 1), abs=0.05)
    assert brighter.change.brightness == pytest.approx(1.5, abs=0.05)


def test_no_change_is_measured_where_the_case_cannot_show_one():
    series, both = [disc(9), disc(12, seed=1)], [(0, HERE), (1, HERE)]
    assert findings(series, *both)[0].change
    assert not findings(series, *both, time_series=False)[0].change
    assert not findings(series, both[0])[0].change
    assert not findings([disc(9), disc(9) + 0.5], *both)[0].change


CORNER = st.integers(0, 80)
SPOTS = st.lists(st.tuples(st.integers(0, 2), CORNER, CORNER), max_size=12)


@given(SPOTS, st.booleans())
def test_each_counted_lesion_is_in_exactly_one_finding(spots, time_series):
    boxes = [(frame, (x, y, x + 20, y + 20)) for frame, x, y in spots]
    found = findings([disc(9, seed=i) for i in range(3)], *boxes, time_series=time_series)
    assert sorted(id for x in found for id in x.lesions) == list(range(len(spots)))


def test_no_lesion_passes_from_one_eye_to_the_other():
    sides = zip(CASE.frames, ('left', 'right', 'right'))
    case = Case('c', tuple(replace(frame, laterality=side) for frame, side in sides))
    found = findings([disc(6), disc(12), disc(12)], (0, HERE), (1, HERE), (2, HERE), case=case)
    assert [(x.laterality, x.frames) for x in found] == [('left', ('0',)), ('right', ('1', '2'))]
    assert found[0].change is None

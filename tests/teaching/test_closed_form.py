"""The parts of closed-form teaching, against values worked by hand or the plain library call."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from tiny import write_encoder

from mmfwsrg.io import sealed_store
from mmfwsrg.models.backbones.frozen import FrozenEncoder
from mmfwsrg.structures import Case, Disease, Frame, Lesion, TrueBox
from mmfwsrg.teaching import Assessment, Support
from mmfwsrg.teaching.closed_form import features
from mmfwsrg.teaching.closed_form.blobs import find_blobs
from mmfwsrg.teaching.closed_form.claims import Claim, settle
from mmfwsrg.teaching.closed_form.contrast import Contrast
from mmfwsrg.teaching.closed_form.disease import Candidate, TaughtDisease
from mmfwsrg.teaching.closed_form.grids import choose_side, coverage, pool
from mmfwsrg.teaching.closed_form.regression import Moments, apply_rows
from mmfwsrg.teaching.closed_form.thresholds import CASE_LENGTHS, choose_thresholds, threshold_for

FRAME = Frame('f', Path(), 200, 100)
HERE, THERE = (10, 10, 30, 30), (60, 60, 80, 80)


def test_blended_moments_solve_the_least_squares_problem():
    torch.manual_seed(0)
    x = torch.randn(300, 6) * torch.arange(1, 7) + 2
    y = x @ torch.randn(6) + torch.randn(300)
    row = Moments.blend([Moments.of(x[:50], y[:50]), Moments.of(x[50:], y[50:])]).solve(1e-9)
    expected = torch.linalg.lstsq(torch.cat([x, torch.ones(300, 1)], 1), y[:, None]).solution
    torch.testing.assert_close(row, expected[:, 0], atol=1e-3, rtol=0)
    assert apply_rows(x, row[None]).mean() == pytest.approx(float(y.mean()), abs=1e-3)


def test_coverage_is_that_of_the_ellipse_in_a_box():
    covered = coverage(FRAME, [(40, 20, 120, 60)], (10, 20))
    assert covered.sum() == pytest.approx(np.pi * 4 * 2, rel=0.03)
    assert covered[3:5, 6:10].min() == 1 and not covered[:2].any() and not covered[:, 12:].any()


@given(st.floats(0, 199.9), st.floats(0, 99.9), st.floats(0.01, 300), st.floats(0.01, 300))
def test_a_box_of_any_size_covers_some_cell(x, y, width, height):
    box = x, y, min(200, x + width), min(100, y + height)
    assert coverage(FRAME, [box], (8, 16)).sum() > 0
    assert pool(torch.full((8, 16, 1), 3.0), FRAME, box) == pytest.approx(3, abs=1e-4)


@pytest.mark.parametrize(
    ('pixels', 'lesion', 'side'),
    [(448, 224, 16), (448, 90, 32), (448, 30, 32), (448, 4, 64), (128, 4, 16), (4000, 12, 128)],
)
def test_the_grid_follows_the_size_of_the_lesions(pixels, lesion, side):
    assert choose_side([replace(FRAME, width=pixels)], lesion / pixels) == side


def test_a_blob_is_cut_at_half_its_peak_and_a_shoulder_is_none():
    heat = np.zeros((50, 100), np.float32)
    heat[5:25, 10:40], heat[10:20, 15:35], heat[12, 17], heat[18, 33] = 0.3, 0.6, 1, 0.7
    heat[40:45, 80:90] = 0.4
    blobs = list(find_blobs(heat, 2 * heat, FRAME))
    # Sides of 20, 10 and 5 points lose a blur of 3, and become 19.77, 9.54 and 4.
    assert blobs == [
        ((30.23, 20.46, 69.77, 39.54), 2),
        ((160.46, 81, 179.54, 89), pytest.approx(0.8)),
    ]
    assert not list(find_blobs(-heat, heat, FRAME))


@pytest.mark.parametrize('tail', ['gumbel', 'normal'])
def test_false_alarms_hold_for_a_case_of_200_frames_as_for_one_of_2(tail):
    rng, rates = np.random.default_rng(0), {2: [], 200: []}

    def peaks(*shape):
        return 1 + 0.1 * getattr(rng, tail)(size=(*shape, 8))

    for _ in range(100):
        thresholds = choose_thresholds(0, peaks(5).ravel(), 5, None, None, 0.1)
        for frames, rate in rates.items():
            rate.append(np.mean(peaks(20, frames).max((1, 2)) >= threshold_for(thresholds, frames)))
    assert all(np.mean(rate) < 0.13 for rate in rates.values())


def disease(name, separation=6.0):
    contrast = Contrast(
        ['scar'], torch.tensor([0.01]), torch.zeros(1, 1), torch.tensor([separation])
    )
    thresholds = (1 + 0.1 * np.log2(CASE_LENGTHS)).tolist()
    return TaughtDisease(Disease(name), 16, 0.1, None, contrast, 2, thresholds, None)


def claim(taught, peak, box=HERE, frame='1', value=6.0):
    candidate = Candidate(box, peak, taught.contrast.seen_odds(torch.tensor([value])))
    lesion = Lesion(0, frame, box, taught.disease.name, taught.score(peak, 0.3), False)
    return Claim(taught, candidate, lesion)


def winners(claims, seen=(), frames=1):
    return [(x.disease, x.frame) for x in settle(seen, claims, frames, ['scar']) if x.counted]


def test_a_taught_disease_takes_a_seen_lesion_only_as_far_as_it_is_told_apart():
    scar = (Lesion(0, '1', HERE, 'scar', 0.9),)
    assert winners([claim(disease('cyst'), 2)], scar) == [('cyst', '1')]
    assert winners([claim(disease('cyst'), 2, value=1)], scar) == [('scar', '1')]
    assert winners([claim(disease('cyst', separation=0), 2, value=50)], scar) == [('scar', '1')]
    assert len(winners([claim(disease('cyst', separation=0), 2, THERE)], scar)) == 2
    [lost] = [x for x in settle(scar, [claim(disease('cyst'), 2)], 1, ['scar']) if not x.counted]
    assert (lost.disease, lost.score) == ('scar', 0.9)


def test_weak_lesions_count_only_in_a_case_that_has_a_strong_one():
    cyst = disease('cyst')
    weak, strong = claim(cyst, 1.2, frame='1'), claim(cyst, 1.9, frame='2')
    assert winners([weak]) == [('cyst', '1')] and winners([weak], frames=200) == []
    assert winners([weak, strong], frames=200) == [('cyst', '2'), ('cyst', '1')]
    assert cyst.score(1, 0.3) == 0.3


@given(st.data())
def test_no_claim_depends_on_the_order(data):
    diseases = [disease(name) for name in 'abc']
    one = st.tuples(
        st.sampled_from(diseases), st.sampled_from([HERE, THERE]), st.sampled_from('12')
    )
    places = data.draw(st.lists(one, unique_by=lambda x: (x[0].disease, *x[1:]), max_size=8))
    claims = [claim(d, data.draw(st.sampled_from([0.5, 1.05, 2])), *at) for d, *at in places]
    seen = (Lesion(0, '1', HERE, 'scar', 0.9),)

    def outcome(claims):
        return {
            (x.frame, x.bbox, x.disease) for x in settle(seen, claims, 2, ['scar']) if x.counted
        }

    counted = outcome(claims)
    assert counted == outcome(data.draw(st.permutations(claims)))
    assert len({x[:2] for x in counted}) == len(counted)


@given(st.lists(st.tuples(st.sampled_from('pqrstuv'), st.booleans()), min_size=1, max_size=20))
def test_folds_cover_the_support_and_keep_patients_whole(rows):
    rows = [('p', True), *rows]
    cases = tuple(
        Case(str(i), (replace(FRAME, name=f'{p}{i}', boxes=(TrueBox('d', HERE),) * boxed),), '', p)
        for i, (p, boxed) in enumerate(rows)
    )
    support = Support(Disease('d'), cases)
    folds = support.folds()
    assert sorted(f.name for fold in folds for f in fold) == sorted(f.name for f in support.frames)
    assert len(folds) <= 5 and all(any(f.boxes for f in fold) for fold in folds)
    patients = [p for fold in folds for p in {frame.name[0] for frame in fold}]
    assert len(set(patients)) == len(patients) or len({p for p, boxed in rows if boxed}) == 1


def test_an_assessment_by_hand():
    a, b, c = (replace(FRAME, name=name, boxes=(TrueBox('d', HERE),)) for name in 'abc')
    support = Support(Disease('d'), (Case('c', (a, b, c, FRAME)),))

    def said(box, counted=True):
        return [Lesion(0, '', box, 'd', 0.9, counted)]

    left_out = {a: said(HERE), b: said((10, 10, 20, 20)), c: said(HERE, False), FRAME: said(THERE)}
    assert Assessment.of(support, left_out, {'scar'}) == Assessment(3, 1, 3, 2, 1, 1, ['scar'])


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """Makes caches of one encoder, and lists what that encoder is run on."""
    encoder = FrozenEncoder.from_pretrained(write_encoder(tmp_path / 'encoder'), [1, 2])
    runs, run = [], FrozenEncoder.__call__
    monkeypatch.setattr(FrozenEncoder, '__call__', lambda s, x: runs.append(1) or run(s, x))
    frames = [Frame(str(i), tmp_path / f'{i}.png', 64, 32) for i in range(12)]
    for shade, frame in enumerate(frames):
        Image.new('L', (64, 32), 20 * shade).save(frame.path)
    return lambda: features.FeatureCache(encoder), frames, runs


def test_features_are_computed_once_within_a_bound(cached, monkeypatch):
    make, frames, runs = cached
    first = (cache := make())(frames[0], 16)
    assert first.cells.shape == (8, 16, 72) and cache(frames[0], 16) is first and len(runs) == 1
    Image.new('L', (64, 32), 255).save(frames[0].path)
    os.utime(frames[0].path, ns=(1, 1))
    assert not torch.equal(cache(frames[0], 16).cells, first.cells)
    monkeypatch.setattr(features, 'MEMORY_BYTES', 3 * first.nbytes)
    cache = make()
    assert [cache(frame, 16) for frame in frames] and len(cache.kept) == 3


def test_features_outlast_a_run_by_default_sealed_and_within_a_bound(cached, tmp_path, monkeypatch):
    make, frames, runs = cached
    monkeypatch.delenv(sealed_store.FOLDER_VARIABLE)
    monkeypatch.setattr(sealed_store, 'user_cache_path', lambda name: tmp_path / 'home' / name)
    first = make()(frames[0], 16)
    assert torch.equal(make()(frames[0], 16).cells, first.cells) and len(runs) == 1
    [path] = (folder := tmp_path / 'home/mmfwsrg').iterdir()
    assert first.cells.numpy().tobytes()[:16] not in path.read_bytes()
    monkeypatch.setattr(sealed_store, 'DISK_BYTES', 10 * path.stat().st_size)
    for damaged in (b'', path.read_bytes()[:-1]):
        path.write_bytes(damaged)
        assert torch.equal(make()(frames[0], 16).cells, first.cells)
    cache = make()
    assert [cache(frame, 16) for frame in frames] and len(list(folder.iterdir())) == 10


def test_a_cache_that_cannot_be_written_is_no_error(cached, monkeypatch):
    make, frames, runs = cached
    monkeypatch.setenv(sealed_store.FOLDER_VARIABLE, str(frames[0].path / 'under a file'))
    assert torch.equal(make()(frames[0], 16).cells, make()(frames[0], 16).cells) and len(runs) == 2

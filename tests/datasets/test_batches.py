import os
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mmfwsrg.datasets import cache as caching
from mmfwsrg.datasets.loader import make_batch
from mmfwsrg.datasets.sampler import CaseSampler
from mmfwsrg.datasets.transforms import Reframe
from mmfwsrg.structures import Case, Frame, TrueBox
from mmfwsrg.structures.tensors import CaseBatch, Targets


def test_a_frame_is_decoded_once_until_its_file_changes(tmp_path, monkeypatch):
    Image.new('L', (40, 20), 10).save(path := tmp_path / 'a.png')
    frame, cache, reads, read = (
        Frame('a', path, 40, 20),
        caching.FrameCache((8, 8)),
        [],
        caching.read_resized,
    )
    monkeypatch.setattr(caching, 'read_resized', lambda *args: reads.append(1) or read(*args))
    assert cache.load([frame]).max() == cache.load([frame]).max() == 10 and len(reads) == 1
    Image.new('L', (40, 20), 99).save(path)
    os.utime(path, ns=(1, 1))
    assert cache.load([frame]).max() == 99


def test_boxes_follow_frames_of_any_shape_onto_the_canvas(tmp_path):
    pixels = np.zeros((100, 400), np.uint8)
    pixels[50:75, 100:200] = 255
    Image.fromarray(pixels).save(path := tmp_path / 'a.png')
    frame = Frame('a', path, 400, 100, boxes=(TrueBox('d', (100, 50, 200, 75)),))
    batch = make_batch([Case('c', (frame,))], caching.FrameCache((64, 32)), ['d'])
    assert batch.truth.boxes.tolist() == [[[8, 32, 16, 48]]]
    assert batch.frames[0, :, 33:47, 9:15].min() == 255


@pytest.mark.parametrize('size', [(400, 100), (100, 400), (50, 50)])
def test_a_frame_can_keep_its_shape_on_the_canvas(size, tmp_path):
    pixels = np.full(size[::-1], 50, np.uint8)
    pixels[10:50, 10:50] = 255
    Image.fromarray(pixels).save(path := tmp_path / 'a.png')
    frame = Frame('a', path, *size, boxes=(TrueBox('d', (10, 10, 50, 50)),))
    cache = caching.FrameCache((160, 200), keep_shape=True)
    batch, scale = (
        make_batch([Case('c', (frame,))], cache, ['d']),
        min(200 / size[0], 160 / size[1]),
    )
    [[box]] = batch.truth.boxes
    assert box.tolist() == pytest.approx([10 * scale] * 2 + [50 * scale] * 2)
    assert (batch.frames[0, 0] > 150).sum() == pytest.approx((40 * scale) ** 2, rel=0.05)
    assert (batch.frames[0, 0] > 0).sum() == size[0] * size[1] * scale**2
    shares = batch.shares(batch.truth.boxes)[0, 0] * torch.tensor(size * 2)
    assert shares.tolist() == pytest.approx([10, 10, 50, 50])


def bright_boxes(count):
    frames = torch.zeros(count, 3, 64, 96)
    frames[..., 10:26, 50:74] = 255
    boxes = torch.tensor([50.0, 10, 74, 26]).repeat(count, 1, 1)
    truth = Targets(
        boxes, torch.zeros(count, 1, dtype=torch.long), torch.ones(count, dtype=torch.bool)
    )
    return CaseBatch([Case(str(n), (None,)) for n in range(count)], frames, truth)


@given(seed=st.integers(0, 999), crop=st.sampled_from([None, 48]))
def test_reframed_boxes_stay_on_their_lesions(seed, crop):
    torch.manual_seed(seed)
    batch = Reframe(upside_down=True, zoom=1.4, crop=crop)(bright_boxes(4))
    for frame, [box], [label] in zip(batch.frames, batch.truth.boxes, batch.truth.labels):
        rows, columns = (frame[0] > 127).nonzero().T
        if label == 0:
            found = torch.stack([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
            assert (found - box).abs().max() <= 1


def test_a_case_that_feeds_the_report_loss_is_left_as_it_is():
    torch.manual_seed(0)
    source = bright_boxes(16)
    batch = Reframe(share=0.5, zoom=1.4)(source)
    same = (batch.frames - source.frames).abs().amax((1, 2, 3)) < 0.1
    assert same.tolist() == (~batch.altered).tolist() and 0 < same.sum() < 16
    assert Reframe(share=0, crop=48)(source).altered.all()


@given(count=st.integers(1, 9), processes=st.integers(1, 3), epoch=st.integers(0, 5))
def test_processes_share_an_epoch_that_covers_every_case(count, processes, epoch):
    frames = tuple(Frame(str(n), None, 1, 1, annotated=n == 4) for n in range(6))
    cases = [Case(str(n), frames) for n in range(count)]
    first = CaseSampler(cases, 0, 0, processes, False, batch_size=2, max_frames=3, epoch=epoch)
    steps = [list(replace(first, rank=rank)) for rank in range(processes)]
    drawn = [case for rank in steps for step in rank for case in step]
    assert {case.id for case in drawn} == {case.id for case in cases}
    assert all(len(rank) == len(first) for rank in steps) and steps[0] == list(first)
    for case in drawn:
        assert len(case.frames) == 3 and frames[4] in case.frames
        assert list(case.frames) == sorted(case.frames, key=lambda frame: frame.name)

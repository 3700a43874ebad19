"""Each batched or folded path against the plain library call."""

import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from mmdet.models.task_modules import MaxIoUAssigner
from mmengine.structures import InstanceData
from tiny import make_cases, make_model

from mmfwsrg.benchmark.stock import stock_detector, stock_inputs
from mmfwsrg.engine.config import load_config
from mmfwsrg.models.detector import boxes as ops
from mmfwsrg.models.detector.roi_align import align_by_lookup, align_by_matrix, align_weights
from mmfwsrg.structures.tensors import IGNORED, PADDING, Targets

seeds = st.integers(0, 10_000)
C4 = {
    'model.extractor.backbone.depth': 50,
    'model.extractor.rpn_head.proposals': 20,
    'model.extractor.regions.max_lesions': 30,
}


def random_boxes(*shape, size=64):
    return (torch.rand(*shape, 2, 2) * size).sort(-2).values.flatten(-2)


@pytest.mark.parametrize('method', [ops.nms_by_matrix, ops.nms_by_frame])
@given(seed=seeds, threshold=st.sampled_from([0.3, 0.5, 0.7]))
def test_nms_equals_torchvision(method, seed, threshold):
    torch.manual_seed(seed)
    boxes, valid = random_boxes(3, 80), torch.rand(3, 80) < torch.tensor([[0.0], [0.7], [1]])
    for frame, mask, keep in zip(boxes, valid, method(boxes, valid, threshold)):
        index = mask.nonzero()[:, 0]
        expected = index[torchvision.ops.nms(frame[index], -index.float(), threshold)]
        assert keep.nonzero()[:, 0].tolist() == expected.tolist()


def test_matrix_nms_follows_a_long_chain():
    left = torch.arange(40.0)[None] * 2
    chain = torch.stack([left, left * 0, left + 10, left * 0 + 10], -1)
    keep = ops.nms_by_matrix(chain, torch.ones(1, 40, dtype=torch.bool), 0.5)
    assert keep[0].tolist() == [True, False] * 20


@pytest.mark.parametrize('most', [ops.CROWDED, 9], ids=['batched', 'by frame'])
@given(seed=seeds, rule=st.sampled_from([(0.7, 0.3, 0.1), (0.5, 0.5, None)]))
def test_assignment_equals_mmdet(most, seed, rule):
    torch.manual_seed(seed)
    boxes, counts = random_boxes(3, 100), [0, 1, most]
    labels = torch.where(torch.arange(most) < torch.tensor(counts)[:, None], 0, PADDING)
    truth = Targets(random_boxes(3, most), labels, torch.ones(3, dtype=torch.bool))
    stock = MaxIoUAssigner(*rule[:2], rule[2] or 0, match_low_quality=rule[2] is not None)
    for frame, (count, matches) in enumerate(zip(counts, ops.assign(boxes, truth, *rule))):
        true = InstanceData(bboxes=truth.boxes[frame, :count], labels=labels[frame, :count])
        expected = stock.assign(InstanceData(priors=boxes[frame]), true).gt_inds - 1
        assert matches.tolist() == expected.tolist()


def test_ignored_regions_and_unannotated_frames_are_not_background():
    boxes = torch.tensor([[[2.0, 2, 8, 8], [30, 30, 40, 40]]] * 2)
    crowd = torch.tensor([[[0.0, 0, 20, 20]]] * 2)
    truth = Targets(crowd, torch.tensor([[IGNORED], [PADDING]]), torch.tensor([True, False]))
    assert ops.assign(boxes, truth, 0.5, 0.5).tolist() == [[IGNORED, ops.BACKGROUND], [IGNORED] * 2]


@given(seed=seeds)
def test_sampling_caps_the_positives_and_fills_up_with_background(seed):
    torch.manual_seed(seed)
    matches = torch.tensor([[0] * 20 + [-1] * 20, [0] * 2 + [-1] * 38, [0] + [-1] * 3 + [-2] * 36])
    index, sampled = ops.sample(matches, 16, 0.25)
    assert (sampled >= 0).sum(1).tolist() == [4, 2, 1]
    assert (sampled == ops.BACKGROUND).sum(1).tolist() == [12, 14, 3]
    assert all(len(set(row)) == 16 for row in index.tolist())


@given(seed=seeds, samples=st.integers(1, 3))
def test_roi_align_equals_torchvision(seed, samples):
    torch.manual_seed(seed)
    maps, strides = [torch.randn(2, 3, 16, 20), torch.randn(2, 3, 8, 10)], [4, 8]
    boxes, levels = random_boxes(2, 6), torch.randint(2, (2, 6))
    fine, coarse = (
        torchvision.ops.roi_align(level, list(boxes), 7, 1 / stride, samples, aligned=True)
        for level, stride in zip(maps, strides)
    )
    weights = align_weights(boxes / 4, (16, 20), 7, samples, torch.float32)
    torch.testing.assert_close(align_by_matrix(maps[0], weights), fine, atol=1e-4, rtol=0)
    expected = torch.where(levels.view(-1, 1, 1, 1) == 0, fine, coarse).permute(0, 2, 3, 1)
    pooled = align_by_lookup(maps, strides, boxes, levels, 7, samples)
    torch.testing.assert_close(pooled.view(expected.shape), expected, atol=1e-4, rtol=0)


@pytest.fixture(scope='module', params=[('fwsrg_r18', {}), ('fwsrg_r101', C4)], ids=['FPN', 'C4'])
def twins(request):
    name, options = request.param
    options = options | {'model.extractor.bbox_head.semantic': False}
    model = make_model(name, **options)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            for values in (module.weight, module.running_var):
                values.data.uniform_(0.7, 1.6)
            for values in (module.bias, module.running_mean):
                values.data.normal_(0, 0.05)
    model.extractor.rpn_head.out.weight.data *= 10
    model.extractor.bbox_head.regress.weight.data *= 30
    config = load_config(name, options=options).model.extractor
    return model.eval(), stock_detector(model.extractor, config).eval()


@torch.no_grad()
def test_proposals_and_lesions_equal_stock_faster_r_cnn(twins):
    (model, stock), batch = twins, make_cases()
    ours = model.extractor
    pixels, samples = stock_inputs(ours, batch.frames, batch.truth)
    _, proposals, valid = ours.propose_regions(ours.extract_feat(batch.frames)[0], (64, 64))
    expected = stock.rpn_head.predict(stock.extract_feat(pixels), samples)
    for boxes, mask, theirs in zip(proposals, valid, expected):
        assert mask.sum() == len(theirs) > 5
        assert torch.cdist(theirs.bboxes, boxes[mask], p=1).amin(1).max() < 0.01

    found = model.detect(batch)
    for frame, sample in enumerate(stock(pixels, samples, mode='predict')):
        theirs, kept = sample.pred_instances, found.scores[frame] > 0
        assert kept.sum() == len(theirs) > 0
        torch.testing.assert_close(found.scores[frame, kept], theirs.scores, atol=1e-3, rtol=0)
        assert torch.cdist(theirs.bboxes, found.boxes[frame, kept], p=1).amin(1).max() < 0.05


def test_folded_gradients_equal_those_through_batch_norm(twins):
    model, stock = twins
    pixels = torch.randn(2, 3, 64, 64)
    for backbone in (model.extractor.backbone, stock.backbone):
        backbone.train()
        backbone(pixels)[-1].square().mean().backward()
        backbone.eval()
    ours, theirs = (
        b.layer2[0].conv1.weight.grad for b in (model.extractor.backbone, stock.backbone)
    )
    assert 0 < (ours - theirs).norm() / theirs.norm() + 1e-12 < 1e-2


@pytest.mark.skipif(not torch.cuda.is_available(), reason='the fused kernels need a GPU')
def test_fused_kernels_match_plain_float32():
    backbone = make_model('fwsrg_r18').extractor.backbone.cuda().train()
    pixels, results = torch.randn(4, 3, 64, 64, device='cuda'), []
    for fused in (False, True):
        with torch.autocast('cuda', torch.bfloat16, fused):
            out = backbone(pixels.contiguous(memory_format=torch.channels_last))[-1].float()
        results.append(
            [out, *torch.autograd.grad(out.square().mean(), backbone.layer2[0].conv1.weight)]
        )
    for plain, fast in zip(*results):
        assert torch.cosine_similarity(plain.flatten(), fast.flatten(), 0) > 0.98

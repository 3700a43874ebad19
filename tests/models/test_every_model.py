"""One suite over the paper's model, its ablations, both baselines and the plus model."""

import copy
import itertools
from dataclasses import replace

import pytest
import torch
from tiny import VARIANTS, make_cases, make_model
from torch.utils._python_dispatch import TorchDispatchMode

from mmfwsrg.models.case_encoders.pooling import plain_memory
from mmfwsrg.models.detector import boxes
from mmfwsrg.models.heads import TransformerReportHead
from mmfwsrg.models.lesions import as_detections, list_lesions
from mmfwsrg.models.search import beam_search
from mmfwsrg.structures.tensors import CaseBatch
from mmfwsrg.text.vocabulary import Vocabulary


@pytest.fixture(scope='module', params=VARIANTS)
def model(request):
    model = make_model(request.param)
    if model.extractor.threshold is not None:
        model.extractor.threshold.fill_(0.05)
    return model


def predict(model, batch):
    found = model.eval().detect(batch)
    return model.write(batch, list_lesions(batch, found, model.diseases.names), found)


@torch.no_grad()
def memory_of(model, batch):
    found = model.eval().detect(batch)
    return model.case_encoder(model.evidence(batch, found), model.diseases)


@pytest.mark.parametrize('boxed', [True, False])
def test_every_parameter_gets_a_finite_gradient(model, boxed):
    model.train().zero_grad()
    sum(model.loss(make_cases(boxed=boxed)).values()).backward()
    for name, parameter in (model if model.joint else model.extractor).named_parameters():
        if parameter.requires_grad:
            assert parameter.grad is not None and parameter.grad.isfinite().all(), name


def test_an_altered_case_gives_no_report_loss(model):
    batch = make_cases()
    memory = memory_of(model, batch)
    losses = model.report_head.loss(memory, batch.cases, model.diseases, torch.tensor([True] * 2))
    assert sum(losses.values()) == 0
    assert model.report_head.loss(memory, batch.cases, model.diseases, None)['loss_report'] > 0


@torch.no_grad()
def test_cached_decoding_equals_uncached(model):
    head, memory = model.report_head, memory_of(model, make_cases())
    texts = beam_search(head, memory)
    tokens, targets = head.batch(texts, memory, None)
    cached, whole = head.unroll(tokens, memory)[0], head(tokens, memory)
    allowed = cached.isfinite() & (targets != Vocabulary.PAD)[..., None]
    assert allowed.any()
    torch.testing.assert_close(cached[allowed], whole[allowed], atol=1e-4, rtol=0)


def test_a_case_does_not_depend_on_its_batch_or_chunk(model, monkeypatch):
    batch = make_cases((1, 5, 2))
    together = predict(model, batch)[1]
    monkeypatch.setattr(model.extractor, 'chunk', 2)
    [alone] = predict(model, CaseBatch(batch.cases[1:2], batch.frames[1:6]))
    assert alone.report == together.report
    scores = [lesion.score for lesion in together.lesions]
    assert [lesion.score for lesion in alone.lesions] == pytest.approx(scores, abs=1e-4)


def test_plain_lesions_carry_all_that_the_writer_needs(model):
    batch = make_cases()
    found = model.eval().detect(batch)
    listed = list_lesions(batch, found, model.diseases.names)
    given = as_detections(batch, listed, model.diseases.names, found)
    direct, through = (
        model.case_encoder(model.evidence(batch, x), model.diseases) for x in (found, given)
    )
    assert torch.equal(direct.mask, through.mask)
    shown = direct.mask
    torch.testing.assert_close(through.tokens[shown], direct.tokens[shown], atol=0.02, rtol=0)


def test_a_wide_beam_finds_the_most_probable_text():
    torch.manual_seed(3)
    head = TransformerReportHead(Vocabulary(['a', 'b']), 4, 8, 1, 1, 8).eval().requires_grad_(False)
    head.out.weight *= 4
    memory = plain_memory(torch.randn(6, 2, 8))
    ends = [
        [*text, Vocabulary.EOS][:4]
        for n in range(5)
        for text in itertools.product([4, 5], repeat=n)
    ]

    def mean_log_probability(text, case):
        logits = head(torch.tensor([[Vocabulary.BOS, *text[:-1]]]), memory[case : case + 1])[0]
        logits[:, [Vocabulary.PAD, Vocabulary.BOS, Vocabulary.UNK]] = -torch.inf
        return logits.log_softmax(-1)[range(len(text)), text].mean()

    for case, found in enumerate(beam_search(head, memory, beam_size=32)):
        best = max(ends, key=lambda text: mean_log_probability(text, case))
        assert found == [token for token in best if token != Vocabulary.EOS]


def test_chunked_training_has_the_gradient_of_the_whole_batch():
    everything = {'model.extractor.regions.jittered': 0, 'model.extractor.regions.samples': 512}
    gradients = []
    for chunk in (64, 2):
        model = make_model('fwsrg_plus_r18', **everything, **{'model.extractor.chunk': chunk})
        sum(model.train().loss(make_cases()).values()).backward()
        gradients.append(model.extractor.backbone.layer2[0].conv1.weight.grad)
    assert (gradients[0] - gradients[1]).norm() < 1e-2 * gradients[0].norm()


def test_grounded_attention_is_supervised_only_where_a_region_hits_the_named_disease():
    model, batch = make_model('grounded'), make_cases()
    memory = memory_of(model, batch)

    def grounding(true_labels):
        told = replace(memory, true_labels=true_labels)
        return model.report_head.loss(told, batch.cases, model.diseases, None)['loss_grounding']

    none = torch.full_like(memory.true_labels, -1)
    assert grounding(none) == 0
    one = none.clone()
    one[0, 1] = model.diseases.names.index('leakage')
    model.report_head.energy.weight.data.zero_()
    assert grounding(one).item() == pytest.approx(0.1 * memory.mask[0].sum().log().item())
    one[0, 1] = model.diseases.names.index('cyst')  # which this report denies
    assert grounding(one) == 0


class Calls(TorchDispatchMode):
    total = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.total += 1
        return function(*args, **(kwargs or {}))


def test_operator_calls_do_not_grow_with_frames_on_the_gpu_path(monkeypatch):
    monkeypatch.setattr(boxes, 'is_cuda', lambda values: True)
    model, totals = make_model('fwsrg_r18').train(), []
    for length in (1, 1, 12):
        batch = make_cases((1, 1))
        truth = batch.truth[[0, 1] * length]
        with Calls() as calls:
            model.extractor.loss(batch.frames.repeat(length, 1, 1, 1), truth, model.diseases, True)
        totals.append(calls.total)
    assert totals[2] <= totals[1]


@pytest.mark.skipif(not torch.cuda.is_available(), reason='a CUDA graph needs a GPU')
def test_the_captured_step_writes_the_same_text(model):
    memory = memory_of(model, make_cases((1, 2, 1)))
    head, on_gpu = copy.deepcopy(model.report_head).cuda().eval(), memory.to('cuda')
    plain = beam_search(model.report_head, memory)
    assert beam_search(head, on_gpu) == beam_search(head, on_gpu) == plain

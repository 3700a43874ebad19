"""BLEU, ROUGE-L and CIDEr-D with pycocoevalcap's values, from statistics that can be resampled."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from scipy.sparse import csr_array, diags_array

from ..bootstrap import Samples, ratio

Tokens = tuple[str, ...]
Pair = tuple[Tokens, Tokens]
"""A prediction and its reference."""

ORDERS = 4
_CIDER_SIGMA = 6.0
_ROUGE_BETA = 1.2


def overlap_scores(pairs: Sequence[Pair], weights: np.ndarray) -> Samples:
    counts = _paired_counts(pairs)
    rouge = np.array([_rouge_l(*pair) for pair in pairs])
    return {
        **_bleu(counts, weights),
        'ROUGE_L': ratio(weights @ rouge, weights.sum(1)),
        'CIDEr': _cider(counts, weights),
    }


def cider(pairs: Sequence[Pair], weights: np.ndarray) -> np.ndarray:
    return _cider(_paired_counts(pairs), weights)


def constant_cider(reports: Sequence[Tokens]) -> np.ndarray:
    """The CIDEr that each report earns when it is given for all of them.

    Exact, but linear in the number of reports. The length penalty is the same for all references
    of one length, so those are summed first; and min(a, b) is the number of levels that both
    counts reach, which turns clipping into a sum of products.
    """
    counts = _ngram_counts(reports)
    lengths = counts[1].sum(1)
    distinct, group = np.unique(lengths, return_inverse=True)
    grouping = csr_array((np.ones(len(reports)), (group, np.arange(len(reports)))))
    similarity = np.zeros((len(reports), len(distinct)))
    for grams in counts:
        squared_idf = _idf(grams) ** 2
        unit = diags_array(_inverse_norms(grams, squared_idf))
        for level in range(1, int(grams.data.max(initial=0)) + 1):
            reached = grams >= level
            references = grouping @ unit @ (reached * grams) @ diags_array(squared_idf)
            similarity += (unit @ reached @ references.T).toarray()
    penalised = similarity * _length_penalty(lengths[:, None] - distinct)
    return 10 * penalised.sum(1) / (ORDERS * len(reports))


def _ngram_counts(texts: Sequence[Tokens]) -> list[csr_array]:
    """One (texts, n-grams) matrix for each order."""
    ids: dict[str, int] = {}
    words = np.array([ids.setdefault(word, len(ids)) for word in chain(*texts)], dtype=np.int64)
    rows = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
    grams, matrices = np.zeros_like(words), []
    for order in range(ORDERS):
        tails = words[order:]
        distinct, grams = np.unique(grams[: len(tails)] * len(ids) + tails, return_inverse=True)
        inside = rows[: len(tails)] == rows[order:]
        entries = np.ones(inside.sum()), (rows[order:][inside], grams[inside])
        matrices.append(csr_array(entries, shape=(len(texts), len(distinct) + 1)))
    return matrices


def _paired_counts(pairs: Sequence[Pair]) -> list[tuple[csr_array, csr_array]]:
    return [(grams[::2], grams[1::2]) for grams in _ngram_counts(list(chain(*pairs)))]


def _bleu(counts: Sequence[tuple[csr_array, csr_array]], weights: np.ndarray) -> Samples:
    def smoothed(part: csr_array, whole: csr_array) -> np.ndarray:
        return (weights @ part.sum(1) + 1e-15) / (weights @ whole.sum(1) + 1e-9)

    brevity = np.exp(np.minimum(0, 1 - 1 / smoothed(*counts[0])))
    brevity[weights.sum(1) == 0] = np.nan
    precisions = np.cumprod([smoothed(ours.minimum(true), ours) for ours, true in counts], axis=0)
    return {f'BLEU_{n}': brevity * value ** (1 / n) for n, value in enumerate(precisions, 1)}


def _cider(counts: Sequence[tuple[csr_array, csr_array]], weights: np.ndarray) -> np.ndarray:
    """Document frequencies are those of all the references, in every resample."""
    if weights.shape[1] < 2:
        return np.full(len(weights), np.nan)
    similarity = np.zeros(weights.shape[1])
    for ours, true in counts:
        squared_idf = _idf(true) ** 2
        scale = _inverse_norms(ours, squared_idf) * _inverse_norms(true, squared_idf)
        similarity += (ours.minimum(true) * true) @ squared_idf * scale
    # pycocoevalcap measures length in bigrams.
    penalty = _length_penalty(counts[1][0].sum(1) - counts[1][1].sum(1))
    return ratio(weights @ (10 * similarity * penalty / ORDERS), weights.sum(1))


def _idf(references: csr_array) -> np.ndarray:
    return np.log(references.shape[0] / np.maximum(1, (references > 0).sum(0)))


def _inverse_norms(grams: csr_array, squared_idf: np.ndarray) -> np.ndarray:
    norms = np.sqrt((grams * grams) @ squared_idf)
    return 1 / np.where(norms > 0, norms, 1)


def _length_penalty(difference: np.ndarray) -> np.ndarray:
    return np.exp(-(difference**2) / (2 * _CIDER_SIGMA**2))


def _rouge_l(prediction: Tokens, reference: Tokens) -> float:
    if prediction == reference:
        return 1.0
    weight = _ROUGE_BETA**2
    common = _longest_common_subsequence(prediction, reference)
    return (1 + weight) * common / (len(prediction) + weight * len(reference))


def _longest_common_subsequence(first: Tokens, second: Tokens) -> int:
    """Bit-parallel: one integer holds a row of the usual table, with a 0 where the row steps up."""
    places: dict[str, int] = {}
    for place, token in enumerate(first):
        places[token] = places.get(token, 0) | 1 << place
    row = full = (1 << len(first)) - 1
    for token in second:
        matches = row & places.get(token, 0)
        row = ((row + matches) | (row - matches)) & full
    return len(first) - row.bit_count()

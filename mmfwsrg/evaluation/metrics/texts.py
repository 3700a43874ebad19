"""Text metrics for reports from any system."""

from collections.abc import Mapping, Sequence
from functools import partial

from mmfwsrg.text.mentions import MentionMatcher
from mmfwsrg.text.tokenizer import scored_tokens

from ..bootstrap import Resampler, mean_count, mean_over_draws
from ..notes import reference_notes
from ..scorer import TEXT_KEYS
from ..scores import Scores
from .claims import claim_scores, read_claims
from .meteor import Meteor
from .overlap import Pair, overlap_scores


def score_settings(
    settings: Mapping[str, Sequence[Mapping[str, str]]],
    references: Mapping[str, str],
    pretokenized: bool = False,
) -> Scores:
    """Each setting's text metrics, as means over its draws. The setting '' gives bare keys."""
    cut, scores = str.split if pretokenized else scored_tokens, Scores()

    def pairs_of(predictions: Mapping[str, str]) -> list[Pair]:
        return [
            (tuple(cut(text)), tuple(cut(references[id_]))) for id_, text in predictions.items()
        ]

    paired = {name: [(x, pairs_of(x)) for x in draws if x] for name, draws in settings.items()}
    with Meteor(pair for own in paired.values() for _, pairs in own for pair in pairs) as meteor:
        scored = {
            name: [_score_draw(x, references, pairs, meteor) for x, pairs in draws]
            for name, draws in paired.items()
        }
    for name, own in scored.items():
        prefix = f'{name}/' if name else ''
        for key in own[0].counts if own else ():
            scores.counts[prefix + key] = mean_count([x.counts[key] for x in own])
        means = mean_over_draws([x.samples for x in own]) if own else {}
        if len(own) > 1:  # Each draw has resamples of its own, whose mean would be too narrow.
            means = {key: values[:1] for key, values in means.items()}
            scores.notes.append('Means over several draws get intervals only with --data.')
        scores.samples |= {prefix + key: values for key, values in means.items()}
        scores.notes += [note for x in own for note in x.notes]
    return scores


def _score_draw(
    predictions: Mapping[str, str],
    references: Mapping[str, str],
    pairs: Sequence[Pair],
    meteor: Meteor,
) -> Scores:
    """Each case is resampled as a patient of its own."""
    weights = Resampler(predictions).weights(predictions)
    samples = overlap_scores(pairs, weights) | {'METEOR': meteor.score(pairs, weights)}
    read = partial(read_claims, matcher=MentionMatcher([]))
    claims = [(read(predictions[id_]), read(references[id_])) for id_ in predictions]
    return Scores(
        samples={key: samples[key] for key in TEXT_KEYS} | claim_scores(claims, weights),
        counts={'cases': len(pairs), 'distinct_reports': len(set(predictions.values()))},
        notes=[*meteor.notes, *reference_notes([reference for _, reference in pairs])],
    )

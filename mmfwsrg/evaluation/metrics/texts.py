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
from .overlap import overlap_scores


def score_texts(
    predictions: Mapping[str, str],
    references: Mapping[str, str],
    pretokenized: bool = False,
) -> Scores:
    """Both map the same case ids to reports. Each case is resampled as a patient of its own."""
    cut = str.split if pretokenized else scored_tokens
    pairs = [(tuple(cut(predictions[id_])), tuple(cut(references[id_]))) for id_ in references]
    weights = Resampler(references).weights(references)
    with Meteor(pairs) as meteor:
        samples = overlap_scores(pairs, weights) | {'METEOR': meteor.score(pairs, weights)}
    read = partial(read_claims, matcher=MentionMatcher([]))
    claims = [(read(predictions[id_]), read(references[id_])) for id_ in references]
    return Scores(
        samples={key: samples[key] for key in TEXT_KEYS} | claim_scores(claims, weights),
        counts={'cases': len(pairs), 'distinct_reports': len(set(predictions.values()))},
        notes=[*meteor.notes, *reference_notes([reference for _, reference in pairs])],
    )


def score_settings(
    settings: Mapping[str, Sequence[Mapping[str, str]]],
    references: Mapping[str, str],
    pretokenized: bool,
) -> Scores:
    """Each setting's text metrics, as means over its draws. The setting '' gives bare keys."""
    scores = Scores()
    for name, draws in settings.items():
        own = [
            score_texts(x, {id_: references[id_] for id_ in x}, pretokenized) for x in draws if x
        ]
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

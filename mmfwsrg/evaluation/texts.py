"""Text metrics for reports from any system."""

from collections.abc import Mapping

from mmfwsrg.evaluation.bootstrap import Resampler
from mmfwsrg.evaluation.meteor import Meteor
from mmfwsrg.evaluation.notes import reference_notes
from mmfwsrg.evaluation.overlap import overlap_scores
from mmfwsrg.evaluation.scores import Scores
from mmfwsrg.evaluation.setting import TEXT_KEYS
from mmfwsrg.text.tokenizer import scored_tokens


def score_texts(
    predictions: Mapping[str, str],
    references: Mapping[str, str],
    pretokenized: bool = False,
    resamples: int = 1000,
) -> Scores:
    """Both map the same case ids to reports. Each case is resampled as a patient of its own."""
    cut = str.split if pretokenized else scored_tokens
    pairs = [(tuple(cut(predictions[id_])), tuple(cut(references[id_]))) for id_ in references]
    weights = Resampler(references, resamples).weights(references)
    with Meteor(pairs) as meteor:
        samples = overlap_scores(pairs, weights) | {'METEOR': meteor.score(pairs, weights)}
    return Scores(
        samples={key: samples[key] for key in TEXT_KEYS},
        counts={'cases': len(pairs), 'distinct_reports': len(set(predictions.values()))},
        notes=[*meteor.notes, *reference_notes([reference for _, reference in pairs])],
    )

"""Text metrics for reports from any system."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from mmfwsrg.errors import UserError, some
from mmfwsrg.files import read_json
from mmfwsrg.io.limits import check_report
from mmfwsrg.text.mentions import MentionMatcher
from mmfwsrg.text.tokenizer import scored_tokens

from .bootstrap import Resampler
from .claims import claim_scores, read_claims
from .meteor import Meteor
from .notes import reference_notes
from .overlap import overlap_scores
from .scorer import TEXT_KEYS
from .scores import Scores

_SHAPE = 'It must map each case id to one report, as in {"case_1": "No leakage is seen."}.'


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


def read_both(predictions: Path, references: Path) -> tuple[dict[str, str], dict[str, str]]:
    ours, true = _read_reports(predictions), _read_reports(references)
    for path, own, other in ((predictions, ours, true), (references, true, ours)):
        if missing := [repr(id_) for id_ in other if id_ not in own]:
            raise UserError(
                f'{path} lacks {len(missing)} of the cases in the other file: {some(missing)}. '
                'Give both files the same case ids.'
            )
    return ours, true


def _read_reports(path: Path) -> dict[str, str]:
    content = read_json(path)
    if not isinstance(content, dict) or not content:
        raise UserError(f'{path} holds no reports by case id. {_SHAPE}')
    reports = {}
    for id_, value in content.items():
        # pycocoevalcap's users keep each report in a list of one.
        report = value[0] if isinstance(value, list) and len(value) == 1 else value
        if not isinstance(report, str):
            raise UserError(f'In {path}, {id_!r} is {value!r:.60}, not a text. {_SHAPE}')
        check_report(report, f'{id_!r} in {path}')
        reports[id_] = report
    return reports

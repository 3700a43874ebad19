"""Scores a tested run: three settings, averaged over support draws, beside four controls."""

from collections.abc import Sequence

from mmfwsrg.structures import Disease

from .metrics.meteor import Meteor
from .metrics.overlap import constant_cider
from .scorer import Labels, Predicted, Scorer
from .scores import Scores
from .setting import DrawOutcome, Setting


def score_run(
    *,
    diseases: Sequence[Disease],
    seen_names: Sequence[str],
    novel_names: Sequence[str],
    train_reports: Sequence[str],
    seen: Predicted,
    draws: Sequence[DrawOutcome],
    prefix: str = '',
) -> Scores:
    """`diseases` are all that the dataset has. With a prefix, mix is also given as PREFIX + KEY."""
    scorer = Scorer(diseases)
    scored = {x.id: x.report for own in (seen, *(draw.mix for draw in draws)) for x in own.cases}
    constant = _constant_report(train_reports or list(scored.values()), scorer)
    both = Labels([*seen_names, *novel_names], novel_names)
    settings = [
        Setting(name, predictions, labels, scorer, constant)
        for name, predictions, labels in (
            ('seen', [seen], Labels(seen_names)),
            ('novel', [draw.novel for draw in draws], Labels(novel_names)),
            ('mix', [draw.mix for draw in draws], both),
        )
    ]
    with Meteor([pair for x in settings for pair in x.pairs()]) as meteor:
        for setting in settings:
            setting.score()
        settings[-1].score_adaptation([draw for draw in draws if draw.mix.cases])
        for setting in settings:
            setting.score_meteor(meteor)
    scores = Scores(notes=meteor.notes)
    if not train_reports:
        scores.notes.append('There are no training reports, so the constant one is a scored one.')
    for setting in settings:
        setting.add_values(scores, f'{prefix}{setting.name}/')
        setting.add_to(scores, f'{prefix}{setting.name}')
    if prefix:
        settings[-1].add_values(scores, prefix)
    if untaught := [name for name in novel_names if any(name not in x.taught for x in draws)]:
        scores.notes.append(f'Not taught in every draw, yet scored: {", ".join(untaught)}.')
    return scores


def _constant_report(reports: Sequence[str], scorer: Scorer) -> str:
    # Sorted, so that a tie does not depend on the order of the cases.
    ordered = sorted(reports) or ['']
    return ordered[constant_cider([scorer.tokens(report) for report in ordered]).argmax()]

"""Scores predictions from a file: any system's texts, or `test`'s own predictions.json."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmfwsrg.datasets.reports import ReportFilter
from mmfwsrg.errors import UserError, some
from mmfwsrg.files import read_json
from mmfwsrg.io.folder import load_classes, load_dataset
from mmfwsrg.io.limits import check_report
from mmfwsrg.structures import Case, CaseReport, Sentence

from .metrics.texts import score_settings
from .run import score_run
from .scorer import Predicted
from .scores import Scores
from .setting import DrawOutcome

SHAPE = 'It must map each case id to one report, as in {"case_1": "No leakage is seen."}.'
Reports = dict[str, CaseReport]


@dataclass(frozen=True)
class Predictions:
    settings: Mapping[str, Sequence[Reports]]
    """Each setting's draws. A file without settings has the one setting ''."""
    is_from_test: bool

    @property
    def ids(self) -> list[str]:
        return list({id_: None for draws in self.settings.values() for x in draws for id_ in x})


def score_files(
    predictions: Path, references: Path, data: Path | None, pretokenized: bool = False
) -> Scores:
    predicted = _read_predictions(predictions)
    true = {id_: x.report for id_, x in _read_reports(read_json(references), references).items()}
    # A system that skips its hard cases must not gain by it. `test` chose its own.
    if not predicted.is_from_test and (
        missing := [repr(x) for x in true.keys() - set(predicted.ids)]
    ):
        raise _lacking(predictions, sorted(missing))
    if missing := [repr(id_) for id_ in predicted.ids if id_ not in true]:
        raise _lacking(references, missing)
    if data is None:
        texts = {
            name: [{id_: report.report for id_, report in draw.items()} for draw in draws]
            for name, draws in predicted.settings.items()
        }
        return score_settings(texts, true, pretokenized)
    if pretokenized:
        raise UserError('--data reads the reports as `test` does. Leave out --pretokenized.')
    return _score_on_dataset(predicted, true, data)


def _score_on_dataset(predicted: Predictions, references: Mapping[str, str], root: Path) -> Scores:
    classes = load_classes(dataset := load_dataset(root))
    known = {case.id: case for case in dataset.cases}
    if missing := [repr(id_) for id_ in predicted.ids if id_ not in known]:
        raise _lacking(root, missing)
    reports = ReportFilter(dataset.diseases, ())
    scored = reports.for_scoring([replace(known[x], report=references[x]) for x in predicted.ids])
    cases, shown = {case.id: case for case in scored}, {d for x in scored for d in x.diseases}
    is_val = bool(shown & set(classes.val)) and not shown & set(classes.novel)
    novel = classes.val if is_val else classes.novel
    settings = predicted.settings
    if '' in settings:
        settings = _by_diseases(settings[''][0], cases, classes.seen, novel)

    def joined(own: Reports) -> Predicted:
        return Predicted([cases[id_] for id_ in own], list(own.values()))

    others = (x for x in dataset.cases if x.id not in cases and x.diseases <= set(classes.seen))
    pairs = zip(settings['novel'], settings['mix'])
    return score_run(
        diseases=dataset.diseases,
        seen_names=classes.seen,
        novel_names=novel,
        train_reports=[x.report for x in reports.for_scoring([x for x in others if x.report])],
        seen=joined(settings['seen'][0]),
        draws=[DrawOutcome(novel, joined(own), joined(mix), None) for own, mix in pairs],
        prefix='val/' * is_val,
    )


def _by_diseases(
    reports: Reports, cases: Mapping[str, Case], seen: Sequence[str], novel: Sequence[str]
) -> dict[str, list[Reports]]:
    only_seen = {id_: x for id_, x in reports.items() if cases[id_].diseases <= set(seen)}
    rest = {id_: x for id_, x in reports.items() if id_ not in only_seen}
    only_novel = {id_: x for id_, x in rest.items() if cases[id_].diseases <= set(novel)}
    return {'seen': [only_seen], 'novel': [only_novel], 'mix': [reports]}


def _read_predictions(path: Path) -> Predictions:
    content = read_json(path)
    if not (isinstance(content, dict) and isinstance(content.get('format'), int)):
        values = content.values() if isinstance(content, dict) else ()
        return Predictions(
            {'': [_read_reports(content, path)]}, any(isinstance(x, dict) for x in values)
        )
    try:
        parts = {key: [draw[key] for draw in content['draws']] for key in ('novel', 'mix')}
        parts = {'seen': [content['seen']], **parts}
    except (KeyError, TypeError):
        raise UserError(f'{path} is not the predictions.json of `test`. {SHAPE}') from None
    settings = {
        key: [_read_reports(x, path) if x else {} for x in own] for key, own in parts.items()
    }
    return Predictions(settings, is_from_test=True)


def _read_reports(content: Any, path: Path) -> Reports:
    if not isinstance(content, dict) or not content:
        raise UserError(f'{path} holds no reports by case id. {SHAPE}')
    reports = {}
    for id_, value in content.items():
        # pycocoevalcap's users keep each report in a list of one.
        text = value[0] if isinstance(value, list) and len(value) == 1 else value
        try:
            own = (
                CaseReport(id_, (Sentence(text),))
                if isinstance(text, str)
                else CaseReport.from_json(text)
            )
        except (AttributeError, KeyError, TypeError):
            raise UserError(f'In {path}, {id_!r} is {value!r:.60}, not a text. {SHAPE}') from None
        check_report(own.report, f'{id_!r} in {path}')
        reports[id_] = replace(own, case=id_)
    return reports


def _lacking(path: Path, ids: Sequence[str]) -> UserError:
    return UserError(
        f'{path} lacks {len(ids)} of the cases in the other file: {some(ids)}. '
        'Give both the same case ids.'
    )

"""`mmfwsrg score`: text metrics for any system's reports."""

import argparse
from pathlib import Path

from mmfwsrg import __version__
from mmfwsrg.datasets.limits import check_report
from mmfwsrg.errors import UserError
from mmfwsrg.files import read_json, write_json

_SHAPE = 'It must map each case id to one report, as in {"case_1": "No leakage is seen."}.'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('predictions', type=Path, help='JSON that maps each case id to a report')
    parser.add_argument('references', type=Path, help='the same for the true reports')
    parser.add_argument('--out', type=Path, required=True, metavar='FILE', help='JSON to write')
    parser.add_argument(
        '--pretokenized', action='store_true', help='only split at spaces; keep case and signs'
    )


def run(args: argparse.Namespace) -> None:
    from mmfwsrg.evaluation.texts import score_texts

    if args.out.resolve() in (args.predictions.resolve(), args.references.resolve()):
        raise UserError(f'--out would overwrite the input {args.out}. Choose another file.')
    predictions, references = _read_reports(args.predictions), _read_reports(args.references)
    _require_cases(args.predictions, predictions, references)
    _require_cases(args.references, references, predictions)
    record = score_texts(predictions, references, args.pretokenized).to_json()
    record['run'] = {'pretokenized': args.pretokenized, 'versions': {'mmfwsrg': __version__}}
    write_json(args.out, record)
    for key, value in record['metrics'].items():
        span = record['intervals'].get(key)
        shown = 'null' if value is None else f'{round(value, 4):g}'
        print(f'{key:<17}{shown:<8}{"[{:.4f}, {:.4f}]".format(*span) if span else ""}'.rstrip())
    print(*record['notes'], f'Wrote {args.out}.', sep='\n')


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


def _require_cases(path: Path, reports: dict[str, str], wanted: dict[str, str]) -> None:
    if missing := [id_ for id_ in wanted if id_ not in reports]:
        raise UserError(
            f'{path} lacks {len(missing)} of the cases in the other file, such as '
            f'{", ".join(map(repr, missing[:5]))}. Give both files the same case ids.'
        )

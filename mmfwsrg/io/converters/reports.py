"""The cases' reports: a table, or a folder of text files."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from mmfwsrg.errors import UserError, some
from mmfwsrg.files import read_text, walk_files
from mmfwsrg.structures import Case

from ..conversion_log import ConversionLog
from ..limits import MAX_REPORT, LimitError, at_most_files, check_report
from ..tables import read_table
from ..values import as_split, as_text
from .naming import loose


def read_reports(path: Path, log: ConversionLog) -> dict[str, Case]:
    """By the id as it is written there. The cases have no frames."""
    return _read_folder(path, log) if path.is_dir() else _read_table(path, log)


def _read_folder(folder: Path, log: ConversionLog) -> dict[str, Case]:
    """A file names its case by its stem, or as in `<case>/report.txt`, or else by its path."""
    files = []
    for name in sorted(at_most_files(walk_files(folder), folder)):
        if name.lower().endswith('.txt'):
            files.append(name)
        elif Path(name).suffix.lower() in ('.doc', '.docx', '.pdf', '.rtf', '.odt', '.md'):
            log.add('Documents among the reports that are not .txt, and not read', name)
    if not files:
        raise UserError(f'{folder} holds no .txt file. Save each report as <case>.txt, in UTF-8.')
    stems, homes = [Path(x).stem for x in files], [x.rpartition('/')[0] for x in files]
    choices = [homes] * (len(set(stems)) == 1 and all(homes) and len(files) > 1) + [stems]
    ids = next((x for x in choices if len(set(x)) == len(x)), [x[: -len('.txt')] for x in files])
    cases = {}
    for id_, path in zip(map(as_text, ids), (folder / name for name in files)):
        if path.stat().st_size > 4 * MAX_REPORT:
            raise LimitError(f'{path} is over the limit of {MAX_REPORT:,} characters in a report.')
        if '\0' in (report := read_text(path).strip()):
            raise UserError(f'{path} is not UTF-8 text. Save it again, in UTF-8.')
        check_report(report, str(path))
        cases[id_] = Case(id_, (), report)
    return cases


def _read_table(path: Path, log: ConversionLog) -> dict[str, Case]:
    cases: dict[str, Case] = {}
    for where, row in read_table(path, ('case_id', 'report'), ('patient_id', 'split'), log):
        if not (id_ := as_text(row['case_id'])):
            log.add('Table rows dropped for having no case_id', where)
            continue
        check_report(row['report'], f'{id_} ({where})')
        try:
            split = as_split(row['split'])
        except ValueError as error:
            raise UserError(f'{where}: {error}. Correct it, or leave it empty.') from None
        case = Case(id_, (), row['report'], as_text(row['patient_id']) or None, split)
        if cases.setdefault(id_, case) != case:
            raise UserError(f'{where} is a second, different row for the case {id_}. Keep one.')
    if any(case.patient_id for case in cases.values()):
        for id_ in (case.id for case in cases.values() if not case.patient_id):
            log.add('Cases without a patient_id, each taken as a patient of its own', id_)
    return cases


def match_ids(
    table: Mapping[str, Case], ids: set[str], path: Path, log: ConversionLog
) -> dict[str, Case]:
    near = defaultdict(list)
    for id_ in sorted(ids.difference(table)):
        near[loose(id_)].append(id_)
    matched: dict[str, Case] = {}
    for written, case in table.items():
        id_, *others = near.get(loose(written), [written]) if written not in ids else [written]
        if others or id_ in matched:
            raise UserError(
                f'{path}: the id {written} is ambiguous beside {some([id_, *others])}. '
                'Format the column as text, and write each id as its folder or file has it.'
            )
        if id_ != written:
            log.add('Table ids matched despite leading zeros or capitals', f'{written} = {id_}')
        matched[id_] = replace(case, id=id_)
    if ids.isdisjoint(matched):
        raise UserError(
            f'No case_id in {path} ({some(table)}) is a case of the images ({some(sorted(ids))}). '
            "A case is named by its folder, or by its file's stem where the images lie flat."
        )
    return matched

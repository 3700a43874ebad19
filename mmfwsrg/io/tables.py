"""Reads CSV, TSV and xlsx tables as people save them."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from mmfwsrg.errors import UserError, some
from mmfwsrg.text.tokenizer import word_set

from .conversion_log import ConversionLog
from .limits import MAX_REPORT
from .values import as_text

Row = tuple[str, list[str]]
"""Where the row is, for messages, and its cells."""

BLANKS = {'na', 'n/a', '#n/a', 'nan', 'null', '\\n', '-'}
STAND_INS = dict.fromkeys(
    word_set(
        """mrn medicalrecordnumber recordnumber hospitalnumber nhsnumber patientnumber patientno
        patientnr patientcode pid ptid patid subject subjectid participant participantid"""
    ),
    'patient_id',
)


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str], log: ConversionLog
) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row below the header, with where it is. Every sheet that has the header is read."""
    wanted = {_plain(column): column for column in (*required, *optional)}
    wanted |= {key.removesuffix('id'): column for key, column in wanted.items()}
    stand_ins = {key: column for key, column in STAND_INS.items() if column in optional}

    def is_header(cells: Sequence[str]) -> bool:
        return set(required) <= {wanted.get(_plain(cell)) for cell in cells}

    is_xlsx = path.suffix.lower() in ('.xlsx', '.xlsm')
    sheets = _xlsx_sheets(path) if is_xlsx else [_text_rows(path, is_header)]
    if not any(is_header(cells) for rows in sheets for _, cells in rows):
        first = [cells for rows in sheets for _, cells in rows][:2]
        raise UserError(
            f'{path} needs a header row with the columns {" and ".join(required)}, '
            f'but it begins {first!r:.200}. Rename or add the columns.'
        )
    for rows in sheets:
        header: list[str] = []
        for where, cells in rows:
            if is_header(cells):
                header = _columns(where, cells, _with_stand_in(wanted, stand_ins, cells), log)
            elif header:
                yield where, dict.fromkeys(optional, '') | _record(where, header, cells, is_xlsx)


def _plain(header: str) -> str:
    return re.sub(r'[\W_]', '', header.casefold())


def _with_stand_in(
    wanted: Mapping[str, str], stand_ins: Mapping[str, str], cells: Sequence[str]
) -> Mapping[str, str]:
    """The first column that can stand in for one that the header lacks."""
    keys = list(map(_plain, cells))
    usable = (key for key in keys if key in stand_ins)
    key = next((x for x in usable if stand_ins[x] not in map(wanted.get, keys)), None)
    return {**wanted, key: stand_ins[key]} if key else wanted


def _columns(
    where: str, cells: Sequence[str], wanted: Mapping[str, str], log: ConversionLog
) -> list[str]:
    columns = [wanted.get(_plain(cell), '') for cell in cells]
    if repeated := [column for column in columns if column and columns.count(column) > 1]:
        raise UserError(f'{where} has more than one column for {some(repeated)}. Keep one.')
    for cell, column in zip(cells, columns):
        if cell and not column:
            log.add('Table columns not used', cell)
    return columns


def _record(where: str, header: list[str], cells: list[str], is_xlsx: bool) -> dict[str, str]:
    if not is_xlsx and any(cells[len(header) :]):
        raise UserError(
            f'{where} has more cells than the header. If a text holds the separator, put it in '
            'double quotes, or save the table from a spreadsheet.'
        )
    return {
        column: '' if cell.casefold() in BLANKS else cell
        for column, cell in zip_longest(header, cells, fillvalue='')
        if column
    }


def _text_rows(path: Path, is_header: Callable[[Sequence[str]], bool]) -> list[Row]:
    try:
        text = path.read_text(encoding='utf-8-sig')
    except UnicodeDecodeError:
        raise UserError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8" or as xlsx.') from None
    top = [line[:10_000] for line in text.split('\n', 100)[:100]]

    def splits_header(separator: str) -> bool:
        return any(is_header(line.split(separator)) for line in top)

    separator = next(filter(splits_header, ',;\t|'), ',')
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows, line = [], 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                rows.append((f'{path}, line {line}', cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f'{path}, line {line}: {error}. Close each double quote right before a separator, and '
            f'keep to the limit of {MAX_REPORT:,} characters in a report.'
        ) from None
    return rows


def _xlsx_sheets(path: Path) -> list[list[Row]]:
    import openpyxl

    def text(value: object) -> str:
        # Excel writes a carriage return as this escape, and openpyxl passes it on.
        return value.replace('_x000D_', '').strip() if isinstance(value, str) else as_text(value)

    try:
        with path.open('rb') as file:
            sheets = []
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # Some programs state a smaller range than they fill.
                rows = enumerate(([*map(text, row)] for row in sheet.values), 1)
                sheets.append([(f'{path}, {sheet.title} row {i}', r) for i, r in rows if any(r)])
            return sheets
    except (BadZipFile, KeyError, ParseError, ValueError) as error:
        raise UserError(f'{path} is not a readable xlsx file: {error}. Save it again.') from None
